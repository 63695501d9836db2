"""The continuous HMM: a small Gaussian mixture in each state."""

from typing import Annotated

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from fewvox import Frames, Takes, kernels, setting
from fewvox.kernels import Mixture
from fewvox_plugins.models.common import Iterations, VarianceFloor, over_frames, section_codebooks
from fewvox_plugins.models.hmm import Hmm, States


class ContinuousHmm(Hmm):
    """An HMM whose states are mixtures of diagonal Gaussians."""

    states: States = 5
    mixtures: Annotated[int, setting("Gaussians in each state", 1, 256)] = 2
    variance_floor: VarianceFloor = 0.5
    iterations: Iterations = 5

    def start(self, background: None, takes: Takes) -> tuple[Mixture, Array]:
        floor = kernels.variance_floor(takes.values, takes.mask.astype(float), self.variance_floor)
        books = section_codebooks(takes, self.states, self.mixtures)
        return kernels.mixture_from_codebook(books, floor), floor

    def update(
        self,
        emitters: Mixture,
        takes: Takes,
        posteriors: Float[Array, "frames states"],
        kept: Array,
    ) -> Mixture:
        def update_state(mixture: Mixture, weights: Array) -> Mixture:
            updated = kernels.maximisation(
                kernels.expectation(takes.values, weights, mixture), kept
            )
            visited = updated.used.any()
            return jax.tree.map(lambda new, old: jnp.where(visited, new, old), updated, mixture)

        return jax.vmap(update_state)(emitters, posteriors.T)

    def emissions(self, emitters: Mixture, clips: Frames) -> Array:
        return over_frames(kernels.log_likelihoods, clips, emitters)

    def emitter_parameters(self, emitters: Mixture) -> int:
        return sum(field.size for field in emitters)
