"""A short-time Fourier transform with half-overlapping sine windows, and its inverse, in NumPy.

`overlap_add(synthesis_frames(stft(samples, hop)))` restores all but the first and last hop.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def stft(samples: np.ndarray, hop: int) -> np.ndarray:
    """Frames × (`hop` + 1) bins, from windows of 2·`hop` samples, without padding."""
    return np.fft.rfft(_windowed(sliding_window_view(samples, 2 * hop)[::hop]))


def synthesis_frames(spectra: np.ndarray) -> np.ndarray:
    """Each spectrum's waveform, windowed again for `overlap_add`."""
    return _windowed(np.fft.irfft(spectra))


def overlap_add(frames: np.ndarray) -> np.ndarray:
    """The sum of frames that overlap by half."""
    first, second = np.split(frames, 2, axis=1)
    hop = first.shape[1]
    return np.pad(first.ravel(), (0, hop)) + np.pad(second.ravel(), (hop, 0))


def _windowed(frames: np.ndarray) -> np.ndarray:
    size = frames.shape[1]
    return frames * np.sin(np.pi * (np.arange(size, dtype=frames.dtype) + 0.5) / size)
