"""Compiling once for each shape, in this process and across runs."""
