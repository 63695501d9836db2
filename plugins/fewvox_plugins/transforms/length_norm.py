"""Length normalisation, which makes embeddings more nearly Gaussian for PLDA."""

import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from fewvox import Frames, Takes, Transform
from fewvox.kernels import unit
from fewvox_plugins.models.embeddings import ByDirection, background_embeddings, embedding_of


class LengthNorm(Transform):
    """One vector for each clip: its embedding less the background's mean, at length one."""

    by_direction: ByDirection = True

    def fit(
        self, frames: Takes, speakers: Int[Array, " clips"], texts: Array, key: PRNGKeyArray
    ) -> Float[Array, " dim"]:
        vectors, _ = background_embeddings(frames, speakers, self.by_direction)
        return jnp.asarray(vectors.mean(0))

    def apply(self, state: Float[Array, " dim"], frames: Frames) -> Frames:
        return Frames(unit(embedding_of(frames, self.by_direction) - state)[None], frames.mask[:1])
