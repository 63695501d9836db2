"""Accept or reject decisions at a given false-alarm rate."""

from collections.abc import Callable, Iterator
from itertools import product, starmap
from typing import Self

import msgspec
import numpy as np

from fewvox.core.bands import Band
from fewvox.core.errors import InputError
from fewvox.core.sequences import indices_by
from fewvox.decisions.impostor_trials import Condition, ImpostorTrials
from fewvox.decisions.rates import IDENTIFY_FALSE_ALARMS, check_rate
from fewvox.decisions.strangers import Strangers
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.recogniser import Recogniser

UNKNOWN = -1
LONGER = 1.2
"""A clip counts as long from this many times the speech duration of a short probe."""
HALF_SATURATION_SECONDS = 2.0
"""Impostor scores are assumed to rise with t seconds of speech as t / (t + this)."""
RISE_RATE = 0.02
MOST_RISE = 2.0


class NoThresholdError(InputError):
    """There are too few enrolled speakers, or too little speech, to estimate a threshold."""


class Judge:
    """Sets thresholds on the scores of `Recogniser.score` for a given false-alarm rate.

    In each method, `scores` is the clips × speakers matrix that the recogniser gave for `corpus`,
    and `false_alarms` is the share of strangers' clips that may be accepted.
    """

    def __init__(self, expect: Callable[[Condition], Strangers | None]) -> None:
        """Internal: call `train` or `from_bytes` to make a judge."""
        self._expect = expect

    @classmethod
    def train(cls, recogniser: Recogniser, enrolment: Corpus) -> Self:
        """Estimates impostor scores from `enrolment`, the speech that `recogniser` enrolled. Each
        test condition (band, text, duration) is estimated when it is first needed."""
        return cls(ImpostorTrials(recogniser, enrolment).strangers)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Restores a judge from the output of `to_bytes`."""
        stored = msgspec.json.decode(data, type=dict[str, Strangers | None])
        return cls(lambda condition: stored[_name(condition)])

    def to_bytes(self) -> bytes:
        """The estimates for every test condition, as JSON."""
        conditions = starmap(Condition, product(Band, (False, True), (False, True)))
        return msgspec.json.encode({_name(each): self._expect(each) for each in conditions})

    def name(
        self, corpus: Corpus, scores: np.ndarray, false_alarms: float = IDENTIFY_FALSE_ALARMS
    ) -> np.ndarray:
        """Open-set identification: each clip's index in `recogniser.speakers`, or −1
        (`fewvox.decisions.UNKNOWN`) if its best score does not exceed the threshold."""
        accepted = scores.max(1) > self.thresholds(corpus, scores, false_alarms)
        return np.where(accepted, scores.argmax(1), UNKNOWN)

    def thresholds(
        self,
        corpus: Corpus,
        scores: np.ndarray,
        false_alarms: float,
        claimed: np.ndarray | int | None = None,
    ) -> np.ndarray:
        """The threshold for each clip's best score or, for verification, for its score against the
        speaker at index `claimed`. It is infinite for a clip with no score."""
        check_rate(false_alarms)
        places = np.broadcast_to(scores.argmax(1) if claimed is None else claimed, len(scores))
        thresholds = np.full(len(scores), np.inf)
        seconds = np.array([facts.speech_seconds if facts else 0 for facts in corpus.facts])
        for condition, rows in _by_condition(corpus, scores):
            if not (strangers := self._expect(condition)):
                raise NoThresholdError(
                    "no threshold can be estimated from so little: enrol more speakers or speech, "
                    "or use a recipe with a background of other people, such as voice; "
                    "--closed-set needs none"
                )
            trials = np.ones(len(rows))
            if claimed is None:
                trials = np.maximum(np.isfinite(scores[rows]).sum(1) * strangers.independence, 1)
            rates = -np.expm1(np.log1p(-false_alarms) / trials)
            thresholds[rows] = strangers.thresholds(scores[rows], places[rows], rates)
            longer = rows[seconds[rows] > LONGER * strangers.seconds]
            if len(longer) and (long := self._expect(condition._replace(long=True))):
                thresholds[longer] += _rise(
                    strangers, long, scores[longer], places[longer], seconds[longer]
                )
        return thresholds

    def twins(self, corpus: Corpus, scores: np.ndarray, owners: np.ndarray) -> set[tuple[int, int]]:
        """Pairs of indices of speakers who seem to be one person enrolled twice. `corpus` holds
        enrolled speakers' clips, and `owners` is the index of each clip's speaker."""
        return {
            pair
            for condition, rows in _by_condition(corpus, scores)
            if (strangers := self._expect(condition))
            for pair in strangers.twins(scores[rows], owners[rows])
        }


def _name(condition: Condition) -> str:
    return (
        condition.band.name.lower()
        + ", with text" * condition.with_text
        + ", long" * condition.long
    )


def _by_condition(corpus: Corpus, scores: np.ndarray) -> Iterator[tuple[Condition, np.ndarray]]:
    conditions = indices_by(
        Condition(facts.band, clip.text is not None, False) if facts and is_scored else None
        for clip, facts, is_scored in zip(
            corpus.clips, corpus.facts, np.isfinite(scores).any(1), strict=True
        )
    )
    return ((condition, np.array(rows)) for condition, rows in conditions.items() if condition)


def _rise(
    short: Strangers, long: Strangers, scores: np.ndarray, places: np.ndarray, seconds: np.ndarray
) -> np.ndarray:
    """How much to raise the threshold for clips of these durations. Long probes are few, so they
    are compared with short ones only at `RISE_RATE`."""
    start, end, saturation = (
        time / (time + HALF_SATURATION_SECONDS)
        for time in (LONGER * short.seconds, long.seconds, seconds)
    )
    low, high = (each.thresholds(scores, places, RISE_RATE) for each in (short, long))
    share = np.minimum((saturation - start) / max(end - start, 1e-6), MOST_RISE)
    return share * (high - low).clip(0)
