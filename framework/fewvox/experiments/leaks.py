"""Finding test audio that the system has already heard, which would flatter it."""

import math
import os
import warnings
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate, compress

import numpy as np

from fewvox.clips import Clip
from fewvox.errors import FewvoxWarning
from fewvox.pipeline.corpus import Corpus
from fewvox.pipeline.padding import indices_by
from fewvox.sources import Trials

_ROUNDING_SECONDS = 0.02
"""Segments that were cut end to end may overlap by this much once their times are rounded."""


def warn_of_shared_audio(
    heard: Corpus, test: Corpus, role: str, trials: Trials | None = None
) -> None:
    """One warning if test clips copy or overlap clips of `heard`.

    A trial list may use one clip on both sides, so there only a clip set against itself counts.
    """
    heard_clips, test_clips = heard.clips, test.clips
    pairs = [*_copies(heard, test), *_overlaps(heard_clips, test_clips)]
    if trials and pairs:
        voices = {name: place for place, name in enumerate(trials.enrol_names)}
        shared = [t * len(voices) + voices[heard_clips[other].speaker or ""] for t, other in pairs]
        listed = trials.test_index.astype(np.int64) * len(voices) + trials.enrol_index
        pairs = list(compress(pairs, np.isin(shared, listed)))
    if pairs:
        tested, other = min(pairs)
        warnings.warn(
            f"the same audio is in both {role} and test, so the results will look better than "
            f"they are: {len(dict(pairs))} of {len(test)} test clips overlap, such as "
            f"{test_clips[tested].id} with {heard_clips[other].id}",
            FewvoxWarning,
            stacklevel=2,
        )


def _copies(heard: Corpus, test: Corpus) -> Iterator[tuple[int, int]]:
    by_digest = indices_by(facts and facts.digest for facts in heard.facts)
    for tested, facts in enumerate(test.facts):
        if facts:
            yield from ((tested, other) for other in by_digest.get(facts.digest, ()))


def _overlaps(heard: Sequence[Clip], test: Sequence[Clip]) -> Iterator[tuple[int, int]]:
    clips = [*heard, *test]
    if not any(clip.start or clip.end or clip.channel is not None for clip in clips):
        return
    real_path = cache(os.path.realpath)
    files = indices_by(clip.path and real_path(clip.path) for clip in clips)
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
