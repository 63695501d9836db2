"""Two-covariance PLDA, trained and scored as in Kaldi.

A speaker is drawn from N(m, B), and each of their clips from N(speaker, W). On the axes where W is
the identity and B is diag(ψ), a voice of n takes with the mean ū predicts its next clip y:

    score = log N(y; nψ/(nψ + 1)·ū, 1 + ψ/(nψ + 1)) − log N(y; 0, 1 + ψ)
"""

from typing import Annotated, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from fewvox import BatchModel, Frames, Takes, kernels, setting, stored_as
from fewvox.kernels import unit
from fewvox_plugins.models.common import Iterations
from fewvox_plugins.models.embeddings import ByDirection, background_embeddings, embedding_of
from fewvox_plugins.models.scatter import Covariance, Scatter, Shrinkage, discriminants, shrunk


@stored_as("plda.space")
class Space(NamedTuple):
    """The axes on which the within-speaker covariance is the identity."""

    centre: Float[Array, " dim"]
    axes: Float[Array, "dim dim"]
    between: Float[Array, " dim"]
    """The between-speaker variance along each axis, ψ."""


class Plda(BatchModel):
    """Probabilistic LDA of embeddings, scored as a log likelihood ratio."""

    iterations: Iterations = 10
    shrinkage: Shrinkage = 4.0
    by_direction: ByDirection = True
    rescale: Annotated[
        bool, setting("Give each vector the length that the model expects, as Kaldi does")
    ] = True

    block_frames: ClassVar[int] = 8192
    background_settings: ClassVar[tuple[str, ...]] = ("iterations", "shrinkage", "by_direction")

    def fit_background(
        self, frames: Takes, speakers: Int[Array, " clips"], texts: Array, key: PRNGKeyArray
    ) -> Space:
        vectors, owners = background_embeddings(frames, speakers, self.by_direction)
        scatter = Scatter.of(vectors, owners, self.shrinkage, "plda")
        scatter.require_speakers("plda")
        centre = scatter.means.mean(0)
        scatter = scatter._replace(means=scatter.means - centre)
        within, between = _fit_covariances(scatter, self.iterations)
        between = shrunk(between, len(scatter.counts) - 1, self.shrinkage)
        ratios, axes = discriminants(within, between)
        return Space(*jax.device_put([np.float32(each) for each in (centre, axes, ratios)]))

    def enrol(self, background: Space, takes: Takes, key: PRNGKeyArray) -> Float[Array, " terms"]:
        """The score's coefficients of [y², y, 1]."""
        embeddings = self._of_each_take(takes)
        count, between = embeddings.count, background.between
        uncertainty = between / (count * between + 1)
        mean = count * uncertainty * self._project(background, embeddings.mean(), count)
        own, anyone = 1 + uncertainty, 1 + between
        constant = jnp.sum(jnp.log(anyone / own) - mean**2 / own, keepdims=True) / 2
        return jnp.concatenate([(1 / anyone - 1 / own) / 2, mean / own, constant])

    def embed(self, background: Space, frames: Frames) -> Float[Array, " dim"]:
        return self._project(background, embedding_of(frames, self.by_direction), 1)

    def prepare(self, background: Space, frames: Frames) -> Float[Array, " terms"]:
        return kernels.quadratic_terms(self.embed(background, frames))

    def score_batch(
        self,
        background: Space,
        voices: Float[Array, "voices terms"],
        clips: Float[Array, "clips terms"],
    ) -> Float[Array, "clips voices"]:
        return kernels.matmul(clips, voices.T)

    def _of_each_take(self, takes: Takes) -> Frames:
        """One embedding for each take, however many pieces it came in."""
        shares = jnp.where(takes.mask, 1 / takes.length, 0)
        means = jax.ops.segment_sum(takes.values * shares[:, None], takes.take, len(shares))
        present = jax.ops.segment_sum(shares, takes.take, len(shares)) > 0
        return Frames(unit(means) if self.by_direction else means, present)

    def _project(self, space: Space, mean: Array, count: ArrayLike) -> Float[Array, " dim"]:
        """The mean of `count` embeddings, on the model's axes."""
        projected = kernels.matmul(mean - space.centre, space.axes)
        if not self.rescale:
            return projected
        deviations = jnp.sqrt(space.between + 1 / count)
        return unit(projected / deviations) * deviations * len(projected) ** 0.5


def _fit_covariances(scatter: Scatter, iterations: int) -> tuple[Covariance, Covariance]:
    """W and B by EM, from centred means. Each round works on the axes that make both diagonal, so
    no speaker needs an inverse of their own, and float32 is enough for the sums over speakers."""
    means, counts = scatter.means.astype(np.float32), scatter.counts.astype(np.float32)
    (speakers, dim), clips = means.shape, scatter.counts.sum()
    variance = np.mean(scatter.means**2) + scatter.within.trace() / dim
    within = between = variance * np.eye(dim)
    for _ in range(iterations):
        ratios, axes = discriminants(within, between)
        back, roots = within @ axes, np.sqrt(counts)[:, None]
        # The posterior of a speaker with n clips has the variance ψ/(nψ + 1). Its mean falls short
        # of their clips' mean by 1/(nψ + 1) of it.
        shortfalls = 1 / (np.outer(counts, np.float32(ratios)) + 1)
        misses = means @ np.float32(axes) * shortfalls * roots
        voices = misses * roots
        between = np.outer(ratios, ratios) * (voices.T @ voices)
        between += np.diag(ratios * shortfalls.sum(0))
        within = misses.T @ misses + np.diag(ratios * (counts @ shortfalls))
        between = back @ between @ back.T / speakers
        within = (back @ within @ back.T + (clips - speakers) * scatter.within) / clips
    return within, between
