"""Working through long sequences of frames in blocks that stay in cache."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_batching import custom_vmap
from jaxtyping import Array, ArrayLike, Bool, Float

BLOCK_FRAMES: ContextVar[int] = ContextVar("fewvox_block_frames", default=512)
"""The frames in a block. The pipeline raises it while it traces for an accelerator."""

LOG_ZERO = -1e30
"""Stands for log 0. It is finite, so that differences of it are never NaN."""


def matmul(left: ArrayLike, right: ArrayLike) -> Array:
    """A matrix product in full float32 on every device."""
    return jnp.matmul(left, right, precision="highest")


def safe_log(values: Array) -> Array:
    """The logarithm, with `LOG_ZERO` for zero."""
    return jnp.maximum(jnp.log(values), LOG_ZERO)


def map_blocks(function: Callable[[Array], Any], values: Float[Array, "frames dim"]) -> Any:
    """Applies `function`, which returns one result for each frame, to a block at a time. Blocks
    fit the cache of a CPU, and are far larger on an accelerator."""
    frames = len(values)
    if frames <= BLOCK_FRAMES.get():
        return function(values)
    results = jax.lax.map(function, _in_blocks(values))
    return jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:])[:frames], results)


def fold_blocks(
    function: Callable[[Array, Array], Any],
    values: Float[Array, "frames dim"],
    weights: Float[Array, " frames"],
) -> Any:
    """The sum of `function(values, weights)` over blocks of frames, as for sufficient statistics.
    The blocks after the last frame with any weight are skipped. It can be differentiated."""
    if len(values) <= BLOCK_FRAMES.get():
        return function(values, weights)
    values, weights, function = _in_blocks(values), _in_blocks(weights), jax.jit(function)
    blocks = jnp.arange(len(weights))
    used = _batch_maximum(jnp.max(jnp.where((weights != 0).any(1), blocks + 1, 0)))

    def add(total: Any, *block: Array) -> Any:
        return jax.tree.map(jnp.add, total, function(*block))

    def step(total: Any, block: tuple[Array, ...]) -> tuple[Any, None]:
        return jax.lax.cond(block[0] < used, add, lambda total, *_: total, total, *block[1:]), None

    zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(function, values[0], weights[0]))
    return jax.lax.scan(step, zeros, (blocks, values, weights))[0]


@custom_vmap
def _batch_maximum(count: Array) -> Array:
    """One number for a whole `vmap`, since a `cond` on a batched one would run both branches."""
    return count


_batch_maximum.def_vmap(lambda _, __, counts: (_batch_maximum(counts.max()), False))


def row_by_row(function: Callable[..., Any]) -> Callable[..., Any]:
    """Makes a CPU take one row at a time when `function` is under `vmap`, to stay in its cache and
    end each row's loops early. An accelerator takes all at once. It has no gradient."""
    batchable = custom_vmap(function)

    @batchable.def_vmap
    def _(size: int, batched: list[Any], *arguments: Any) -> tuple[Any, Any]:
        def of_row(row: Array) -> Any:
            def pick(has_rows: bool, array: Array) -> Array:
                return jax.lax.dynamic_index_in_dim(array, row, 0, False) if has_rows else array

            return function(*jax.tree.map(pick, tuple(batched), arguments))

        axes = jax.tree.map(lambda has_rows: 0 if has_rows else None, tuple(batched))
        results = jax.lax.platform_dependent(
            cpu=lambda: jax.lax.map(of_row, jnp.arange(size)),
            default=lambda: jax.vmap(function, axes)(*arguments),
        )
        return results, jax.tree.map(lambda _: True, results)

    return batchable


def thin(
    values: Float[Array, "frames dim"], mask: Bool[Array, " frames"], most: int
) -> tuple[Float[Array, "fewer dim"], Bool[Array, " fewer"]]:
    """Subsamples to at most `most` frames, evenly spaced over the real ones, which come first.
    Returns the values and their mask."""
    if len(values) <= most:
        return values, mask
    chosen = (jnp.arange(most) * jnp.maximum(mask.sum() / most, 1)).astype(int)
    return values[chosen], mask[chosen]


def _in_blocks(array: Array) -> Array:
    block = BLOCK_FRAMES.get()
    padding = [(0, -len(array) % block)] + [(0, 0)] * (array.ndim - 1)
    return jnp.pad(array, padding).reshape(-1, block, *array.shape[1:])
