"""Log mel filter banks with Kaldi's defaults and no dither, which the networks were trained on."""

from typing import Literal

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fewvox import compiled, kernels

Taper = Literal["povey", "hamming"]

FILTERS = 80
WINDOW_MS, HOP_MS = 25, 10
LOW_HZ = 20.0
PREEMPHASIS = 0.97
POVEY_POWER = 0.85
BLOCK_FRAMES = 100
"""Clips are analysed in blocks of one size, so that a new length compiles nothing."""


def filter_banks(samples: np.ndarray, rate: int, taper: Taper) -> Float[np.ndarray, "frames 80"]:
    """A frame for each window that lies wholly within the samples, and at least one."""
    size, hop = rate * WINDOW_MS // 1000, rate * HOP_MS // 1000
    frames = max(len(samples) - size, 0) // hop + 1
    span = (BLOCK_FRAMES - 1) * hop + size
    padded = np.pad(samples, (0, span))
    starts = range(0, frames * hop, BLOCK_FRAMES * hop)
    analyse = compiled(_analyse, rate, size, hop, taper)
    blocks = [analyse(padded[start : start + span]) for start in starts]
    return np.concatenate(blocks)[:frames]


def _analyse(rate: int, size: int, hop: int, taper: Taper, samples: Array) -> Array:
    windows = kernels.split_windows(samples, jnp.array(len(samples)), size, hop)[0]
    windows -= windows.mean(1, keepdims=True)
    shape = np.hamming(size) if taper == "hamming" else np.hanning(size) ** POVEY_POWER
    power = kernels.power_spectrum(kernels.preemphasise(windows, PREEMPHASIS) * np.float32(shape))
    bank = kernels.mel_filters(FILTERS, power.shape[1], rate, LOW_HZ, rate / 2)
    return jnp.log(jnp.maximum(kernels.matmul(power, bank), np.finfo(np.float32).eps))
