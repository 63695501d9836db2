"""Mixtures of diagonal Gaussians: densities as one matrix product, and EM.

log p·N(x; μ, σ²) = [x², x, 1] · [−1/2σ², μ/σ², log p − ½Σ(log 2πσ² + μ²/σ²)]
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float

from fewvox.core.tags import stored_as
from fewvox.kernels.blocks import LOG_ZERO, map_blocks, matmul, safe_log, thin
from fewvox.kernels.codebooks import Codebook, kmeans
from fewvox.kernels.moments import (
    TINY_COUNT,
    Moments,
    gather_moments,
    quadratic_terms,
    weighted_mean,
)

LEAST_VARIANCE = 1e-4
SEEDING_FRAMES_PER_MIXTURE = 64
LEAST_LOG_SHARE = -40.0
"""Smaller shares add nothing in float32, and their denormal products would be slow."""


@stored_as("fewvox.mixture", formerly="fewvox.kernels.gaussians:Mixture")
class Mixture(NamedTuple):
    """A diagonal-covariance Gaussian mixture, or several along leading axes. An unused component
    has the log weight `LOG_ZERO`."""

    log_weights: Float[Array, "*mixtures capacity"]
    means: Float[Array, "*mixtures capacity dim"]
    variances: Float[Array, "*mixtures capacity dim"]

    @property
    def used(self) -> Bool[Array, "*mixtures capacity"]:
        """Which components are real, and not padding."""
        return self.log_weights > LOG_ZERO / 2


def density_coefficients(
    mixture: Mixture,
) -> tuple[Float[Array, " dim"], Float[Array, "components terms"]]:
    """A centre, and what multiplies the `quadratic_terms` of a frame less that centre to give each
    component's weighted log density."""
    dim = mixture.means.shape[-1]
    means, precisions = mixture.means.reshape(-1, dim), 1 / mixture.variances.reshape(-1, dim)
    centre = weighted_mean(means, mixture.used.reshape(-1).astype(means.dtype))
    means = means - centre
    scale = jnp.sum(jnp.log(precisions / (2 * jnp.pi)) - means**2 * precisions, -1) / 2
    constants = mixture.log_weights.reshape(-1) + scale
    return centre, jnp.concatenate([-precisions / 2, means * precisions, constants[:, None]], -1)


def log_densities(
    values: Float[Array, "frames dim"], mixture: Mixture
) -> Float[Array, "*mixtures capacity frames"]:
    """The weighted log density of every component at every frame."""
    centre, coefficients = density_coefficients(mixture)
    densities = matmul(coefficients, quadratic_terms(values - centre).T)
    return densities.reshape(*mixture.log_weights.shape, len(values))


def log_likelihoods(
    values: Float[Array, "frames dim"], mixture: Mixture
) -> Float[Array, "frames *mixtures"]:
    """Every frame's log likelihood under every mixture."""

    def of_block(block: Array) -> Array:
        densities = log_densities(block, mixture)
        peak = densities.max(-2)
        total = jnp.exp(densities - peak[..., None, :]).sum(-2)
        return jnp.moveaxis(peak + jnp.log(total), -1, 0)

    return map_blocks(of_block, values)


def expectation(
    values: Float[Array, "frames dim"], weights: Float[Array, " frames"], mixture: Mixture
) -> Moments:
    """The E step: each component's moments under its posterior."""

    def posteriors(block: Array) -> Array:
        densities = log_densities(block, mixture)
        relative = densities - densities.max(0)
        shares = jnp.where(relative > LEAST_LOG_SHARE, jnp.exp(relative), 0)
        return shares * (1 / shares.sum(0))

    return gather_moments(posteriors, values, weights)


def maximisation(moments: Moments, floor: Float[Array, " dim"]) -> Mixture:
    """The M step. A component that no frame reaches becomes unused."""
    return mixture_from_codebook(Codebook(moments.means, moments.variances, moments.counts), floor)


def mixture_from_codebook(book: Codebook, floor: Float[Array, " dim"]) -> Mixture:
    """A Gaussian for each cell, with no variance below `floor`."""
    counts = jnp.where(book.used, book.counts, 0)
    shares = counts / jnp.maximum(counts.sum(-1, keepdims=True), TINY_COUNT)
    return Mixture(safe_log(shares), book.codewords, jnp.maximum(book.variances, floor))


def variance_floor(
    values: Float[Array, "frames dim"], weights: Float[Array, " frames"], share: float
) -> Float[Array, " dim"]:
    """A variance floor for EM: `share` of the data's own variance in each dimension."""
    variance = weighted_mean((values - weighted_mean(values, weights)) ** 2, weights)
    return jnp.maximum(share * variance, LEAST_VARIANCE)


def fit_mixture(
    values: Float[Array, "frames dim"],
    mask: Bool[Array, " frames"],
    capacity: int,
    size: ArrayLike | None = None,
    *,
    iterations: int = 20,
    floor_share: float = 0.01,
) -> Mixture:
    """Trains a GMM by EM, from a k-means start. The real frames must come first.

    It has `size` components, which may be traced, in arrays of the static length `capacity`.
    `floor_share` sets the variance floor, as a share of the data's variance.
    """
    weights = mask.astype(values.dtype)
    centre = weighted_mean(values, weights)
    values = values - centre
    floor = variance_floor(values, weights, floor_share)

    seeds = thin(jax.lax.stop_gradient(values), mask, SEEDING_FRAMES_PER_MIXTURE * capacity)
    start = mixture_from_codebook(kmeans(*seeds, capacity, size, iterations=2), floor)
    mixture = jax.lax.fori_loop(
        0, iterations, lambda _, now: maximisation(expectation(values, weights, now), floor), start
    )
    return mixture._replace(means=mixture.means + centre)
