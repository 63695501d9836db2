"""Linear algebra for many small positive definite matrices.

LAPACK is slow on these, and programs that call it must run one at a time.
"""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from fewvox.kernels.blocks import matmul

LARGEST_SWEPT = 32
"""A larger matrix is halved, so that most of its work is matrix products."""
RESIDUAL_SHARE = 1e-5
MOST_STEPS_PER_UNKNOWN = 4
"""Exact arithmetic would need one."""

Matrices = Float[Array, "batch size size"]
"""Square matrices along a leading axis."""


def solve_positive_definite(
    matrix: Float[Array, "size size"], vector: Float[Array, " size"]
) -> Float[Array, " size"]:
    """The x for which `matrix @ x` is `vector`, by conjugate gradients, until the residual is 1e-5
    of the vector. The nearer the matrix is to diagonal, the fewer steps it takes."""
    scales = jax.lax.rsqrt(matrix.diagonal())
    matrix, vector = matrix * scales * scales[:, None], vector * scales

    def step(now: tuple) -> tuple:
        steps, error, solution, residual, direction = now
        image = _times(matrix, direction)
        stride = error / jnp.sum(direction * image)
        residual -= stride * image
        left = jnp.sum(residual**2)
        onward = residual + left / error * direction
        return steps + 1, left, solution + stride * direction, residual, onward

    error = jnp.sum(vector**2)
    goal, most = RESIDUAL_SHARE**2 * error, MOST_STEPS_PER_UNKNOWN * len(vector)
    start = 0, error, jnp.zeros_like(vector), vector, vector
    end = jax.lax.while_loop(lambda now: (now[0] < most) & (now[1] > goal), step, start)
    return end[2] * scales


def invert_positive_definite(matrices: Matrices) -> Matrices:
    """The inverse of each symmetric positive definite matrix, by Schur complements."""
    if (size := matrices.shape[-1]) <= LARGEST_SWEPT:
        return _swept(matrices)
    top, bottom = slice(size // 2), slice(size // 2, size)
    first, corner = invert_positive_definite(matrices[:, top, top]), matrices[:, top, bottom]
    regression = matmul(first, corner)
    last = invert_positive_definite(matrices[:, bottom, bottom] - matmul(corner.mT, regression))
    cross = -matmul(regression, last)
    return jnp.block([[first - matmul(cross, regression.mT), cross], [cross.mT, last]])


def _times(matrix: Float[Array, "size size"], vector: Float[Array, " size"]) -> Array:
    """A CPU's default product is in full float32 already, and in a loop it is much the faster."""
    on_cpu = partial(jnp.matmul, precision="default")
    return jax.lax.platform_dependent(matrix, vector, cpu=on_cpu, default=matmul)


def _swept(matrices: Matrices) -> Matrices:
    """Gauss-Jordan elimination in place, with the batch last, where it vectorises."""
    size = matrices.shape[-1]

    def sweep(pivot: Array, now: Array) -> Array:
        is_pivot = (jnp.arange(size) == pivot)[:, None]
        row = jnp.where(is_pivot, -1, now[pivot])
        others = jnp.where(is_pivot[:, None] | is_pivot, 0, now)
        return others - row[:, None] * (row / now[pivot, pivot])

    return -jnp.moveaxis(jax.lax.fori_loop(0, size, sweep, jnp.moveaxis(matrices, 0, -1)), -1, 0)
