"""A clip: one stretch of audio and what is known about it."""

import math
import os
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from fewvox.core.errors import InputError

STANDARD_INPUT = "-"
"""The path of a clip that is read from a pipe."""

BYTES = bytes | bytearray | memoryview
RAW_PCM_ADVICE = 'for raw 16-bit PCM, use np.frombuffer(data, "<i2")'

_FLAC_BYTES_PER_SECOND = 16_000


@dataclass(frozen=True, slots=True, eq=False)
class Clip:
    """A stretch of a file (`path` or `content`), or of an array (`samples` at `sample_rate`)."""

    id: str
    path: str | None = None
    speaker: str | None = None
    text: str | None = None
    start: float = 0.0
    """Seconds into the recording."""
    end: float | None = None
    channel: int | None = None
    """Counted from 0. Without it, the channels are mixed."""
    samples: np.ndarray | None = field(default=None, repr=False)
    sample_rate: int | None = None
    origin: str | None = None
    """Where the clip was listed, such as `enrol.csv, row 3`."""
    recording: str | None = None
    """The id that a Kaldi or lhotse list gives the recording that it is cut from."""
    content: bytes | None = field(default=None, repr=False)
    """The bytes of a whole audio file, which are read in place of `path`."""

    @property
    def file(self) -> str | None:
        """The path to open, unless the audio is in memory."""
        return self.path if self.samples is None and self.content is None else None

    def guess_seconds(self) -> float:
        """Roughly how long it is, without opening its file."""
        if self.end is not None:
            return self.end - self.start
        if self.samples is not None:
            return len(self.samples) / (self.sample_rate or 1)
        if self.content is not None:
            return len(self.content) / _FLAC_BYTES_PER_SECOND
        with suppress(OSError, ValueError):
            return os.path.getsize(self.path or "") / _FLAC_BYTES_PER_SECOND  # noqa: PTH202
        return 0

    def problem(self, cause: str) -> str:
        """One line that names the list, the row, the file and the cause."""
        return ": ".join(filter(None, [self.origin, self.path or self.id, cause]))


def holding(clip: Clip, samples: np.ndarray, sample_rate: int) -> Clip:
    """The clip's names and labels, with those mono samples in place of its recording."""
    return replace(clip, samples=samples, sample_rate=sample_rate, start=0, end=None, channel=None)


def file_key(clip: Clip) -> Hashable:
    """Equal for clips that are cut from one file, so that it is decoded once. None for an array."""
    if clip.samples is None and clip.content is not None:
        return "content", id(clip.content)
    return clip.file


def as_samples(samples: ArrayLike) -> np.ndarray:
    """An array of samples. NumPy would take raw PCM of any width for 8-bit samples."""
    if isinstance(samples, BYTES) and memoryview(samples).itemsize == 1:
        raise InputError(f"bytes do not say how their samples are encoded; {RAW_PCM_ADVICE}")
    return np.asarray(samples)


def span_problem(clip: Clip) -> str | None:
    """What is wrong with a clip's start and end, whatever the recording."""
    if not 0 <= clip.start < math.inf:
        return f"the segment cannot start at {clip.start:g} s"
    if clip.end is not None and not clip.start < clip.end:
        return f"the segment ends at {clip.end:g} s, not after its start at {clip.start:g} s"
    return None
