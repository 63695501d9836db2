"""The hidden Markov VQ model of Yun and Oh.

Each state owns a small codebook, and emits log b(x) = −minₖ ‖x − Cₖ‖². In training, a frame is
drawn towards its N nearest codewords Vₙ in a global codebook, which makes up for scarce data:

    Cₖ ← Σₜ γₜ (xₜ + η Σₙ wₙ Vₙ) / Σₜ γₜ (1 + η),   wₙ = (1 − dₙ / Σd) / (N − 1)

where the sums over t cover the frames in cell k.
"""

from typing import Annotated, ClassVar

import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from fewvox import Frames, Takes, kernels, setting
from fewvox.kernels import Codebook
from fewvox_plugins.models.common import (
    Iterations,
    distortions,
    over_frames,
    section_codebooks,
    shared_codebook,
)
from fewvox_plugins.models.hmm import Hmm, States

EMPTY_CELL = 1e-6


class Hmvqm(Hmm):
    """An HMM whose states are codebooks, smoothed by a global one (Yun and Oh)."""

    states: States = 5
    codewords: Annotated[int, setting("Codewords in each state", 1, 256)] = 5
    eta: Annotated[float, setting("Pull towards the global codebook, η", 0, 1)] = 0.5
    global_codewords: Annotated[int, setting("Size of the global codebook", 1, 4096)] = 256
    neighbours: Annotated[int, setting("Global codewords that pull each frame, N", 1, 32)] = 3
    iterations: Iterations = 5

    background_settings: ClassVar[tuple[str, ...]] = ("global_codewords",)

    def __check_init__(self) -> None:
        if self.neighbours > self.global_codewords:
            raise ValueError("neighbours cannot exceed global_codewords")

    def fit_background(
        self, frames: Takes, speakers: Array, texts: Array, key: PRNGKeyArray
    ) -> Codebook:
        return shared_codebook(frames, self.global_codewords)

    def start(self, background: Codebook, takes: Takes) -> tuple[Codebook, Array]:
        smoothed = (takes.values + self.eta * self._pull(background, takes.values)) / (1 + self.eta)
        return section_codebooks(takes, self.states, self.codewords), smoothed

    def update(
        self,
        emitters: Codebook,
        takes: Takes,
        posteriors: Float[Array, "frames states"],
        kept: Array,
    ) -> Codebook:
        distances = kernels.squared_distances(takes.values, emitters.codewords, emitters.used)
        cells = kernels.first_least(distances.swapaxes(0, 1))
        shares = (cells[:, None] == jnp.arange(self.codewords)[:, None]) * posteriors.T[:, None]
        counts = shares.sum(-1, keepdims=True)
        centroids = kernels.matmul(shares, kept) / jnp.maximum(counts, EMPTY_CELL)
        return emitters._replace(
            codewords=jnp.where(counts > EMPTY_CELL, centroids, emitters.codewords)
        )

    def emissions(self, emitters: Codebook, clips: Frames) -> Array:
        return -over_frames(distortions, clips, emitters)

    def emitter_parameters(self, emitters: Codebook) -> int:
        return emitters.codewords.size

    def _pull(
        self, book: Codebook, values: Float[Array, "frames dim"]
    ) -> Float[Array, "frames dim"]:
        """Σ wₙ Vₙ for each frame."""
        cells, distances = kernels.nearest_codewords(values, book, self.neighbours)
        # A background of very few distinct frames may fill fewer than N codewords.
        found = distances < -kernels.LOG_ZERO / 2
        distances = jnp.where(found, distances, 0) + jnp.finfo(values.dtype).tiny
        weights = found * (1 - distances / distances.sum(1, keepdims=True))
        weights = jnp.where(found.sum(1, keepdims=True) > 1, weights, found)
        weights /= weights.sum(1, keepdims=True)
        return jnp.sum(weights[..., None] * book.codewords[cells], axis=1)
