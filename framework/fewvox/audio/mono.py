"""Turning a recording's blocks into one channel at another rate."""

import numpy as np
import soxr

from fewvox.core.errors import InputError

_FULL_SCALE = 0.98  # the largest μ-law sample; every other encoding reaches higher
_LARGEST_SAMPLE = 1e12
_OPPOSED_CORRELATION = -0.3


def finite_peak(samples: np.ndarray) -> float:
    """The largest magnitude, or an `InputError` if a sample is not a usable number."""
    peak = max(float(samples.max()), -float(samples.min()))
    if not peak < _LARGEST_SAMPLE:
        raise InputError("holds NaN or infinite samples")
    return peak


class MonoConverter:
    """Picks or mixes channels, resamples, and counts clipped samples, one block at a time."""

    def __init__(self, rate: int, channels: int, channel: int | None, sample_rate: int) -> None:
        if channel is not None and not 0 <= channel < channels:
            raise InputError(f"has no channel {channel}: it has {channels}, counted from 0")
        self._channel = 0 if channels == 1 else channel
        self._covariance: np.ndarray | float = 0.0
        self._offset: float | None = None
        self._resampler = None
        if rate != sample_rate:
            self._resampler = soxr.ResampleStream(rate, sample_rate, 1)
        self._clipped = self._seen = 0

    @property
    def clipped(self) -> float:
        """The share of the samples so far that were at full scale."""
        return self._clipped / max(self._seen, 1)

    def convert(self, block: np.ndarray, last: bool) -> np.ndarray:
        """The mono samples of frames × channels. They may be a view of `block`."""
        if not len(block):
            return self._resample(block[:, 0], last)
        chosen = block if self._channel is None else block[:, self._channel]
        self._inspect(chosen)
        return self._resample(self._mix(block) if self._channel is None else chosen, last)

    def _inspect(self, samples: np.ndarray) -> None:
        peak = finite_peak(samples)
        self._seen += samples.size
        # Floats that go well beyond 1 are on another scale, and have not been clipped to it.
        if _FULL_SCALE <= peak < 2:
            self._clipped += int(np.count_nonzero(np.abs(samples) >= _FULL_SCALE))

    def _mix(self, block: np.ndarray) -> np.ndarray:
        """The mean of the channels, after inverting any that would cancel those before it."""
        centred = np.array(block.T, np.float32, order="C")
        centred -= centred.mean(axis=1, keepdims=True)
        products = np.vecdot(centred[:, None], centred[None]).astype(np.float64)
        self._covariance = covariance = self._covariance + products
        signs = np.zeros(len(covariance), np.float32)
        for channel, row in enumerate(covariance):
            scale = np.sqrt(abs(row[channel] * (signs @ covariance @ signs)))
            signs[channel] = -1 if row @ signs < _OPPOSED_CORRELATION * scale else 1
        mixed = np.zeros(len(block), np.float32)
        for sign, samples in zip(signs, block.T, strict=True):
            mixed += samples * (sign / len(signs))
        return mixed

    def _resample(self, samples: np.ndarray, last: bool) -> np.ndarray:
        if self._resampler is None:
            return samples
        # The resampler takes the signal to be zero beyond its ends, so an offset would click.
        if self._offset is None:
            self._offset = float(samples[0]) if len(samples) else 0.0
        resampled: np.ndarray = self._resampler.resample_chunk(samples - self._offset, last)
        resampled += self._offset
        return resampled
