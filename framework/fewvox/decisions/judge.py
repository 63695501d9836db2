"""A judge: thresholds that follow from the enrolled speakers' own recordings."""

from typing import Self

import numpy as np

from fewvox.errors import InputError
from fewvox.pipeline.corpus import Corpus
from fewvox.pipeline.recogniser import Recogniser

IDENTIFY_FALSE_ALARMS = 0.05
UNKNOWN = -1
FEWEST_SPEAKERS = 5


class NoThresholdError(InputError):
    """There is too little evidence of how strangers score."""


class Judge:
    """Decides whether a clip's best score is high enough for a name."""

    def __init__(self, peaks: np.ndarray) -> None:
        self._peaks = peaks

    @classmethod
    def train(cls, recogniser: Recogniser, enrolment: Corpus, seed: int = 0) -> Self:
        """Scores each enrolment clip as a stranger's, with its own speaker taken out."""
        spoken = enrolment.subset(enrolment.canonical_order())
        own = np.equal.outer([clip.speaker or "" for clip in spoken.clips], recogniser.speakers)
        peaks = _peaks(np.where(own, -np.inf, recogniser.score(spoken)))
        return cls(peaks[np.isfinite(peaks)])

    def name(
        self, corpus: Corpus, scores: np.ndarray, false_alarms: float = IDENTIFY_FALSE_ALARMS
    ) -> np.ndarray:
        """Each clip's place in `recogniser.speakers`, or `UNKNOWN`, given `recogniser.score`."""
        if not len(self._peaks):
            raise NoThresholdError("no threshold can be estimated from so few speakers")
        accepted = _peaks(scores) > np.quantile(self._peaks, 1 - false_alarms)
        return np.where(accepted, scores.argmax(1), UNKNOWN)


def _peaks(scores: np.ndarray) -> np.ndarray:
    rows = np.ma.masked_invalid(scores)
    peaks = ((rows.max(1) - rows.mean(1)) / rows.std(1)).filled(-np.inf)
    return np.where(rows.count(1) >= FEWEST_SPEAKERS, peaks, -np.inf)
