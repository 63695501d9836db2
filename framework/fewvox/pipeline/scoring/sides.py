"""What scorers are told of the clips, or of the voices, besides the trials' scores."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from fewvox.interfaces.scorer import CohortScores, Scores
from fewvox.pipeline.features.entries import CLEAN, Utterance
from fewvox.pipeline.voices import Voice


class Side(NamedTuple):
    """The rows of a block of trials, or its columns."""

    seconds: Any
    qualities: dict[str, Any]
    cohort: CohortScores | None

    @classmethod
    def of(cls, items: Sequence[Utterance | Voice], cohort: Any = None) -> Self:
        """`cohort` is the values and the mask of their scores against the cohort."""
        qualities = {name: np.array([i.qualities[name] for i in items], "f") for name in CLEAN}
        seconds = np.array([item.seconds for item in items], "f")
        return cls(seconds, qualities, cohort and CohortScores(*cohort))

    def padded(self, size: int) -> Self:
        """With zeros added to make `size` items."""
        return self._map(lambda array, axis: pad_axis(array, axis, size))

    def take(self, index: Any) -> Self:
        """The items of a slice or of an array of indices."""
        return self._map(lambda array, axis: array[(slice(None),) * axis + (index,)])

    def _map(self, change: Any) -> Self:
        qualities = {name: change(values, 0) for name, values in self.qualities.items()}
        cohort = self.cohort and CohortScores(
            change(self.cohort.values, 1), change(self.cohort.valid, 0)
        )
        return type(self)(change(self.seconds, 0), qualities, cohort)


def as_scores(
    values: Any, valid: Any, clips: Side, voices: Side, in_telephone_band: bool
) -> Scores:
    """A block of trials, as a scorer receives it."""
    sides = clips.seconds, voices.seconds, clips.cohort, voices.cohort
    qualities = clips.qualities, voices.qualities
    return Scores(values, valid, *sides, *qualities, in_telephone_band=in_telephone_band)


def sides_of(scores: Scores) -> tuple[Side, Side]:
    """The clips and the voices of a block."""
    return (
        Side(scores.clip_seconds, scores.clip_qualities, scores.clip_cohort),
        Side(scores.voice_seconds, scores.voice_qualities, scores.voice_cohort),
    )


def pad_axis(array: np.ndarray, axis: int, size: int) -> np.ndarray:
    """The array with zeros added along an axis, to that size."""
    padded = np.zeros((*array.shape[:axis], size, *array.shape[axis + 1 :]), array.dtype)
    padded[tuple(map(slice, array.shape))] = array
    return padded
