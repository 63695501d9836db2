"""A judge: thresholds that follow from a false-alarm rate and the enrolled speakers' recordings."""

from collections.abc import Callable, Iterator
from itertools import product, starmap
from typing import Self

import msgspec
import numpy as np

from fewvox.core.errors import InputError
from fewvox.core.sequences import indices_by
from fewvox.decisions.impostor_trials import Condition, ImpostorTrials
from fewvox.decisions.rates import IDENTIFY_FALSE_ALARMS, check_rate
from fewvox.decisions.strangers import Strangers
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.recogniser import Recogniser

UNKNOWN = -1
LONGER = 1.2
"""A clip counts as long from this many times the speech of a probe."""
HALF_SETTLED_SECONDS = 2.0
"""A score settles as t / (t + this) with t seconds of speech, and a stranger's may rise with it."""
RISE_RATE = 0.02
MOST_RISE = 2.0


class NoThresholdError(InputError):
    """There is too little evidence of how strangers score."""


class Judge:
    """Decides whether a score from `Recogniser.score` is high enough for a name."""

    def __init__(self, expect: Callable[[Condition], Strangers | None]) -> None:
        self._expect = expect

    @classmethod
    def train(cls, recogniser: Recogniser, enrolment: Corpus) -> Self:
        """Uses the enrolment speech alone. The work for a kind of clip is done when the first of
        them is judged."""
        return cls(ImpostorTrials(recogniser, enrolment).strangers)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        stored = msgspec.json.decode(data, type=dict[str, Strangers | None])
        return cls(lambda condition: stored[_name(condition)])

    def to_bytes(self) -> bytes:
        """JSON, for every kind of clip."""
        conditions = starmap(Condition, product((False, True), repeat=len(Condition._fields)))
        return msgspec.json.encode({_name(each): self._expect(each) for each in conditions})

    def name(
        self, corpus: Corpus, scores: np.ndarray, false_alarms: float = IDENTIFY_FALSE_ALARMS
    ) -> np.ndarray:
        """Each clip's place in `recogniser.speakers`, or `UNKNOWN`."""
        accepted = scores.max(1) > self.thresholds(corpus, scores, false_alarms)
        return np.where(accepted, scores.argmax(1), UNKNOWN)

    def thresholds(
        self,
        corpus: Corpus,
        scores: np.ndarray,
        false_alarms: float,
        claimed: np.ndarray | int | None = None,
    ) -> np.ndarray:
        """What each clip's best score must exceed, or its score for the `claimed` speaker."""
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
            chances = np.ones(len(rows))
            if claimed is None:
                chances = np.maximum(np.isfinite(scores[rows]).sum(1) * strangers.independence, 1)
            rates = -np.expm1(np.log1p(-false_alarms) / chances)
            thresholds[rows] = strangers.thresholds(scores[rows], places[rows], rates)
            longer = rows[seconds[rows] > LONGER * strangers.seconds]
            if len(longer) and (long := self._expect(condition._replace(long=True))):
                thresholds[longer] += _rise(
                    strangers, long, scores[longer], places[longer], seconds[longer]
                )
        return thresholds

    def twins(self, corpus: Corpus, scores: np.ndarray, owners: np.ndarray) -> set[tuple[int, int]]:
        """The pairs of speakers who seem to be one person, from their own clips."""
        return {
            pair
            for condition, rows in _by_condition(corpus, scores)
            if (strangers := self._expect(condition))
            for pair in strangers.twins(scores[rows], owners[rows])
        }


def _name(condition: Condition) -> str:
    band = "telephone" if condition.telephone else "wide"
    return band + ", with text" * condition.with_text + ", long" * condition.long


def _by_condition(corpus: Corpus, scores: np.ndarray) -> Iterator[tuple[Condition, np.ndarray]]:
    conditions = indices_by(
        Condition(facts.narrowband, clip.text is not None, False) if facts and is_scored else None
        for clip, facts, is_scored in zip(
            corpus.clips, corpus.facts, np.isfinite(scores).any(1), strict=True
        )
    )
    return ((condition, np.array(rows)) for condition, rows in conditions.items() if condition)


def _rise(
    short: Strangers, long: Strangers, scores: np.ndarray, places: np.ndarray, seconds: np.ndarray
) -> np.ndarray:
    """How much higher strangers score in clips of those lengths than in short probes. Long probes
    are few, so they are asked only about one mild rate."""
    start, end, settled = (
        time / (time + HALF_SETTLED_SECONDS)
        for time in (LONGER * short.seconds, long.seconds, seconds)
    )
    low, high = (each.thresholds(scores, places, RISE_RATE) for each in (short, long))
    return np.minimum((settled - start) / max(end - start, 1e-6), MOST_RISE) * (high - low).clip(0)
