"""Cutting a job into chunks, which bound its memory and are a cluster's tasks."""

from collections.abc import Iterable, Sequence

from fewvox.clips import Clip
from fewvox.pipeline.padding import indices_by
from fewvox.runtime import current

CHUNK_SECONDS = 3600
CHUNK_CLIPS = 4096
LONGEST_FILE_SECONDS = 4 * CHUNK_SECONDS
"""More segments of one file than this are split, though it is then decoded again."""


def split_work(
    clips: Sequence[Clip], groups: Iterable[Sequence[int]] | None, most_clips: int
) -> list[list[int]]:
    """The clips' positions, in lots that fit in memory. A group is never split; by default
    the segments of one file stay together, so that it is decoded once."""
    seconds = [clip.guess_seconds() for clip in clips]
    most_clips = max(1, min(most_clips, CHUNK_CLIPS))
    if cluster := current().cluster:
        most_clips = min(most_clips, len(clips) // (4 * cluster.workers) + 1)
    if groups is None:
        files = indices_by(clip.path for clip in clips).values()
        groups = [
            part
            for file in files
            for part in _fill(zip(file), seconds, most_clips, LONGEST_FILE_SECONDS)
        ]
    return _fill(groups, seconds, most_clips, CHUNK_SECONDS)


def _fill(
    groups: Iterable[Sequence[int]], seconds: list[float], most_clips: int, most_seconds: float
) -> list[list[int]]:
    lots: list[list[int]] = []
    room = 0.0
    for group in groups:
        needed = sum(seconds[index] for index in group)
        if not lots or needed > room or len(lots[-1]) + len(group) > most_clips:
            lots.append([])
            room = most_seconds
        lots[-1] += group
        room -= needed
    return lots
