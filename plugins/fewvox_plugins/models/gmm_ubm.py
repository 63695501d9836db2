"""The GMM-UBM of Reynolds, Quatieri and Dunn: means adapted by MAP from a universal mixture.

    μ̂ₖ = μₖ + nₖ / (nₖ + r) · (x̄ₖ − μₖ)

A frame's log likelihood ratio is taken over the N components that the UBM itself ranks highest.
"""

from typing import Annotated, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from fewvox import BatchModel, Frames, Takes, compiled, kernels, setting
from fewvox.kernels import Mixture
from fewvox_plugins.models.common import Iterations, VarianceFloor

FRAMES_PER_MIXTURE = 512
"""More training frames than this barely move a UBM."""


class Shortlist(NamedTuple):
    """A clip as the UBM sees it: each frame's best components and their share among themselves."""

    residuals: Frames
    """(x − μ) / σ for each of the components, side by side."""
    components: Int[Array, "frames top"]
    log_shares: Float[Array, "frames top"]


class GmmUbm(BatchModel):
    """A universal background model, adapted to each speaker and scored as a likelihood ratio."""

    mixtures: Annotated[int, setting("Gaussians in the UBM", 1, 4096)] = 256
    relevance: Annotated[float, setting("Frames that move a mean half way, r", 1e-3, 1e4)] = 16.0
    top: Annotated[int, setting("Components scored for each frame, N", 1, 64)] = 5
    iterations: Iterations = 10
    variance_floor: VarianceFloor = 0.01

    framewise: ClassVar[bool] = True
    block_frames: ClassVar[int] = 256
    background_settings: ClassVar[tuple[str, ...]] = ("mixtures", "iterations", "variance_floor")

    def __check_init__(self) -> None:
        if self.top > self.mixtures:
            raise ValueError("top cannot exceed mixtures")

    def fit_background(
        self, frames: Takes, speakers: Array, texts: Array, key: PRNGKeyArray
    ) -> Mixture:
        return compiled(_fit_ubm, self.mixtures, self.iterations, self.variance_floor)(frames)

    def enrol(
        self, background: Mixture, takes: Takes, key: PRNGKeyArray
    ) -> Float[Array, "mixtures dim"]:
        """The shift of each mean, in its standard deviations."""
        moments = kernels.expectation(takes.values, takes.mask.astype(float), background)
        trust = moments.counts / (moments.counts + self.relevance)
        return trust[:, None] * (moments.means - background.means) / jnp.sqrt(background.variances)

    def prepare(self, background: Mixture, frames: Frames) -> Shortlist:
        components, costs = kernels.least_few(
            -kernels.log_densities(frames.values, background), self.top
        )
        residuals = frames.values[:, None] - background.means[components]
        residuals *= jax.lax.rsqrt(background.variances)[components]
        flat = frames.with_values(residuals.reshape(len(residuals), -1))
        return Shortlist(flat, components, jax.nn.log_softmax(-costs, axis=1))

    def score_batch(
        self, background: Mixture, voices: Array, clips: Shortlist
    ) -> Float[Array, "clips voices"]:
        # A shift s raises a component's log density by z·s − ‖s‖²/2, where z is the residual.
        shifts = jnp.moveaxis(voices, 0, -1)
        residuals = clips.residuals.values.reshape(*clips.components.shape, -1, 1)
        gains = jnp.sum(residuals * shifts[clips.components], axis=-2)
        gains -= jnp.sum(shifts**2, axis=1)[clips.components] / 2
        return clips.residuals.average(
            jax.nn.logsumexp(clips.log_shares[..., None] + gains, axis=2)
        )


def _fit_ubm(mixtures: int, iterations: int, floor_share: float, frames: Takes) -> Mixture:
    values, mask = kernels.thin(frames.values, frames.mask, FRAMES_PER_MIXTURE * mixtures)
    return kernels.fit_mixture(
        values, mask, mixtures, iterations=iterations, floor_share=floor_share
    )
