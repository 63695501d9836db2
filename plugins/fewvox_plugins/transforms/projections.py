"""LDA and WCCN: linear maps of embeddings that whiten the variation within a speaker."""

from typing import Annotated, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from fewvox import Frames, Takes, Transform, kernels, setting, stored_as
from fewvox_plugins.models.embeddings import ByDirection, background_embeddings
from fewvox_plugins.models.scatter import Scatter, Shrinkage, discriminants, shrunk, whitening

FLAT_VARIANCE = 1e-6
"""As a share of the within-speaker variance."""


@stored_as("projections.projection")
class Projection(NamedTuple):
    centre: Float[Array, " dim"]
    axes: Float[Array, "dim kept"]


class Projecting(Transform):
    """Centres each frame and projects it."""

    by_direction: eqx.AbstractVar[bool]

    def apply(self, state: Projection, frames: Frames) -> Frames:
        # The direction is what is centred. Its length stays a factor, so a sum still weighs by it.
        lengths = jnp.linalg.norm(frames.values, axis=1, keepdims=True) if self.by_direction else 1
        centred = frames.values - lengths * state.centre
        return frames.with_values(kernels.matmul(centred, state.axes))


class Lda(Projecting):
    """Linear discriminant analysis: the axes along which speakers differ most."""

    dimensions: Annotated[int, setting("Axes kept, at most", 1, 4096)] = 150
    shrinkage: Shrinkage = 4.0
    by_direction: ByDirection = True

    def fit(
        self, frames: Takes, speakers: Int[Array, " clips"], texts: Array, key: PRNGKeyArray
    ) -> Projection:
        vectors, owners = background_embeddings(frames, speakers, self.by_direction)
        scatter = Scatter.of(vectors.copy(), owners, self.shrinkage, "lda")
        scatter.require_speakers("lda")
        offsets = (scatter.means - scatter.centre) * np.sqrt(scatter.counts / len(owners))[:, None]
        between = shrunk(offsets.T @ offsets, len(offsets) - 1, self.shrinkage)
        _, axes = discriminants(scatter.within, between)
        # A few clips do not vary at all along some axes. Those are dropped first, or they could be
        # all that a later step gets to learn from.
        is_flat = np.var(vectors @ axes, 0) < FLAT_VARIANCE
        kept = np.argsort(is_flat, stable=True)[: self.dimensions]
        return Projection(jnp.asarray(scatter.centre), jnp.asarray(axes[:, kept]))


class Wccn(Projecting):
    """Within-class covariance normalisation: a speaker's clips then vary alike along every axis."""

    shrinkage: Shrinkage = 4.0
    by_direction: ByDirection = True

    def fit(
        self, frames: Takes, speakers: Int[Array, " clips"], texts: Array, key: PRNGKeyArray
    ) -> Projection:
        vectors, owners = background_embeddings(frames, speakers, self.by_direction)
        scatter = Scatter.of(vectors, owners, self.shrinkage, "wccn")
        return Projection(jnp.asarray(scatter.centre), jnp.asarray(whitening(scatter.within)))
