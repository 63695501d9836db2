"""Clips → frames: decoding, feature extraction and transforms."""
