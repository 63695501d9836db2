"""Convolutions of `[bands, frames, channels]`, which are padded in frequency and not in time."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

Maps = Float[Array, "bands frames channels"]
Kernel = Float[Array, "bands frames inputs outputs"]

# F(4, 3) of Lavin and Gray (CVPR 2016), which interpolates at 0, ±1, ±2 and ∞.
TILE_BANDS = 4
INPUT_TRANSFORM = np.array(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
KERNEL_TRANSFORM = (
    np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
)
OUTPUT_TRANSFORM = np.array(
    [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]
)


def convolve(
    maps: Maps, kernel: Kernel, strides: tuple[int, int] = (1, 1), padding: int = 0
) -> Maps:
    """A cross-correlation, with `padding` bands of zeros on either side."""
    edges, axes = [(padding, padding), (0, 0)], ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(maps[None], kernel, strides, edges, None, None, axes)[0]


def split_bands(maps: Maps) -> list[Maps]:
    """Every fourth band, from each of the first four."""
    tiles = maps.reshape(-1, TILE_BANDS, *maps.shape[1:])
    return [tiles[:, band] for band in range(TILE_BANDS)]


def join_bands(parts: list[Maps]) -> Maps:
    """The inverse of `split_bands`."""
    return jnp.stack(parts, 1).reshape(-1, *parts[0].shape[1:])


def winograd(maps: Maps, kernel: Kernel) -> list[Maps]:
    """`split_bands(convolve(maps, kernel, padding=1))` in half the multiplications, for a kernel
    of three bands. Only frequency is transformed, so a frame's rounding is the same anywhere."""
    inner = split_bands(maps)
    below = jax.lax.pad(inner[-1], 0.0, [(1, -1, 0), (0, 0, 0), (0, 0, 0)])
    above = jax.lax.pad(inner[0], 0.0, [(-1, 1, 0), (0, 0, 0), (0, 0, 0)])
    inputs = _combine(INPUT_TRANSFORM, [below, *inner, above])
    kernels = jnp.tensordot(np.float32(KERNEL_TRANSFORM), kernel, 1)
    products = [convolve(each, own[None]) for each, own in zip(inputs, kernels, strict=True)]
    return _combine(OUTPUT_TRANSFORM, products)


def _combine(matrix: np.ndarray, parts: list[Array]) -> list[Array]:
    """`matrix @ parts` as sums, which skip its zeros and fuse with their neighbours."""
    rows = [
        [float(weight) * part for weight, part in zip(row, parts, strict=True) if weight]
        for row in matrix
    ]
    return [sum(terms[1:], terms[0]) for terms in rows]
