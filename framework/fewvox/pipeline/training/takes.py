"""Clips end to end, as `Takes`: the input of enrolment and of fitting a background."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fewvox.core.sequences import ranks_within
from fewvox.execution.batching import power_of_two
from fewvox.interfaces.frames import Takes
from fewvox.pipeline.features.frames import ClipFrames, pad


def capacity_for(size: int) -> int:
    """The shape that a voice of that size is given."""
    return power_of_two(size, least=16) if size else 0


def as_takes(clips: Sequence[ClipFrames], length: int, size: int = 0) -> Takes:
    """One voice's clips, padded to `length` frames."""
    return _takes([clips], (length,), np.array(size, np.int32))


def stack_takes(voices: Sequence[Sequence[ClipFrames]], length: int, sizes: Sequence[int]) -> Takes:
    """`as_takes` for each voice, along a leading axis. Their sizes must share a capacity."""
    return _takes(voices, (len(voices), length), np.array(sizes, np.int32))


def _takes(voices: Sequence[Sequence[ClipFrames]], shape: tuple, sizes: np.ndarray) -> Takes:
    clips = [clip for own in voices for clip in own]
    lengths = np.array([len(clip) for clip in clips])
    totals = np.array([sum(map(len, own)) for own in voices])
    mask = (np.arange(shape[-1]) < totals[:, None]).reshape(shape)
    counts = np.array([len(own) for own in voices])
    gaps = np.arange(len(voices)) * shape[-1] - (totals.cumsum() - totals)
    starts = lengths.cumsum() - lengths + gaps.repeat(counts)
    take, position, length = np.zeros((3, *shape), np.int32)
    take[mask], position[mask] = ranks_within(counts).repeat(lengths), ranks_within(lengths)
    length[mask], length[~mask] = lengths.repeat(lengths), 1
    values, capacity = pad(clips, starts.tolist(), shape), capacity_for(sizes.item(0))
    fields: Any = values, mask, take, position, length, sizes, capacity
    return Takes(*fields)
