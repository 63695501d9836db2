"""I-vectors: a clip's frames as one point in a subspace of a UBM's means."""

from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from fewvox import Frames, Takes, Transform, compiled, kernels, setting, stored_as
from fewvox.kernels import Mixture
from fewvox_plugins.models.directions import clip_spans
from fewvox_plugins.models.gmm_ubm import GmmUbm
from fewvox_plugins.transforms.total_variability import Statistics, Subspace, fit_subspace

CLIPS_AT_ONCE = 64
STEP_FRAMES = 208
"""A clip is read in steps of this many frames. Two seconds take one."""


@stored_as("ivector.extractor")
class Extractor(NamedTuple):
    ubm: Mixture
    subspace: Subspace


class IVector(Transform):
    """A clip's i-vector, from a diagonal UBM and a total variability matrix."""

    mixtures: Annotated[int, setting("Gaussians in the UBM", 1, 4096)] = 64
    dimensions: Annotated[int, setting("Values in an i-vector", 1, 1024)] = 100
    ubm_iterations: Annotated[int, setting("Rounds of EM for the UBM", 0, 1000)] = 10
    iterations: Annotated[int, setting("Rounds of EM for the matrix", 1, 1000)] = 5

    def fit(self, frames: Takes, speakers: Array, texts: Array, key: PRNGKeyArray) -> Extractor:
        universal = GmmUbm(self.mixtures, top=1, iterations=self.ubm_iterations)
        return self.fit_extractor(
            universal.fit_background(frames, speakers, texts, key), frames, key
        )

    def fit_extractor(self, ubm: Mixture, frames: Takes, key: PRNGKeyArray) -> Extractor:
        """Trains the matrix for a given UBM."""
        batches = compiled(_statistics_of_spans)(ubm, frames.values, _batches_of_spans(frames))
        return Extractor(ubm, fit_subspace(batches, self.dimensions, self.iterations, key))

    def apply(self, state: Extractor, frames: Frames) -> Frames:
        statistics = _statistics(state.ubm, frames.values, jnp.stack([0, frames.count]))
        return Frames(state.subspace.posterior_mean(statistics)[None], frames.mask[:1])


def _statistics(
    ubm: Mixture, values: Float[Array, "frames dim"], span: Int[Array, "2"]
) -> Statistics:
    """Those of the frames from the span's start to its end."""
    centre, coefficients = kernels.density_coefficients(ubm)
    totals = _totals(centre, coefficients, values, span).T
    sums = totals[:, :-1] - totals[:, -1:] * (ubm.means - centre)
    return Statistics(totals[:, -1], (sums * jax.lax.rsqrt(ubm.variances)).ravel())


@kernels.row_by_row
def _totals(
    centre: Float[Array, " dim"],
    coefficients: Float[Array, "mixtures terms"],
    values: Float[Array, "frames dim"],
    span: Int[Array, "2"],
) -> Float[Array, "dim+1 mixtures"]:
    """Each Gaussian's sum of [x − centre, 1], by its share of the span's frames. Unlike
    `kernels.expectation`, it sums no squares, and padding costs it at most one step."""
    (start, end), size, dim = span, min(STEP_FRAMES, len(values)), len(centre)

    def add_step(step: Array, totals: Array) -> Array:
        wanted = start + step * size
        first = jnp.minimum(wanted, len(values) - size)
        places = first + jnp.arange(size)
        terms = kernels.quadratic_terms(jax.lax.dynamic_slice_in_dim(values, first, size) - centre)
        densities = kernels.matmul(terms, coefficients.T)
        relative = densities - densities.max(1, keepdims=True)
        shares = jnp.exp(jnp.maximum(relative, kernels.LEAST_LOG_SHARE))
        weights = ((places >= wanted) & (places < end)) / shares.sum(1)
        return totals + kernels.matmul((terms[:, dim:] * weights[:, None]).T, shares)

    nothing = jnp.zeros((dim + 1, len(coefficients)))
    return jax.lax.fori_loop(0, (end - start + size - 1) // size, add_step, nothing)


def _batches_of_spans(frames: Takes) -> Int[np.ndarray, "batches clips 2"]:
    """The first frame of each clip, and the one after its last. Empty spans fill the last batch."""
    _, starts, lengths = clip_spans(frames)
    spans = np.stack([starts, starts + lengths], axis=1, dtype=np.int32)
    return np.pad(spans, [(0, -len(spans) % CLIPS_AT_ONCE), (0, 0)]).reshape(-1, CLIPS_AT_ONCE, 2)


def _statistics_of_spans(
    ubm: Mixture, values: Float[Array, "frames dim"], spans: Int[Array, "batches clips 2"]
) -> Statistics:
    of_batch = jax.vmap(_statistics, (None, None, 0))
    return jax.lax.map(lambda batch: of_batch(ubm, values, batch), spans)
