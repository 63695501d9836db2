"""Vector quantisation: distances, nearest codewords, and k-means by splitting (LBG)."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from fewvox.core.tags import stored_as
from fewvox.kernels.blocks import LOG_ZERO, map_blocks, matmul
from fewvox.kernels.moments import TINY_COUNT, gather_moments, weighted_mean

FAR = -LOG_ZERO
SPLIT_SPREAD = 0.2
"""How far a split cell's halves start from its mean, in deviations of its widest dimension."""
STEPS_PER_SPLIT = 2
NURSERY = 32
"""A large codebook grows to this size in smaller arrays first."""


@stored_as("fewvox.codebook", formerly="fewvox.kernels.codebooks:Codebook")
class Codebook(NamedTuple):
    """A VQ codebook: each cell's centroid, variances and total frame weight."""

    codewords: Float[Array, "capacity dim"]
    variances: Float[Array, "capacity dim"]
    counts: Float[Array, " capacity"]

    @property
    def used(self) -> Bool[Array, " capacity"]:
        """Which slots hold a codeword."""
        return self.counts > TINY_COUNT


def squared_distances(
    values: Float[Array, "frames dim"],
    codewords: Float[Array, "*cells dim"],
    used: Bool[Array, "*cells"] | None = None,
) -> Float[Array, "*cells frames"]:
    """Squared Euclidean distances from every codeword to every frame; 1e30 where not `used`."""
    flat = codewords.reshape(-1, codewords.shape[-1])
    present = jnp.ones(len(flat), bool) if used is None else used.reshape(-1)
    centre = weighted_mean(flat, present.astype(flat.dtype))
    distances = _centred_distances(values - centre, flat - centre, present)
    return distances.reshape(*codewords.shape[:-1], len(values))


def _centred_distances(values: Array, codewords: Array, used: Array) -> Array:
    own = jnp.where(used, jnp.sum(codewords**2, -1), FAR)
    return matmul(-2 * codewords, values.T) + own[:, None] + jnp.sum(values**2, -1)


def first_least(distances: Float[Array, "cells *rest"]) -> Int[Array, "*rest"]:
    """`argmin` over the first axis, but faster on a CPU. A tie goes to the lowest index."""
    cells = jax.lax.broadcasted_iota(distances.dtype, distances.shape, 0)
    return jnp.where(distances == distances.min(0), cells, len(distances) - 1).min(0).astype(int)


def least_few(
    distances: Float[Array, "cells frames"], count: int
) -> tuple[Int[Array, "frames count"], Float[Array, "frames count"]]:
    """The indices and values of each frame's `count` smallest distances, in increasing order."""

    def take_least(left: Array, _: None) -> tuple[Array, tuple[Array, Array]]:
        least = first_least(left)
        return jnp.where(jnp.arange(len(left))[:, None] == least, FAR, left), (least, left.min(0))

    cells, values = jax.lax.scan(take_least, distances, length=count)[1]
    return cells.T, values.T


def nearest_codeword(
    values: Float[Array, "frames dim"],
    codewords: Float[Array, "cells *books dim"],
    used: Bool[Array, "cells *books"] | None = None,
) -> Int[Array, "frames *books"]:
    """The index of each frame's nearest codeword, in one codebook or in several at once."""
    return map_blocks(
        lambda block: jnp.moveaxis(first_least(squared_distances(block, codewords, used)), -1, 0),
        values,
    )


def nearest_codewords(
    values: Float[Array, "frames dim"], codebook: Codebook, count: int
) -> tuple[Int[Array, "frames count"], Float[Array, "frames count"]]:
    """The indices of each frame's `count` nearest codewords, and their squared distances,
    sorted."""

    def search(block: Array) -> tuple[Array, Array]:
        cells, least = least_few(squared_distances(block, codebook.codewords, codebook.used), count)
        return cells, jnp.maximum(least, 0)

    return map_blocks(search, values)


def kmeans(
    values: Float[Array, "frames dim"],
    weights: Float[Array, " frames"] | Bool[Array, " frames"],
    capacity: int,
    size: ArrayLike | None = None,
    iterations: int = 5,
) -> Codebook:
    """Trains `size` codewords (by default `capacity`) by LBG splitting, deterministically.

    Starting from the mean, the cells with the most distortion are split until `size` slots are
    filled; a cell that empties is refilled in the same way. `iterations` more steps of Lloyd's
    algorithm follow. `size` may be traced. With too few distinct frames, some slots stay unused.
    """
    weights = weights.astype(values.dtype)
    # Unlike the weighted mean, the first frame is shared when one input has many sets of weights.
    centre = values[0]
    values, size = values - centre, capacity if size is None else size
    doublings = jnp.ceil(jnp.log2(size)).astype(int)
    steps = STEPS_PER_SPLIT * doublings + 1 + iterations

    def lloyd(step: Array, book: Codebook) -> Codebook:
        places = jnp.arange(len(book.counts))
        may_split = (step % STEPS_PER_SPLIT == 1) | (step > STEPS_PER_SPLIT * doublings)
        codewords, used = _split_worst(book, (places < size) & may_split)
        moments = gather_moments(
            lambda block: (
                places[:, None] == first_least(_centred_distances(block, codewords, used))
            ),
            values,
            weights,
        )
        return Codebook(moments.means, moments.variances, moments.counts)

    zeros = jnp.zeros((1, values.shape[-1]), values.dtype)
    book, done = Codebook(zeros, zeros, jnp.ones(1, values.dtype)), jnp.asarray(0)
    if capacity > 2 * NURSERY:  # Its first doublings need not pay for all its empty places.
        done = jnp.minimum(steps, STEPS_PER_SPLIT * int(math.log2(NURSERY)) + 1)
        book = jax.lax.fori_loop(0, done, lloyd, _widened(book, NURSERY))
    book = jax.lax.fori_loop(done, steps, lloyd, _widened(book, capacity))
    return book._replace(codewords=book.codewords + centre)


def _widened(book: Codebook, capacity: int) -> Codebook:
    spare = (0, capacity - len(book.counts))
    return jax.tree.map(lambda field: jnp.pad(field, [spare, (0, 0)][: field.ndim]), book)


def _split_worst(book: Codebook, wanted: Bool[Array, " capacity"]) -> tuple[Array, Array]:
    """Pairs the n-th vacant place with the cell of the n-th greatest distortion."""
    distortion = book.counts * book.variances.sum(-1)
    places = jnp.arange(len(distortion))
    earlier = places[None, :] < places[:, None]
    tied = (distortion[None, :] == distortion[:, None]) & earlier
    rank = jnp.sum((distortion[None, :] > distortion[:, None]) | tied, axis=1)
    vacant = wanted & ~book.used
    turn = jnp.sum(vacant[None, :] & earlier, axis=1)
    parent = vacant[:, None] & (turn[:, None] == rank[None, :]) & (distortion > 0)[None, :]
    widest = book.variances == book.variances.max(-1, keepdims=True)
    offsets = SPLIT_SPREAD * jnp.sqrt(book.variances) * widest
    children = matmul(parent.astype(offsets.dtype), book.codewords + offsets)
    born, split = parent.any(1), parent.any(0)
    codewords = jnp.where(born[:, None], children, book.codewords - split[:, None] * offsets)
    return codewords, book.used | born
