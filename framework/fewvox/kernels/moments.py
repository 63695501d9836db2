"""Weighted counts, sums and sums of squares: the statistics of k-means and of EM alike."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from fewvox.kernels.blocks import fold_blocks, matmul

TINY_COUNT = 1e-6


class Moments(NamedTuple):
    """For each cell, Σw·[x², x, 1] over its frames."""

    totals: Float[Array, "*cells terms"]

    @property
    def counts(self) -> Float[Array, "*cells"]:
        return self.totals[..., -1]

    @property
    def means(self) -> Float[Array, "*cells dim"]:
        return self._averages()[1]

    @property
    def variances(self) -> Float[Array, "*cells dim"]:
        squares, means = self._averages()
        return jnp.maximum(squares - means**2, 0)

    def _averages(self) -> list[Array]:
        averages = self.totals[..., :-1] / jnp.maximum(self.totals[..., -1:], TINY_COUNT)
        return jnp.split(averages, 2, axis=-1)


def quadratic_terms(values: Float[Array, "*frames dim"]) -> Float[Array, "*frames terms"]:
    """[x², x, 1], in which Gaussian log densities and squared distances are both linear."""
    return jnp.concatenate([values**2, values, jnp.ones_like(values[..., :1])], axis=-1)


def gather_moments(
    share: Callable[[Float[Array, "block dim"]], Float[Array, "cells block"]],
    values: Float[Array, "frames dim"],
    weights: Float[Array, " frames"],
) -> Moments:
    """The moments of each cell, where `share` says how a block's frames divide among the cells."""
    return Moments(
        fold_blocks(
            lambda block, weight: matmul(share(block) * weight, quadratic_terms(block)),
            values,
            weights,
        )
    )


def weighted_mean(values: Float[Array, "rows dim"], weights: Float[Array, " rows"]) -> Array:
    """The centre to subtract before expanding squares, so that float32 does not cancel."""
    return matmul(weights, values) / jnp.maximum(weights.sum(), TINY_COUNT)
