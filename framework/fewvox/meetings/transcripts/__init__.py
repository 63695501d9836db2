"""Transcripts, which come back in their own format with names, and otherwise unchanged."""
