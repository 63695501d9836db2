"""Weighted counts, sums and sums of squares: the statistics of k-means and of EM alike."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from fewvox.core.tags import stored_as
from fewvox.kernels.blocks import fold_blocks, matmul

TINY_COUNT = 1e-6


@stored_as("fewvox.moments", formerly="fewvox.kernels.moments:Moments")
class Moments(NamedTuple):
    """Zeroth-, first- and second-order statistics of each cell (a codeword or a Gaussian)."""

    totals: Float[Array, "*cells terms"]
    """The weighted sum of [x², x, 1] over the cell's frames."""

    @property
    def counts(self) -> Float[Array, "*cells"]:
        """The total weight, or occupancy, of each cell."""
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
    """Each frame x as [x², x, 1], in which diagonal Gaussians' log densities are linear."""
    return jnp.concatenate([values**2, values, jnp.ones_like(values[..., :1])], axis=-1)


def gather_moments(
    share: Callable[[Float[Array, "block dim"]], Float[Array, "cells block"]],
    values: Float[Array, "frames dim"],
    weights: Float[Array, " frames"],
) -> Moments:
    """Accumulates each cell's statistics. `share` gives the cells' posteriors, or hard assignments,
    for a block of frames."""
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
