"""Cutting a job into chunks, which bound its memory and are a cluster's tasks."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from fewvox.core.clips import Clip, file_key
from fewvox.core.sequences import indices_by
from fewvox.execution.context import current

CHUNK_SECONDS, CHUNK_CLIPS = 3600, 1024
UNSEEKABLE_ALLOWANCE = 4
"""The segments of a compressed file may fill this many chunks before it is decoded twice."""
SEEKABLE_SUFFIXES = (".wav", ".flac")


def split_work(
    clips: Sequence[Clip], groups: Iterable[Sequence[int]] | None, most_clips: int
) -> list[list[int]]:
    """The clips' positions, in lots that fit in memory. A group is never split; by default
    the segments of one file stay together, so that it is decoded once."""
    seconds = np.fromiter((clip.guess_seconds() for clip in clips), float, len(clips))
    if cluster := current().cluster:
        most_clips = min(most_clips, len(clips) // (4 * cluster.workers) + 1)
    if groups is None:
        groups = _by_file(clips, seconds, most_clips)
    return _fill(groups, seconds, min(most_clips, CHUNK_CLIPS), CHUNK_SECONDS)


def _by_file(clips: Sequence[Clip], seconds: np.ndarray, most_clips: int) -> Iterator[list[int]]:
    for file, segments in indices_by(map(file_key, clips)).items():
        seeks = file is None or str(file).lower().endswith(SEEKABLE_SUFFIXES)
        allowance = 1 if seeks else UNSEEKABLE_ALLOWANCE
        most = min(most_clips, allowance * CHUNK_CLIPS)
        yield from _fill(zip(segments), seconds, most, allowance * CHUNK_SECONDS)


def _fill(
    groups: Iterable[Sequence[int]], seconds: np.ndarray, most_clips: int, most_seconds: float
) -> list[list[int]]:
    lots: list[list[int]] = []
    room = 0.0
    for group in groups:
        needed = sum(map(seconds.item, group))
        if not lots or needed > room or len(lots[-1]) + len(group) > most_clips:
            lots.append([])
            room = most_seconds
        lots[-1] += group
        room -= needed
    return lots
