"""Feature vectors as plugins see them: padded, with a mask."""

from typing import Self

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from fewvox.core.tags import stored_as


@stored_as("fewvox.frames", formerly="fewvox.interfaces.frames:Frames")
class Frames(eqx.Module):
    """The feature vectors of one clip, padded to a fixed length, or of a batch of clips along
    leading axes.

    A model or a transform receives the real frames first, then zeros where `mask` is false.
    """

    values: Float[Array, "*batch frames dim"]
    mask: Bool[Array, "*batch frames"]
    """True for the real frames."""

    @property
    def count(self) -> Int[Array, "*batch"]:
        """How many frames are real."""
        return self.mask.sum(-1)

    def average(self, each: Float[Array, "..."]) -> Float[Array, "..."]:
        """The mean, over the real frames, of anything that has one entry for each frame."""
        axis = self.mask.ndim - 1
        mask = jnp.expand_dims(self.mask, range(self.mask.ndim, each.ndim))
        return jnp.where(mask, each, 0).sum(axis) / jnp.maximum(mask.sum(axis), 1)

    def mean(self) -> Float[Array, "*batch dim"]:
        """The mean of the real frames."""
        return self.average(self.values)

    def variance(self) -> Float[Array, "*batch dim"]:
        """The variance of each dimension over the real frames."""
        return self.average(jnp.square(self.values - self.mean()[..., None, :]))

    def with_values(self, values: Float[Array, "*batch frames other"]) -> Self:
        """A copy with other values and the same mask."""
        return eqx.tree_at(lambda frames: frames.values, self, values)


@stored_as("fewvox.takes", formerly="fewvox.interfaces.frames:Takes")
class Takes(Frames):
    """The frames of several clips, concatenated: all that a voice or a background is trained on."""

    take: Int[Array, " frames"]
    """Which clip each frame is from."""
    position: Int[Array, " frames"]
    """Each frame's index within its clip."""
    length: Int[Array, " frames"]
    """How many frames that clip has. A padding frame is a clip of one."""
    size: Int[Array, ""]
    """What `Model.size` returned for this voice."""
    capacity: int = eqx.field(static=True, default=0)
    """`size` rounded up to a power of two. Unlike `size` it is static, so it can set a shape."""

    def section(self, sections: int) -> Int[Array, " frames"]:
        """Each frame's section when every clip is cut into that many equal parts."""
        return self.position * sections // self.length
