"""Supervectors: how a speaker's sounds depart from everyone's, under a discriminant projection.

A small mixture shares each frame xₜ among K broad sounds, with softened posteriors γₜₖ:

    sₖ = Σₜ γₜₖ (xₜ − μₖ) / σₖ  ÷  (Σₜ γₜₖ + r·T/K)
    e  = unit(Aᵀ s − m)

A is a regularised LDA. The score is e·e′ less the mean of how common e and e′ are.
"""

from collections.abc import Iterator
from typing import Annotated, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, Int8, PRNGKeyArray

from fewvox import BatchModel, Frames, InputError, Takes, kernels, setting, stored_as
from fewvox.kernels import Mixture, unit
from fewvox_plugins.models.directions import clip_spans, commonness, evenly, padded_spans
from fewvox_plugins.models.scatter import means_and_within

MIXTURE_FRAMES = 65536
EXAMPLE_FRAMES = 100
"""Background clips are cut into examples of at most this length, as short as real tests."""
EXAMPLES_AT_ONCE = 256
HALF_TRUSTED = 0.3
"""A direction whose ratio of between- to within-speaker variance is this gets half the weight."""


@stored_as("supervector.sounds", formerly="fewvox_plugins.models.supervector:Sounds")
class Sounds(NamedTuple):
    """The broad sounds, and the mean and deviation of whole frames within each."""

    mixture: Mixture
    means: Float[Array, "sounds dim"]
    deviations: Float[Array, "sounds dim"]


@stored_as("supervector.bytes", formerly="fewvox_plugins.models.supervector:Bytes")
class Bytes(NamedTuple):
    """A matrix at one byte a number, with a scale for each row."""

    steps: Int8[Array, "rows columns"]
    scales: Float[Array, " rows"]

    def times(self, vector: Float[Array, " columns"]) -> Float[Array, " rows"]:
        return kernels.matmul(self.steps.astype(vector.dtype), vector) * self.scales


@stored_as("supervector.space", formerly="fewvox_plugins.models.supervector:Space")
class Space(NamedTuple):
    sounds: Sounds
    projection: Bytes
    centre: Float[Array, " directions"]
    cohort: Bytes


@stored_as("supervector.embedding", formerly="fewvox_plugins.models.supervector:Embedding")
class Embedding(NamedTuple):
    direction: Float[Array, " directions"]
    commonness: Float[Array, ""]


