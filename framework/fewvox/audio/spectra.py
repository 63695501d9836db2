"""The power spectra of a few frames of a clip, for the checks of speech and of bandwidth."""

from functools import cache, lru_cache

import numpy as np

from fewvox.audio.activity import BLOCK_SECONDS
from fewvox.core.sequences import evenly

BIN_HZ = 25
"""Frames last 40 ms at every sample rate, so a bin always means the same frequency."""

GLANCE_FRAMES = 8
CLOSE_LOOK_FRAMES = 128

_FRAME_BLOCKS = 4
_NEVER_ZERO = 1e-24
_evenly = lru_cache(1024)(evenly)


def power_spectra(samples: np.ndarray, rate: int, blocks: np.ndarray, most: int) -> np.ndarray:
    """Frames × bins, for a frame around each of at most that many of the blocks."""
    blocks = blocks[_evenly(len(blocks), most)]
    block = round(BLOCK_SECONDS * rate)
    size = _FRAME_BLOCKS * block
    windows = np.ndarray((len(samples) - size + 1, size), np.float32, samples, strides=(4, 4))
    starts = np.minimum(np.maximum(blocks * block - (size - block) // 2, 0), len(windows) - 1)
    power = np.abs(np.fft.rfft(windows[starts] * _window(size), norm="forward"))
    return np.square(power) + _NEVER_ZERO


@cache
def _window(size: int) -> np.ndarray:
    return np.hanning(size).astype(np.float32)
