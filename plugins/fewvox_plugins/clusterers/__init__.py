"""Clusterers, which tell the voices of one recording apart."""