class Supervector(BatchModel):
    """Cosine scoring of LDA-projected supervectors, normalised against background speakers."""

    sounds: Annotated[int, setting("Gaussians that share out the frames, K", 1, 128)] = 24
    sound_columns: Annotated[int, setting("Leading columns that they look at", 1, 1024)] = 26
    softness: Annotated[float, setting("Temperature of the posteriors", 1, 100)] = 3.0
    relevance: Annotated[float, setting("Shrinks the sounds seldom heard, r", 1e-3, 100)] = 0.2
    directions: Annotated[int, setting("Dimensions kept by the LDA, at most", 1, 4096)] = 600
    ridge: Annotated[float, setting("Share of mean within-speaker variance added", 1e-3, 100)] = 0.5
    cohort: Annotated[int, setting("Background speakers kept, at most", 1, 10_000)] = 512
    sharpness: Annotated[float, setting("How much the nearest of them count, β", 1, 80)] = 30.0

    block_frames: ClassVar[int] = 4096
    background_settings: ClassVar[tuple[str, ...]] = (
        *("sounds", "sound_columns", "softness", "relevance"),
        *("directions", "ridge", "cohort"),
    )

    def fit_background(
        self, frames: Takes, speakers: Int[Array, " clips"], texts: Array, key: PRNGKeyArray
    ) -> Space:
        clips, starts, lengths = _examples(frames)
        present, owners = np.unique(np.asarray(speakers)[clips], return_inverse=True)
        if len(present) < 2:
            raise InputError("the supervector model needs at least two background speakers")
        values = np.asarray(frames.values)
        sample = values[evenly(int(lengths.sum()), MIXTURE_FRAMES)]
        sounds = jax.jit(self._fit_sounds)(sample)
        vectors = np.concatenate(list(self._describe_all(sounds, values, starts, lengths)))
        means, projection = _discriminate(vectors, owners, lengths, self.ridge, self.directions)
        centre = means.mean(0)
        cohort = unit((means[evenly(len(means), self.cohort)] - centre) @ projection.T)
        return Space(sounds, _as_bytes(projection), projection @ centre, _as_bytes(cohort))

    def enrol(self, background: Space, takes: Takes, key: PRNGKeyArray) -> Embedding:
        return self.prepare(background, takes)

    def embed(self, background: Space, frames: Frames) -> Float[Array, " directions"]:
        vector = self._describe(background.sounds, frames.values, frames.mask)
        return unit(background.projection.times(vector) - background.centre)

    def prepare(self, background: Space, frames: Frames) -> Embedding:
        direction = self.embed(background, frames)
        cohort = background.cohort.steps * background.cohort.scales[:, None]
        return Embedding(direction, commonness(direction, cohort, self.sharpness))

    def score_batch(
        self, background: Space, voices: Embedding, clips: Embedding
    ) -> Float[Array, "clips voices"]:
        cosines = kernels.matmul(clips.direction, voices.direction.T)
        return cosines - (clips.commonness[:, None] + voices.commonness) / 2

    def _shares(self, mixture: Mixture, values: Array) -> Float[Array, "sounds frames"]:
        densities = kernels.log_densities(values[:, : self.sound_columns], mixture) / self.softness
        shares = jnp.exp(jnp.maximum(densities - densities.max(0), -40))
        return shares / shares.sum(0)

    def _describe(self, sounds: Sounds, values: Array, mask: Array) -> Float[Array, " supervector"]:
        shares = self._shares(sounds.mixture, values) * mask
        counts = shares.sum(1, keepdims=True)
        departures = (kernels.matmul(shares, values) - counts * sounds.means) / sounds.deviations
        return (departures / (counts + self.relevance * counts.mean() + 1e-6)).ravel()

    def _fit_sounds(self, values: Float[Array, "frames dim"]) -> Sounds:
        real, centre = jnp.ones(len(values)), values.mean(0)
        mixture = kernels.fit_mixture(values[:, : self.sound_columns], real > 0, self.sounds)
        moments = kernels.gather_moments(
            lambda block: self._shares(mixture, block + centre), values - centre, real
        )
        variances = jnp.maximum(moments.variances, kernels.variance_floor(values, real, 0.01))
        return Sounds(mixture, moments.means + centre, jnp.sqrt(variances))

    def _describe_all(
        self, sounds: Sounds, values: np.ndarray, starts: np.ndarray, lengths: np.ndarray
    ) -> Iterator[np.ndarray]:
        describe = jax.jit(jax.vmap(self._describe, (None, 0, 0)))
        for first in range(0, len(starts), EXAMPLES_AT_ONCE):
            lot = slice(first, first + EXAMPLES_AT_ONCE)
            examples = padded_spans(values, starts[lot], lengths[lot], EXAMPLE_FRAMES)
            yield np.asarray(describe(sounds, examples.values, examples.mask))


def _examples(frames: Takes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each clip in equal pieces: their clip, first frame and length."""
    clips, starts, lengths = clip_spans(frames)
    pieces = -(-lengths // EXAMPLE_FRAMES)
    order = np.arange(pieces.sum()) - np.repeat(pieces.cumsum() - pieces, pieces)
    clips, starts, lengths, pieces = np.repeat([clips, starts, lengths, pieces], pieces, axis=1)
    first, last = order * lengths // pieces, (order + 1) * lengths // pieces
    return clips, starts + first, last - first


def _discriminate(
    vectors: np.ndarray, owners: np.ndarray, lengths: np.ndarray, ridge: float, most: int
) -> tuple[Float[np.ndarray, "speakers dim"], Float[np.ndarray, "directions dim"]]:
    """Each speaker's mean, and the LDA. Examples count by length. It overwrites `vectors`."""
    from scipy import linalg

    means, within = means_and_within(vectors, owners, (lengths / lengths.sum()).astype(np.float32))
    spread = max(within.trace() / len(within), 1e-3 * means.var(0).mean(), 1e-12)
    within[np.diag_indices_from(within)] += ridge * spread
    root = linalg.cholesky(within, lower=True)
    white = linalg.solve_triangular(root, (means - means.mean(0)).T, lower=True)
    white /= np.float32(np.sqrt(len(means)))
    if len(means) > len(within):
        white = linalg.qr(white.T, mode="r")[0][: len(within)].T
    # This Gram matrix has the eigenvalues of the speakers' covariance, and is never larger.
    rank = white.shape[1]
    kept = min(most, len(means) - 1, rank)
    ratios, mixes = linalg.eigh(white.T @ white, subset_by_index=(rank - kept, rank - 1))
    axes = white @ mixes / np.sqrt(np.abs(ratios) + HALF_TRUSTED)
    return means, linalg.solve_triangular(root.T, axes).T.astype(np.float32)


def _as_bytes(matrix: np.ndarray | Array) -> Bytes:
    scales = np.maximum(np.abs(matrix).max(1), 1e-20) / 127
    steps = np.round(matrix / scales[:, None]).astype(np.int8)
    return Bytes(jnp.asarray(steps), jnp.asarray(scales))
