"""Finding test audio that the system has already heard, which would flatter it."""

import warnings
from collections.abc import Iterator
from itertools import compress

import numpy as np

from fewvox.core.errors import FewvoxWarning
from fewvox.core.sequences import indices_by
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.features.overlaps import overlaps
from fewvox.sources import TrialList


def warn_of_shared_audio(
    heard: Corpus, test: Corpus, role: str, trials: TrialList | None = None
) -> None:
    """One warning if test clips copy or overlap clips of `heard`.

    A trial list may use one clip on both sides, so there only a clip set against itself counts.
    """
    heard_clips, test_clips = heard.clips, test.clips
    pairs = [*_copies(heard, test), *overlaps(heard_clips, test_clips)]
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
