"""Settings and small helpers that several models share."""

from collections.abc import Callable
from typing import Annotated, Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from fewvox import Frames, Takes, compiled, kernels, setting
from fewvox.kernels import Codebook

Iterations = Annotated[int, setting("Rounds of re-estimation", 0, 1000)]
VarianceFloor = Annotated[float, setting("Least variance, as a share of the data's own", 0, 1)]

FRAMES_PER_CODEWORD = 32
"""More training frames than this barely move a shared codebook."""


def over_frames(function: Callable[..., Array], clips: Frames, *arguments: Any) -> Array:
    """Applies a kernel that takes `[frames, dim]` to a whole batch of clips at once."""
    results = function(clips.values.reshape(-1, clips.values.shape[-1]), *arguments)
    return results.reshape(*clips.mask.shape, *results.shape[1:])


def distortions(
    values: Float[Array, "frames dim"], books: Codebook
) -> Float[Array, "frames *books"]:
    """Each frame's squared distance to the nearest codeword of each codebook."""

    def of_block(block: Array) -> Array:
        distances = kernels.squared_distances(block, books.codewords, books.used)
        return jnp.moveaxis(distances.min(-2), -1, 0)

    return kernels.map_blocks(of_block, values)


def section_codebooks(takes: Takes, sections: int, codewords: int) -> Codebook:
    """A codebook for each equal-length section. One that no frame falls in learns from them all."""
    within = takes.mask & (takes.section(sections) == jnp.arange(sections)[:, None])
    within = jnp.where(within.any(1, keepdims=True), within, takes.mask)
    return jax.vmap(lambda weights: kernels.kmeans(takes.values, weights, codewords, None, 2))(
        within
    )


def shared_codebook(frames: Takes, size: int) -> Codebook:
    """One codebook for everyone, from evenly spaced frames."""
    return compiled(_fit_codebook, size)(frames)


def _fit_codebook(size: int, frames: Takes) -> Codebook:
    return kernels.kmeans(
        *kernels.thin(frames.values, frames.mask, FRAMES_PER_CODEWORD * size), size
    )
