"""Finding clips that were cut from the same stretch of one file."""

import math
import os
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate

from fewvox.core.clips import Clip, file_key
from fewvox.core.sequences import indices_by

_ROUNDING_SECONDS = 0.02
"""Segments that were cut end to end may overlap by this much once their times are rounded."""


def overlaps(heard: Sequence[Clip], test: Sequence[Clip]) -> Iterator[tuple[int, int]]:
    """The position of each clip of `test` that overlaps one of `heard`, with that one's. Two
    whole files are left to be compared by their content."""
    clips = [*heard, *test]
    if not any(clip.start or clip.end or clip.channel is not None for clip in clips):
        return
    real_path = cache(os.path.realpath)
    files = indices_by(real_path(clip.path) if clip.path else file_key(clip) for clip in clips)
    files.pop(None, None)
    for group in files.values():
        split = bisect_left(group, len(heard))
        earlier, tested = group[:split], group[split:]
        for channel, places in indices_by(clips[index].channel for index in tested).items():
            others = [i for i in earlier if channel is None or clips[i].channel in (channel, None)]
            for index, other in _meeting(clips, others, [tested[place] for place in places]):
                yield index - len(heard), other


def _meeting(clips: list[Clip], others: list[int], tested: list[int]) -> Iterator[tuple[int, int]]:
    """Of the others that start before a test clip ends, the one that reaches furthest decides."""
    others = sorted(others, key=lambda index: clips[index].start)
    starts = [clips[index].start for index in others]
    furthest = list(accumulate(((clips[index].end or math.inf, index) for index in others), max))
    for index in tested:
        if begun := bisect_left(starts, (clips[index].end or math.inf) - _ROUNDING_SECONDS):
            end, other = furthest[begun - 1]
            if end > clips[index].start + _ROUNDING_SECONDS:
                yield index, other
