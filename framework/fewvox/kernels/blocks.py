"""Working through long sequences of frames in blocks that stay in cache."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float

BLOCK_FRAMES = 512

LOG_ZERO = -1e30
"""Stands for log 0. It is finite, so that differences of it are never NaN."""


def matmul(left: ArrayLike, right: ArrayLike) -> Array:
    """A matrix product in full float32 on every device."""
    return jnp.matmul(left, right, precision="highest")


def safe_log(values: Array) -> Array:
    """The logarithm, with `LOG_ZERO` for zero."""
    return jnp.maximum(jnp.log(values), LOG_ZERO)


def map_blocks(function: Callable[[Array], Any], values: Float[Array, "frames dim"]) -> Any:
    """`function` of a few hundred frames at a time; it gives a result for each frame."""
    frames = len(values)
    if frames <= BLOCK_FRAMES:
        return function(values)
    results = jax.lax.map(function, _in_blocks(values))
    return jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:])[:frames], results)


def fold_blocks(
    function: Callable[[Array, Array], Any],
    values: Float[Array, "frames dim"],
    weights: Float[Array, " frames"],
) -> Any:
    """The sum of `function(values, weights)` over blocks, up to the last frame with any weight."""
    if len(values) <= BLOCK_FRAMES:
        return function(values, weights)
    values, weights, function = _in_blocks(values), _in_blocks(weights), jax.jit(function)
    used = jnp.max(jnp.where((weights != 0).any(1), jnp.arange(len(weights)) + 1, 0))
    shapes = jax.eval_shape(function, values[0], weights[0])

    def add(block: Array, total: Any) -> Any:
        part = (jax.lax.dynamic_index_in_dim(x, block, keepdims=False) for x in (values, weights))
        return jax.tree.map(jnp.add, total, function(*part))

    return jax.lax.fori_loop(0, used, add, jax.tree.map(jnp.zeros_like, shapes))


def thin(
    values: Float[Array, "frames dim"], mask: Bool[Array, " frames"], most: int
) -> tuple[Float[Array, "fewer dim"], Bool[Array, " fewer"]]:
    """At most that many frames, evenly spaced over the real ones, which come first."""
    if len(values) <= most:
        return values, mask
    chosen = (jnp.arange(most) * jnp.maximum(mask.sum() / most, 1)).astype(int)
    return values[chosen], mask[chosen]


def _in_blocks(array: Array) -> Array:
    padding = [(0, -len(array) % BLOCK_FRAMES)] + [(0, 0)] * (array.ndim - 1)
    return jnp.pad(array, padding).reshape(-1, BLOCK_FRAMES, *array.shape[1:])
