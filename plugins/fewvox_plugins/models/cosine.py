"""Cosine scoring, for embeddings: a voice and a clip are each the direction of their mean."""

from typing import ClassVar

from jaxtyping import Array, Float, PRNGKeyArray

from fewvox import BatchModel, Frames, Takes, kernels


class Cosine(BatchModel):
    """The cosine between a clip's mean embedding and a voice's."""

    block_frames: ClassVar[int] = 8192

    def enrol(self, background: None, takes: Takes, key: PRNGKeyArray) -> Float[Array, " dim"]:
        return _direction(takes)

    def embed(self, background: None, frames: Frames) -> Float[Array, " dim"]:
        return _direction(frames)

    def score_batch(
        self, background: None, voices: Float[Array, "voices dim"], clips: Frames
    ) -> Float[Array, "clips voices"]:
        return kernels.matmul(_direction(clips), voices.T)


def _direction(frames: Frames) -> Float[Array, "*batch dim"]:
    return kernels.unit(frames.mean())
