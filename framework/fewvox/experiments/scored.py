"""An experiment's scores with their labels, for identification and for verification."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fewvox import measures


@dataclass(frozen=True, eq=False)
class Rankings:
    """Identification scores: every test clip against every enrolled speaker."""

    speakers: Sequence[str]
    clips: Sequence[str]
    """The test clips' ids."""
    scores: np.ndarray
    """Clips × speakers. Minus infinity where a pair has no score."""
    truth: np.ndarray
    """The column of each clip's true speaker."""

    @cached_property
    def ranks(self) -> np.ndarray:
        """The true speaker's rank for each clip, from 1; infinite if unscored. Ties are errors."""
        return measures.true_ranks(self.scores, self.truth)

    @cached_property
    def guesses(self) -> np.ndarray:
        """The column of each clip's best-scoring speaker, or −1 if it has no score."""
        return measures.best_guesses(self.scores, self.truth)

    def top(self, count: int) -> float:
        """Top-N accuracy: the share of clips whose true speaker is among the `count` best."""
        return float(np.mean(self.ranks <= count))

    def errors_by_speaker(self) -> tuple[np.ndarray, np.ndarray]:
        """Each speaker's number of misidentified clips, and number of clips."""
        return (
            np.bincount(self.truth[self.ranks > 1], minlength=len(self.speakers)),
            np.bincount(self.truth, minlength=len(self.speakers)),
        )


@dataclass(frozen=True, eq=False)
class Trials:
    """Verification trials with their scores. Each array has one entry for each trial."""

    enrolled: Sequence[str]
    """The names on the enrolment side, into which `enrolled_index` points."""
    clips: Sequence[str]
    """The test clips' ids, into which `clip_index` points."""
    enrolled_index: np.ndarray
    clip_index: np.ndarray
    is_target: np.ndarray
    scores: np.ndarray
    """Minus infinity for a trial with no score."""
    speaker: np.ndarray
    """A number for the test clip's true speaker. Intervals resample these speakers."""

    @classmethod
    def pooled(cls, rankings: Rankings) -> Self:
        """A trial for every scored pair. An unscored target trial is kept, as a miss."""
        counted = np.isfinite(rankings.scores)
        counted[np.arange(len(counted)), rankings.truth] = True
        clips, speakers = counted.shape
        # There may be tens of millions, so each takes as few bytes as it can.
        small, chosen = np.min_scalar_type(speakers), slice(None) if counted.all() else counted
        clip, enrolled, speaker, scores = (
            np.broadcast_to(column, counted.shape)[chosen].ravel()
            for column in (
                np.arange(clips, dtype=np.int32)[:, None],
                np.arange(speakers, dtype=small),
                rankings.truth.astype(small)[:, None],
                rankings.scores,
            )
        )
        return cls(
            rankings.speakers, rankings.clips, enrolled, clip, enrolled == speaker, scores, speaker
        )

    @property
    def targets(self) -> np.ndarray:
        """The scores of the target trials."""
        return self.scores[self.is_target]

    @property
    def nontargets(self) -> np.ndarray:
        """The scores of the non-target trials."""
        return self.scores[~self.is_target]

    @cached_property
    def curve(self) -> measures.DetectionCurve | None:
        """The DET curve. None unless there are both target and non-target trials."""
        if self.is_target.all() or not self.is_target.any():
            return None
        return measures.DetectionCurve.from_scores(self.targets, self.nontargets)

    def as_rankings(self) -> Rankings | None:
        """The scores as a matrix. None unless every pair occurs once and each clip has one
        target."""
        shape = len(self.clips), len(self.enrolled)
        if len(self.scores) != shape[0] * shape[1]:
            return None
        scores = np.full(shape, np.nan, dtype=self.scores.dtype)
        scores[self.clip_index, self.enrolled_index] = self.scores
        owners = np.zeros(shape, dtype=bool)
        owners[self.clip_index, self.enrolled_index] = self.is_target
        if np.isnan(scores).any() or (owners.sum(axis=1) != 1).any():
            return None
        return Rankings(self.enrolled, self.clips, scores, owners.argmax(axis=1))

    def errors_by_speaker(self, eer: float) -> tuple[np.ndarray, np.ndarray]:
        """Each speaker's errors and trials at the threshold whose false-alarm rate is `eer`,
        weighted so that targets and non-targets count equally overall."""
        threshold = np.quantile(self.nontargets, 1 - eer, method="higher")
        weights = np.where(self.is_target, np.sum(~self.is_target), np.sum(self.is_target))
        wrong = (self.scores > threshold) != self.is_target
        return np.bincount(self.speaker, weights * wrong), np.bincount(self.speaker, weights)
