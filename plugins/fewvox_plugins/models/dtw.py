"""Dynamic time warping against every enrolled take.

The takes lie end to end as the states of the HMM trellis. Each test frame advances a template by
none, one or two frames, and Viterbi finds the least total Euclidean distance.
"""

from collections.abc import Sequence
from typing import Annotated, ClassVar, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from fewvox import BatchModel, Frames, InputError, Takes, kernels, setting, stored_as

MOST_FRAMES = 4096


@stored_as("dtw.templates", formerly="fewvox_plugins.models.dtw:Templates")
class Templates(NamedTuple):
    """Every enrolled frame, with how many of its take come before and after; −1 for padding."""

    values: Float[Array, "capacity dim"]
    before: Int[Array, " capacity"]
    after: Int[Array, " capacity"]


class Dtw(BatchModel):
    """The mean distance along the best alignment with the nearest take."""

    skip_cost: Annotated[
        float, setting("Cost of each template frame left out at either end", 0, 1e4)
    ] = 0.5

    block_frames: ClassVar[int] = 256

    def size(self, take_lengths: Sequence[int], speech_seconds: float) -> int:
        if sum(take_lengths) > MOST_FRAMES:
            raise InputError(f"DTW keeps at most {MOST_FRAMES} frames of a phrase")
        return max(sum(take_lengths), 128)

    def enrol(self, background: None, takes: Takes, key: PRNGKeyArray) -> Templates:
        before = jnp.where(takes.mask, takes.position, -1)
        after = jnp.where(takes.mask, takes.length - 1 - takes.position, -1)
        return Templates(*(field[: takes.capacity] for field in (takes.values, before, after)))

    def score_batch(
        self, background: None, voices: Templates, clips: Frames
    ) -> Float[Array, "clips voices"]:
        count, length, dim = clips.values.shape
        real = voices.before >= 0
        squares = kernels.squared_distances(clips.values.reshape(-1, dim), voices.values, real)
        distances = jnp.sqrt(jnp.maximum(squares, 0)).reshape(*real.shape, count, length)
        before, after = voices.before.T[:, None], voices.after.T[:, None]
        moves = jnp.where(jnp.arange(3)[:, None, None, None] <= after, 0.0, kernels.LOG_ZERO)
        start, end = (
            jnp.where(left_out >= 0, -self.skip_cost * left_out, kernels.LOG_ZERO)
            for left_out in (before, after)
        )
        emissions = -jnp.einsum("vsct->tscv", distances)
        total = kernels.viterbi(emissions, moves, clips.mask.T[..., None], start, end)
        return total / jnp.maximum(clips.count, 1)[:, None]

    def parameter_count(self, voice: Templates) -> int:
        return int((voice.before >= 0).sum()) * voice.values.shape[-1]
