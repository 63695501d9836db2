"""Mistakes in the labels: a take filed under the wrong name, and one person under two."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fewvox.core.sequences import indices_by
from fewvox.decisions import UNKNOWN, Judge, NoThresholdError, probes
from fewvox.decisions.calibration import at, without_owners
from fewvox.decisions.folds import Fold
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.recogniser import Recogniser

ORDINARY_STRANGERS = 0.1
"""A take may be odd if this share of strangers would match its speaker's other takes better."""
RIVAL_FALSE_ALARMS = 0.01
TAKES_TO_COMPARE = 8
OUTLYING_DEVIATIONS = 2.5


class OddTake(NamedTuple):
    speaker: str
    take: str
    rival: str | None
    """The enrolled speaker whom it sounds like, if any."""


def find_twins(recogniser: Recogniser, judge: Judge, takes: Corpus) -> list[tuple[str, str]]:
    """The pairs of names that sound like one person, where one of them is among `takes`."""
    corpus = Corpus(probes.cut_probes(recogniser, takes.clips, probes.probe_budget(recogniser)))
    scores = recogniser.score_as_strangers(corpus)
    owners, names = probes.owners_of(recogniser, corpus.clips), recogniser.speakers
    return [(names[one], names[two]) for one, two in sorted(judge.twins(corpus, scores, owners))]


def find_odd_takes(held_out: Sequence[Fold], takes: Corpus) -> list[OddTake]:
    """The takes that, when held out, go to someone else or do no better than a stranger."""
    counts = Counter(clip.speaker or "" for clip in takes.clips)
    try:
        heard = [
            found for fold in held_out for found in _hear(fold) if counts[found[0].speaker] > 1
        ]
    except NoThresholdError:
        return []
    leads, least = [lead for _, lead in heard], 0.0
    if len(leads) >= TAKES_TO_COMPARE:
        # With a weak recipe many good takes score badly, so an odd one must also stand apart.
        low, middle, high = np.quantile(leads, [0.25, 0.5, 0.75])
        least = min(0, middle - OUTLYING_DEVIATIONS * (high - low) / 1.35)
    return [take for take, lead in heard if take.rival or lead < least]


def _hear(fold: Fold) -> Iterator[tuple[OddTake, float]]:
    """Each take, with its lead over ordinary strangers for its own speaker."""
    corpus, names, judge = Corpus(fold.probes), fold.recogniser.speakers, fold.judge
    scores, owners = fold.recogniser.score(corpus), probes.owners_of(fold.recogniser, fold.probes)
    own = at(scores, owners)
    leads = own - judge.thresholds(corpus, scores, ORDINARY_STRANGERS, owners)
    rivals = judge.name(corpus, without_owners(scores, owners), RIVAL_FALSE_ALARMS)
    rivals[scores.argmax(1) == owners] = UNKNOWN
    for (speaker, take), rows in indices_by((p.speaker or "", p.id) for p in fold.probes).items():
        if rows := [row for row in rows if np.isfinite(own[row])]:
            [(rival, votes)] = Counter(rivals[rows].tolist()).most_common(1)
            is_taken = rival != UNKNOWN and 2 * votes > len(rows)
            yield OddTake(speaker, take, names[rival] if is_taken else None), np.median(leads[rows])
