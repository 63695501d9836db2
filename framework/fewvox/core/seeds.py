"""Random bits that follow from a seed and names alone, so that the order of work never matters."""

import hashlib

import numpy as np


def seed_bits(seed: int, *names: str | int | None) -> np.ndarray:
    """Two 32-bit words, which make a JAX key, seed NumPy, or put names in a fixed random order."""
    digest = hashlib.blake2b(repr((seed, *names)).encode(), digest_size=8).digest()
    return np.frombuffer(digest, "<u4")
