"""Frame matching: vector quantisation in which every enrolment frame is a codeword.

Frames become unit vectors, in a space where two takes by one speaker differ equally in every
direction. With h how common a frame is, and w its weight:

    mᵢⱼ   = xᵢ·yⱼ − (hᵢ + hⱼ) / 2
    score = (Σᵢ wᵢ maxⱼ mᵢⱼ + Σⱼ wⱼ maxᵢ mᵢⱼ) / 2
"""

from collections.abc import Sequence
from typing import Annotated, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from fewvox import BatchModel, Frames, Takes, kernels, setting, stored_as
from fewvox.kernels import unit
from fewvox_plugins.models.directions import clip_spans, commonness, evenly, padded_spans

FEWEST_PLACES = 128
"""Smaller voices are padded to this, so that most share one compiled program."""
MOST_PAIRS, PAIR_FRAMES = 4096, 64
RIDGE = 0.01
UNMATCHABLE = 100.0


@stored_as("frame-match.metric", formerly="fewvox_plugins.models.frame_match:Metric")
class Metric(NamedTuple):
    centre: Float[Array, " dim"]
    projection: Float[Array, "dim directions"]
    cohort: Float[Array, "others directions"]


@stored_as("frame-match.sketch", formerly="fewvox_plugins.models.frame_match:Sketch")
class Sketch(NamedTuple):
    """The frames that stand for a clip or a voice. Empty places have no weight, and never match."""

    directions: Float[Array, "frames directions"]
    penalties: Float[Array, " frames"]
    weights: Float[Array, " frames"]


