"""The diarization error rate, as NIST defines it."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import astuple, dataclass
from typing import Self

import numpy as np

from fewvox.core.sequences import indices_by
from fewvox.core.spans import covered

COLLAR_SECONDS = 0.25

type Spoken = Sequence[tuple[float, float, Hashable]]
"""Turns: each one's start, end and speaker."""


@dataclass(frozen=True)
class DiarizationErrors:
    """Seconds of speaker time, in which two people who talk at once count twice."""

    scored: float = 0.0
    """The reference's speech, outside the collars."""
    missed: float = 0.0
    false_alarm: float = 0.0
    confusion: float = 0.0

    @property
    def rate(self) -> float:
        """The diarization error rate. With no speech to score, it is 1 for any false alarm."""
        errors = self.missed + self.false_alarm + self.confusion
        return errors / self.scored if self.scored else float(errors > 0)

    @classmethod
    def total(cls, parts: Iterable[Self]) -> Self:
        """The errors of several recordings together."""
        return cls(*map(sum, zip(*map(astuple, parts), strict=True)))


def diarization_errors(
    reference: Spoken, hypothesis: Spoken, collar: float = COLLAR_SECONDS
) -> DiarizationErrors:
    """The errors of one recording's turns, each a `(start, end, speaker)`, under the best pairing
    of speakers. `collar` seconds on each side of every boundary of the reference are not scored.
    Overlapping speech is."""
    from scipy.optimize import linear_sum_assignment

    truth, found = (_spans(turns) for turns in (reference, hypothesis))
    collars = truth[truth[:, 1] > truth[:, 0]].reshape(-1, 1) + np.array([-collar, collar])
    edges = np.unique(np.concatenate([truth, found, collars]))
    seconds = np.diff(edges) * ~covered(collars, edges[:-1])
    spoken, heard = _by_speaker(reference, truth, edges), _by_speaker(hypothesis, found, edges)
    shared = (spoken * seconds) @ heard.T
    talkers, guesses = spoken.sum(0), heard.sum(0)
    right = shared[linear_sum_assignment(shared, maximize=True)].sum()
    return DiarizationErrors(
        scored=float(seconds @ talkers),
        missed=float(seconds @ (talkers - guesses).clip(0)),
        false_alarm=float(seconds @ (guesses - talkers).clip(0)),
        confusion=max(float(seconds @ np.minimum(talkers, guesses) - right), 0),
    )


def _spans(turns: Spoken) -> np.ndarray:
    return np.array([turn[:2] for turn in turns], float).reshape(-1, 2)


def _by_speaker(turns: Spoken, spans: np.ndarray, edges: np.ndarray) -> np.ndarray:
    rows = [
        covered(spans[own], edges[:-1]) for own in indices_by(turn[2] for turn in turns).values()
    ]
    return np.array(rows, bool).reshape(len(rows), len(edges[1:]))
