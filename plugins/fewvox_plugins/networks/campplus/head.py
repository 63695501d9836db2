"""The front of CAM++: a 2-D residual network, then a time-delay layer at half the frame rate."""

from functools import partial

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.xla_metadata import set_xla_metadata
from jaxtyping import Array, Float, Shaped

from fewvox_plugins.networks.campplus.convolutions import (
    Kernel,
    Maps,
    convolve,
    join_bands,
    split_bands,
    winograd,
)

CPU_TILE_FRAMES = 340
"""A CPU takes a row in overlapping tiles, whose maps stay in its cache. This divides each of the
pipeline's rows, so that all run the same kernels and round alike."""

Mask = Shaped[Array, "frames 1"]
"""True or 1 for the real frames. A layer whose output is shorter uses the middle."""


class Convolution(eqx.Module):
    """A 2-D convolution with its batch normalisation folded in."""

    kernel: Kernel
    bias: Float[Array, " outputs"]
    strides: tuple[int, int] = eqx.field(static=True)
    padding: int = eqx.field(static=True)

    def __call__(self, maps: Maps) -> Maps:
        return convolve(maps, self.kernel, self.strides, self.padding) + self.bias

    def activated(self, maps: Maps, mask: Mask, on_cpu: bool, residual: Maps | None = None) -> Maps:
        """The ReLU of its output plus any residual."""
        if on_cpu and self.strides == (1, 1):
            # Inlined, the activation would be repeated within each of the next input transforms.
            return set_xla_metadata(_by_winograd(self, maps, mask, residual), inlineable="false")
        return _activate(self(maps) if residual is None else self(maps) + residual, mask)


class ResidualBlock(eqx.Module):
    """Two 3 × 3 convolutions and a shortcut. One that halves the bands has a 1 × 1 shortcut."""

    first: Convolution
    second: Convolution
    shortcut: Convolution | None

    def __call__(self, maps: Maps, mask: Mask, on_cpu: bool) -> Maps:
        residual = (self.shortcut(maps) if self.shortcut else maps)[:, 2:-2]
        hidden = self.first.activated(maps, mask, on_cpu)
        return self.second.activated(hidden, mask, on_cpu, residual)


class Head(eqx.Module):
    """Filter banks → a vector for every second frame."""

    stem: Convolution
    blocks: tuple[ResidualBlock, ...]
    last: Convolution
    delay: Convolution
    """The first time-delay layer, as a kernel that spans all the bands."""

    def __call__(self, banks: Float[Array, "frames 80"], mask: Mask) -> Float[Array, "half dim"]:
        """`banks` are zero where the mask is false, and have an even number of frames."""
        edges = (self._reach, self._reach), (0, 0)
        return jax.lax.platform_dependent(
            self,
            jnp.pad(banks, edges),
            jnp.pad(mask, edges),
            cpu=Head._in_tiles,
            default=partial(Head.without_edges, on_cpu=False),
        )

    def without_edges(self, banks: Array, mask: Mask, on_cpu: bool) -> Array:
        """The output for all but the frames at either end, which are only context."""
        maps = _activate(self.stem(banks.T[:, :, None]), mask)
        for block in self.blocks:
            maps = block(maps, mask, on_cpu)
        return jnp.maximum(self.delay(_activate(self.last(maps), mask))[0], 0)

    @property
    def _reach(self) -> int:
        """The frames of context that an output needs on either side."""
        return 2 + 2 * len(self.blocks) + self.delay.kernel.shape[1] // 2

    def _in_tiles(self, banks: Array, mask: Mask) -> Array:
        frames = len(banks) - 2 * self._reach
        tiles = max(frames // CPU_TILE_FRAMES, 1)
        step = -(-frames // (2 * tiles)) * 2
        taken = step * np.arange(tiles)[:, None] + np.arange(step + 2 * self._reach)
        cut = [part.at[taken].get(mode="clip") for part in (banks, mask.astype(banks.dtype))]
        outputs = jax.lax.map(lambda tile: self.without_edges(tile[0], tile[1], on_cpu=True), cut)
        return outputs.reshape(-1, outputs.shape[-1])[: frames // 2]


@jax.jit
def _by_winograd(layer: Convolution, maps: Maps, mask: Mask, residual: Maps | None) -> Maps:
    parts = [part + layer.bias for part in winograd(maps, layer.kernel)]
    if residual is not None:
        parts = list(map(jnp.add, parts, split_bands(residual), strict=True))
    return join_bands([_activate(part, mask) for part in parts])


def _activate(maps: Maps, mask: Mask) -> Maps:
    """ReLU, with zeros between the clips, which stand for the next layer's padding."""
    lost = (len(mask) - maps.shape[1]) // 2
    return jnp.maximum(maps, 0) * mask[lost:-lost]
