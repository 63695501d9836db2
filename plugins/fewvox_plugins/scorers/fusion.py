"""Fusion: several branches' scores become one."""

from typing import Annotated

import jax.numpy as jnp
from jaxtyping import Array, Float

from fewvox import InputError, Scorer, Scores, setting


def weighted_sum(
    scores: Scores, weights: Float[Array, " branches"], offset: Array | float = 0
) -> Scores:
    """One branch from many, for the cohort's scores too."""
    return scores.map(lambda values: jnp.sum(weights[:, None, None] * values, 0)[None] + offset)


class Fusion(Scorer):
    """A weighted sum of the branches."""

    weights: Annotated[tuple[float, ...], setting("One for each branch; none gives the mean")] = ()

    def apply(self, state: None, scores: Scores) -> Scores:
        branches = len(scores.values)
        if self.weights and len(self.weights) != branches:
            raise InputError(f"fusion has {len(self.weights)} weights for {branches} branches")
        return weighted_sum(scores, jnp.array(self.weights or [1 / branches] * branches))
