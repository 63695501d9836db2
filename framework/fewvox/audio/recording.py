"""A recording: frames that are read in order, from a decoder or from an array."""

from abc import ABC, abstractmethod

import numpy as np

from fewvox.core.errors import InputError
from fewvox.core.limits import MAX_CHANNELS, MAX_SAMPLE_RATE, MIN_SAMPLE_RATE

BLOCK_FRAMES = 1 << 18
DAMAGED = "is truncated or damaged"


class UnknownFormatError(InputError):
    """No decoder recognises the bytes."""


class Recording(ABC):
    """Errors name only the cause; the caller knows the clip, and adds it."""

    def __init__(self, rate: int, channels: int, frames: int | None) -> None:
        if not MIN_SAMPLE_RATE <= rate <= MAX_SAMPLE_RATE:
            raise InputError(
                f"the sample rate, {rate} Hz, is outside {MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE} Hz"
            )
        check_channels(channels)
        self.rate = rate
        self.channels = channels
        self.frames = frames
        """The length, if it is known exactly before decoding."""
        self.position = 0

    @property
    def expected_seconds(self) -> float | None:
        """The length that the header states, if any."""
        return None if self.frames is None else self.frames / self.rate

    @abstractmethod
    def read(self, count: int) -> np.ndarray:
        """Up to `count` more frames × channels, as float32 of the caller's own; none at the end."""

    def skip_to(self, frame: int) -> None:
        """Go forward to `frame`, or to the end."""
        while self.position < frame and len(self.read(min(frame - self.position, BLOCK_FRAMES))):
            pass


class ArrayRecording(Recording):
    """Integers or floats, as samples, samples × channels or channels × samples."""

    def __init__(self, samples: np.ndarray, rate: int) -> None:
        check_array(samples)
        if not samples.size:
            raise InputError("holds no samples")
        if samples.ndim == 1:
            samples = samples[:, None]
        self._samples = samples.T if samples.shape[1] > samples.shape[0] else samples
        super().__init__(rate, self._samples.shape[1], len(self._samples))

    def read(self, count: int) -> np.ndarray:
        stored = self._samples[self.position : self.position + count]
        self.position += len(stored)
        return to_float(stored)


def check_channels(channels: int) -> None:
    if not 1 <= channels <= MAX_CHANNELS:
        raise InputError(f"has {channels} channels; the limit is {MAX_CHANNELS}")


def check_array(samples: np.ndarray) -> None:
    if samples.dtype.kind not in "iuf" or samples.ndim not in (1, 2):
        raise InputError(
            f"expected samples or samples × channels, not {samples.dtype} {samples.shape}"
        )


def to_float(samples: np.ndarray) -> np.ndarray:
    """A float32 copy whose full scale is 1."""
    with np.errstate(over="ignore", invalid="ignore"):
        floats = samples.astype(np.float32, order="C")
    if samples.dtype.kind != "f":
        # NumPy makes int64 of a list of Python integers, which are 16-bit samples in practice.
        bits = 16 if samples.itemsize == 8 else 8 * samples.itemsize
        floats *= 2.0 ** (1 - bits)
        if samples.dtype.kind == "u":
            floats -= 1
    return floats


def truncated(found: float, stated: float) -> InputError:
    return InputError(f"is truncated: it holds {found / stated:.0%} of what its header states")
