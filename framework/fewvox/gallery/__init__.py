"""Galleries: people enrolled once in one file, and then named or verified."""
