"""T-norm across the enrolled speakers, shrunk towards no change in small galleries.

An impostor score is modelled as μ + a + e, where a is the clip's offset and e is the trial's
residual. From the clip's m other scores, with sum S of their deviations from μ and scatter Q about
their mean,

    expected = μ + A·S / (m·A + E)
    variance = (E + A·E / (m·A + E)) · (ν + Q / E) / (ν + m − 1)

where A and E are the variances of a and e. The normalised score is (score − expected) / √variance.
With many speakers this is T-norm; with one it is the same shift and scale for every clip.
"""

from typing import Self

import msgspec
import numpy as np

PRIOR_SCORES = 12
"""ν: how many other scores it takes for the clip's own scatter to count as much as E."""
LEAST_PAIR_SHARE = 1e-4


class ScoreModel(msgspec.Struct, frozen=True):
    """The parameters μ, A and E of the impostor scores."""

    mean: float
    clip_variance: float
    pair_variance: float

    @classmethod
    def of(cls, impostors: np.ndarray) -> Self | None:
        """Fits clips × speakers, where minus infinity is no score. None if they never vary."""
        scores = np.ma.masked_invalid(impostors.astype(float))
        if scores.count() < 2 or not (total := float(scores.var())):
            return None
        freedom = int(np.maximum(scores.count(1) - 1, 0).sum())
        within = (
            float(np.square(scores - scores.mean(1)[:, None]).sum()) / freedom if freedom else total
        )
        within = min(max(within, LEAST_PAIR_SHARE * total), total)
        return cls(float(scores.mean()), total - within, within)

    def predict(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each trial's impostor mean and standard deviation, given the clip's other scores."""
        scored = np.isfinite(scores)
        deviations = np.where(scored, scores.astype(float) - self.mean, 0)
        others = np.maximum(scored.sum(1, keepdims=True) - 1, 0)
        sums = deviations.sum(1, keepdims=True) - deviations
        squares = np.square(deviations).sum(1, keepdims=True) - np.square(deviations)
        scatter = np.maximum(squares - np.square(sums) / np.maximum(others, 1), 0)
        shrinkage = self.clip_variance / (others * self.clip_variance + self.pair_variance)
        variance = (1 + shrinkage) * (PRIOR_SCORES * self.pair_variance + scatter)
        variance /= PRIOR_SCORES + np.maximum(others - 1, 0)
        return self.mean + shrinkage * sums, np.sqrt(variance)

    def normalise(self, scores: np.ndarray) -> np.ndarray:
        """Each score, in standard deviations above its predicted impostor mean."""
        expected, deviation = self.predict(scores)
        return (scores - expected) / deviation
