"""Cutting a job into chunks, which bound its memory and are a cluster's tasks."""

import sys
from collections.abc import Iterable, Sequence

import numpy as np

from fewvox.core.clips import Clip, file_key
from fewvox.core.sequences import indices_by
from fewvox.execution.batching import current_batching
from fewvox.execution.context import current

UNSEEKABLE_ALLOWANCE = 4
"""The segments of a compressed file may fill this many chunks before it is decoded twice."""
SEEKABLE_SUFFIXES = (".wav", ".flac")


def split_work(
    clips: Sequence[Clip], groups: Iterable[Sequence[int]] | None, most_clips: int
) -> list[list[int]]:
    """The clips' positions, in chunks of the device's size. A group is never split."""
    batching = current_batching()
    if cluster := current().cluster:
        most_clips = min(most_clips, len(clips) // (4 * cluster.workers) + 1)
    if groups is None:
        return by_file(clips, batching.chunk_clips, batching.chunk_seconds, most_clips)
    most_clips = min(most_clips, batching.chunk_clips)
    return _fill(groups, _seconds(clips), most_clips, batching.chunk_seconds)


def by_file(
    clips: Sequence[Clip], usual_clips: int, usual_seconds: float, most_clips: int = sys.maxsize
) -> list[list[int]]:
    """Chunks that keep the segments of a file together, so that it is decoded once."""
    seconds, groups = _seconds(clips), []
    for file, segments in indices_by(map(file_key, clips)).items():
        seeks = file is None or str(file).lower().endswith(SEEKABLE_SUFFIXES)
        allowance = 1 if seeks else UNSEEKABLE_ALLOWANCE
        most = min(most_clips, allowance * usual_clips)
        groups += _fill(zip(segments), seconds, most, allowance * usual_seconds)
    return _fill(groups, seconds, min(most_clips, usual_clips), usual_seconds)


def _seconds(clips: Sequence[Clip]) -> np.ndarray:
    return np.fromiter((clip.guess_seconds() for clip in clips), float, len(clips))


def _fill(
    groups: Iterable[Sequence[int]], seconds: np.ndarray, most_clips: int, most_seconds: float
) -> list[list[int]]:
    chunks: list[list[int]] = []
    room = 0.0
    for group in groups:
        needed = sum(map(seconds.item, group))
        if not chunks or needed > room or len(chunks[-1]) + len(group) > most_clips:
            chunks.append([])
            room = most_seconds
        chunks[-1] += group
        room -= needed
    return chunks