class FrameMatch(BatchModel):
    """Matches each frame with the closest on the other side, under a learnt cosine."""

    clarity: Annotated[bool, setting("The last column weighs each frame, as in timbre")] = False
    directions: Annotated[int, setting("Dimensions kept, at most", 1, 1024)] = 126
    cohort: Annotated[int, setting("Background frames kept, at most", 1, 10_000)] = 512
    sharpness: Annotated[float, setting("How much the nearest of them count, β", 1, 80)] = 30.0
    voice_frames: Annotated[int, setting("Frames kept of a voice, at most", 1, 4096)] = 512
    clip_frames: Annotated[int, setting("Frames kept of a test clip, at most", 1, 4096)] = 64

    background_settings: ClassVar[tuple[str, ...]] = ("clarity", "directions", "cohort")

    def fit_background(
        self,
        frames: Takes,
        speakers: Int[Array, " clips"],
        texts: Int[Array, " clips"],
        key: PRNGKeyArray,
    ) -> Metric:
        clips, starts, lengths = clip_spans(frames)
        labels = np.asarray(speakers)[clips], np.asarray(texts)[clips]
        pairs = _pair_up(*labels, np.random.default_rng(np.asarray(jax.random.key_data(key))))
        first, second = (
            padded_spans(np.asarray(frames.values), starts[i], lengths[i], PAIR_FRAMES)
            for i in pairs
        )
        return jax.jit(self._fit_metric)(first, second)

    def size(self, take_lengths: Sequence[int], speech_seconds: float) -> int:
        return min(max(sum(take_lengths), FEWEST_PLACES), self.voice_frames)

    def enrol(self, background: Metric, takes: Takes, key: PRNGKeyArray) -> Sketch:
        return self._sketch(background, takes, min(takes.capacity, self.voice_frames))

    def prepare(self, background: Metric, frames: Frames) -> Sketch:
        return self._sketch(background, frames, self.clip_frames)

    def parameter_count(self, voice: Sketch) -> int:
        return int(np.count_nonzero(voice.weights)) * (voice.directions.shape[1] + 2)

    def score_batch(
        self, background: Metric, voices: Sketch, clips: Sketch
    ) -> Float[Array, "clips voices"]:
        # Two more columns let one product subtract both sides' penalties.
        rows = _extended(clips.directions, clips.penalties, -jnp.ones_like(clips.weights))
        columns = _extended(voices.directions, -jnp.ones_like(voices.weights), voices.penalties)
        matches = kernels.matmul(rows, columns.T)
        matches = matches.reshape(*clips.weights.shape, *voices.weights.shape)
        heard = jnp.sum(matches.max(3) * clips.weights[..., None], axis=1)
        covered = jnp.sum(matches.max(1) * voices.weights, axis=2)
        return (heard + covered) / 2

    def _split(self, frames: Frames) -> tuple[Array, Array]:
        """The columns to compare, and each frame's weight."""
        values, weights = frames.values, frames.mask.astype(frames.values.dtype)
        if self.clarity:
            values, weights = values[..., :-1], weights * jnp.clip(values[..., -1], 1e-6, 1)
        return values, weights

    def _sketch(self, metric: Metric, frames: Frames, places: int) -> Sketch:
        values, weights = self._split(Frames(*kernels.thin(frames.values, frames.mask, places)))
        spare = places - len(values)
        values, weights = jnp.pad(values, ((0, spare), (0, 0))), jnp.pad(weights, (0, spare))
        directions = unit(kernels.matmul(values - metric.centre, metric.projection))
        penalties = commonness(directions, metric.cohort, self.sharpness) / 2
        return Sketch(
            jnp.where(weights[:, None] > 0, directions, 0),
            jnp.where(weights > 0, penalties, UNMATCHABLE),
            weights / jnp.maximum(weights.sum(), 1e-20),
        )

    def _fit_metric(self, first: Frames, second: Frames) -> Metric:
        """Matches the frames of each pair of clips, and whitens their differences."""
        (ours, weights), (theirs, _) = self._split(first), self._split(second)
        weights /= weights.sum()
        centre = jnp.einsum("pf,pfd->d", weights, ours)
        ours, theirs = ours - centre, theirs - centre

        def scatter(values: Array) -> Array:
            return jnp.einsum("pfd,pfe->de", values * weights[..., None], values)

        total = scatter(ours)
        ridge = jnp.diag(RIDGE * total.diagonal() + 1e-8)
        rough = _whitening(total + ridge)
        cosines = unit(ours @ rough) @ unit(theirs @ rough).mT
        nearest = jnp.where(second.mask[:, None], cosines, -2).argmax(2)
        differences = ours - jnp.take_along_axis(theirs, nearest[..., None], axis=1)
        white = _whitening(scatter(differences) / 2 + ridge)
        projection = white @ jnp.linalg.eigh(white.T @ total @ white)[1][:, -self.directions :]

        others = min(self.cohort, weights.size)
        chosen = jnp.searchsorted(weights.cumsum(), (jnp.arange(others) + 0.5) / others)
        return Metric(centre, projection, unit(ours.reshape(weights.size, -1)[chosen] @ projection))


def _pair_up(speakers: np.ndarray, texts: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Two rows of clips. Each column shares a speaker and a text, if any two clips do."""
    order = np.lexsort((random.random(len(speakers)), texts, speakers))
    pairs = np.stack([order[:-1], order[1:]])
    alike = (speakers[pairs[0]] == speakers[pairs[1]]) & (texts[pairs[0]] == texts[pairs[1]])
    if not alike.any():
        return np.stack([order, np.roll(order, 1)])[:, evenly(len(order), MOST_PAIRS)]
    return pairs[:, alike][:, evenly(alike.sum(), MOST_PAIRS)]


def _whitening(covariance: Float[Array, "dim dim"]) -> Float[Array, "dim dim"]:
    root = jnp.linalg.cholesky(covariance)
    return jax.scipy.linalg.solve_triangular(root, jnp.eye(len(root)), lower=True).T


def _extended(directions: Array, *columns: Array) -> Float[Array, "frames more"]:
    joined = jnp.concatenate([directions, jnp.stack(columns, -1)], -1)
    return joined.reshape(-1, joined.shape[-1])
