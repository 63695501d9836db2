"""A judge: thresholds that follow from a false-alarm rate and the enrolled speakers' recordings."""

from collections.abc import Callable, Iterator
from typing import Self

import msgspec
import numpy as np

from fewvox.decisions.rates import IDENTIFY_FALSE_ALARMS, check_rate
from fewvox.decisions.strangers import Strangers
from fewvox.decisions.witnesses import Witnesses
from fewvox.errors import InputError
from fewvox.pipeline.corpus import Corpus
from fewvox.pipeline.padding import indices_by
from fewvox.pipeline.recogniser import Recogniser

UNKNOWN = -1
CONDITIONS = {
    (False, False): "wide",
    (False, True): "wide, with text",
    (True, False): "telephone",
    (True, True): "telephone, with text",
}
"""Strangers score differently in each band, and when a text narrows down the voices they meet."""


class NoThresholdError(InputError):
    """There is too little evidence of how strangers score."""


class Judge:
    """Decides whether a score from `Recogniser.score` is high enough for a name."""

    def __init__(self, expect: Callable[[bool, bool], Strangers | None]) -> None:
        self._expect = expect

    @classmethod
    def train(cls, recogniser: Recogniser, enrolment: Corpus) -> Self:
        """Uses the enrolment speech alone. The work for a kind of clip is done when the first of
        them is judged."""
        return cls(Witnesses(recogniser, enrolment).strangers)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        stored = msgspec.json.decode(data, type=dict[str, Strangers | None])
        return cls(lambda *condition: stored[CONDITIONS[condition]])

    def to_bytes(self) -> bytes:
        """JSON, for every kind of clip."""
        return msgspec.json.encode({name: self._expect(*key) for key, name in CONDITIONS.items()})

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
        for rows, strangers in self._by_condition(corpus, scores):
            if not strangers:
                raise NoThresholdError(
                    "no threshold can be estimated from so little: enrol more speakers or speech, "
                    "or use a recipe with a background, such as voice; --closed-set needs none"
                )
            chances = np.ones(len(rows))
            if claimed is None:
                chances = np.maximum(np.isfinite(scores[rows]).sum(1) * strangers.independence, 1)
            rates = -np.expm1(np.log1p(-false_alarms) / chances)
            thresholds[rows] = strangers.thresholds(scores[rows], places[rows], rates)
        return thresholds

    def twins(self, corpus: Corpus, scores: np.ndarray, owners: np.ndarray) -> set[tuple[int, int]]:
        """The pairs of speakers who seem to be one person, from their own clips."""
        return {
            pair
            for rows, strangers in self._by_condition(corpus, scores)
            if strangers
            for pair in strangers.twins(scores[rows], owners[rows])
        }

    def _by_condition(
        self, corpus: Corpus, scores: np.ndarray
    ) -> Iterator[tuple[list[int], Strangers | None]]:
        conditions = indices_by(
            (facts.narrowband, clip.text is not None) if facts and is_scored else None
            for clip, facts, is_scored in zip(
                corpus.clips, corpus.facts, np.isfinite(scores).any(1), strict=True
            )
        )
        for condition, rows in conditions.items():
            if condition:
                yield rows, self._expect(*condition)
