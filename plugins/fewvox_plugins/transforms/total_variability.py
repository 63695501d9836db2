"""The total variability model: a clip's means are the UBM's plus Tw, with w drawn from N(0, I).

With counts nₖ, and sums fₖ of the frames less the mean, in deviations, w has the posterior

    precision P = I + Σₖ nₖ TₖᵀTₖ        mean = P⁻¹ Σₖ Tₖᵀ fₖ
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from fewvox import compiled, stored_as
from fewvox.kernels import invert_positive_definite, matmul, row_by_row, solve_positive_definite

STARTING_DEVIATION = 0.1
"""How far the random first T moves a mean, in the deviations of its Gaussian."""
PRIOR_FRAMES = 1.0
"""Holds Tₖ at zero for a Gaussian that no frame reaches."""


class Statistics(NamedTuple):
    """The Baum-Welch statistics of a clip, or of a batch of clips."""

    counts: Float[Array, "*clips mixtures"]
    sums: Float[Array, "*clips supervector"]


@stored_as("ivector.subspace")
class Subspace(NamedTuple):
    loadings: Float[Array, "supervector rank"]
    """T, in the deviations of each Gaussian."""
    grams: Float[Array, "mixtures triangle"]
    """The lower triangle of each TₖᵀTₖ."""

    @classmethod
    def of(cls, loadings: Float[Array, "mixtures dim rank"]) -> Subspace:
        grams = _triangle(matmul(loadings.mT, loadings))
        return cls(loadings.reshape(-1, loadings.shape[-1]), grams)

    def posterior_mean(self, clip: Statistics) -> Float[Array, " rank"]:
        """The clip's i-vector."""
        return _solve(matmul(clip.counts, self.grams), matmul(clip.sums, self.loadings))


class _Totals(NamedTuple):
    """What the E step sums over the clips."""

    cross: Float[Array, "supervector rank"]
    """Σ f·E[w]ᵀ."""
    weighted: Float[Array, "mixtures triangle"]
    """Σ nₖ·E[wwᵀ]."""
    plain: Float[Array, " triangle"]
    """Σ E[wwᵀ]."""
    clips: Float[Array, ""]


def fit_subspace(batches: Statistics, rank: int, iterations: int, key: PRNGKeyArray) -> Subspace:
    """T by EM from a random start. The clips are in batches, along two leading axes, and those
    with no counts are padding."""
    mixtures, supervector = batches.counts.shape[-1], batches.sums.shape[-1]
    random = np.random.default_rng(np.asarray(jax.random.key_data(key)))
    start = random.standard_normal((mixtures, supervector // mixtures, rank), np.float32)
    return compiled(_run_em, iterations)(batches, start * (STARTING_DEVIATION / rank**0.5))


def _run_em(
    iterations: int, batches: Statistics, start: Float[Array, "mixtures dim rank"]
) -> Subspace:
    def iterate(_: Array, subspace: Subspace) -> Subspace:
        def add(totals: _Totals, batch: Statistics) -> tuple[_Totals, None]:
            return jax.tree.map(jnp.add, totals, _expectation(subspace, batch)), None

        cross, weighted = map(jnp.zeros_like, subspace)
        nothing = _Totals(cross, weighted, weighted[0], jnp.zeros(()))
        return _maximisation(jax.lax.scan(add, nothing, batches)[0])

    return jax.lax.fori_loop(0, iterations, iterate, Subspace.of(start))


def _expectation(subspace: Subspace, batch: Statistics) -> _Totals:
    precisions = _precision(matmul(batch.counts, subspace.grams), subspace.loadings.shape[1])
    covariances = invert_positive_definite(precisions)
    means = jnp.sum(covariances * matmul(batch.sums, subspace.loadings)[:, None], -1)
    squares = _triangle(covariances + means[:, None] * means[..., None])
    real = batch.counts.any(1).astype(squares.dtype)
    cross, weighted = matmul(batch.sums.T, means), matmul(batch.counts.T, squares)
    return _Totals(cross, weighted, matmul(real, squares), real.sum())


def _maximisation(totals: _Totals) -> Subspace:
    mixtures, rank = len(totals.weighted), totals.cross.shape[1]
    weighted = _symmetric(totals.weighted, rank) + PRIOR_FRAMES * jnp.eye(rank)
    loadings = jnp.linalg.solve(weighted, totals.cross.reshape(mixtures, -1, rank).mT).mT
    # The minimum-divergence step gives w its prior's covariance again, which hastens EM.
    loadings = matmul(loadings, jnp.linalg.cholesky(_symmetric(totals.plain / totals.clips, rank)))
    # The prior is the same on any axes. On these a typical precision is diagonal, so that conjugate
    # gradients need few steps.
    flat = loadings.reshape(-1, rank)
    occupancy = jnp.repeat(jnp.trace(weighted, axis1=1, axis2=2), loadings.shape[1])
    _, axes = jnp.linalg.eigh(matmul(flat.T * occupancy, flat))
    return Subspace.of(matmul(loadings, axes[:, ::-1]))


@row_by_row
def _solve(grams: Float[Array, " triangle"], vector: Float[Array, " rank"]) -> Array:
    return solve_positive_definite(_precision(grams, len(vector)), vector)


def _precision(grams: Float[Array, "*clips triangle"], rank: int) -> Array:
    """P, from the triangle of Σₖ nₖ TₖᵀTₖ."""
    return _symmetric(grams, rank) + jnp.eye(rank)


def _triangle(matrices: Float[Array, "*batch rank rank"]) -> Float[Array, "*batch triangle"]:
    rows, columns = np.tril_indices(matrices.shape[-1])
    return matrices[..., rows, columns]


def _symmetric(triangles: Float[Array, "*batch triangle"], rank: int) -> Array:
    low, high = np.sort(np.indices((rank, rank)), axis=0)
    return triangles[..., high * (high + 1) // 2 + low]
