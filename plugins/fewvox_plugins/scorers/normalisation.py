"""Score normalisation: (score − μ) / σ, where μ and σ describe how impostors score."""

from typing import Annotated, ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from fewvox import CohortScores, Scorer, Scores, kernels, setting

LEAST_SPREAD = 1e-6


def _statistics(cohort: CohortScores | None, top: int | None = None) -> tuple[Array, Array]:
    """The mean and deviation of each item's valid scores, or of its `top` highest."""
    assert cohort is not None
    values, valid = cohort.values, cohort.valid
    if top is not None and top < values.shape[-1]:
        values = jax.lax.top_k(jnp.where(valid, values, kernels.LOG_ZERO), top)[0]
        valid = values > kernels.LOG_ZERO
    count = valid.sum(-1, keepdims=True)
    mean = jnp.sum(values, -1, where=valid, keepdims=True) / jnp.maximum(count, 1)
    squares = jnp.sum((values - mean) ** 2, -1, where=valid, keepdims=True)
    deviation = jnp.sqrt(squares / jnp.maximum(count, 1))
    return mean, jnp.where(deviation > LEAST_SPREAD, deviation, 1)


def _by_clip(scores: Scores, top: int | None = None) -> Float[Array, "branches clips voices"]:
    mean, deviation = _statistics(scores.clip_cohort, top)
    return (scores.values - mean) / deviation


def _by_voice(scores: Scores, top: int | None = None) -> Float[Array, "branches clips voices"]:
    mean, deviation = _statistics(scores.voice_cohort, top)
    return (scores.values - mean.mT) / deviation.mT


class ZNorm(Scorer):
    """Normalises each voice by how the cohort's clips score against it."""

    needs_cohort: ClassVar[bool] = True

    def apply(self, state: None, scores: Scores) -> Scores:
        return scores.with_values(_by_voice(scores))


class TNorm(Scorer):
    """Normalises each clip by how it scores against the cohort's voices."""

    needs_cohort: ClassVar[bool] = True

    def apply(self, state: None, scores: Scores) -> Scores:
        return scores.with_values(_by_clip(scores))


class SNorm(Scorer):
    """The mean of Z-norm and T-norm."""

    needs_cohort: ClassVar[bool] = True

    def apply(self, state: None, scores: Scores) -> Scores:
        return scores.with_values((_by_voice(scores) + _by_clip(scores)) / 2)


class AdaptiveSNorm(Scorer):
    """S-norm against only the closest of the cohort, on each side."""

    top: Annotated[int, setting("How many of the highest cohort scores count", 2, 10_000)] = 50

    needs_cohort: ClassVar[bool] = True

    def apply(self, state: None, scores: Scores) -> Scores:
        return scores.with_values((_by_voice(scores, self.top) + _by_clip(scores, self.top)) / 2)


class Standardise(Scorer):
    """Normalises each clip across the enrolled voices. It needs no cohort, but many voices."""

    def apply(self, state: None, scores: Scores) -> Scores:
        mean, deviation = _statistics(CohortScores(scores.values, scores.valid))
        return scores.with_values((scores.values - mean) / deviation)
