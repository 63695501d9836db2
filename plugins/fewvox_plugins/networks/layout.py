"""Which clip each frame belongs to, in a row that holds several clips end to end."""

from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int


class Layout(eqx.Module):
    """The clips of a row, in order. A clip with no frames is an unused place, and comes last."""

    starts: Int[Array, " clips"]
    counts: Int[Array, " clips"]
    clip: Int[Array, " frames"]
    """Each frame's clip. The padding after a clip belongs to it."""
    position: Int[Array, " frames"]
    """Each frame's index within its clip."""

    @classmethod
    def of(cls, starts: Int[Array, " clips"], counts: Int[Array, " clips"], frames: int) -> Self:
        """For a row of that many frames, whose first clip starts at 0."""
        clip = ((starts <= jnp.arange(frames)[:, None]) & (counts > 0))[:, 1:].sum(1)
        return cls(starts, counts, clip, jnp.arange(frames) - starts[clip])

    @property
    def mask(self) -> Bool[Array, "frames 1"]:
        """True for the real frames."""
        return (self.position < self.counts[self.clip])[:, None]

    def halved(self) -> Self:
        """The layout after a stride of 2. Every clip must start on an even frame."""
        return self.of(self.starts // 2, (self.counts + 1) // 2, len(self.clip) // 2)

    def means(self, values: Float[Array, "frames dim"]) -> Float[Array, "clips dim"]:
        """Each clip's mean over its real frames."""
        sums = sum_by(self.clip, jnp.where(self.mask, values, 0), len(self.counts))
        return sums / jnp.maximum(self.counts, 1)[:, None]


@jax.jit(static_argnums=2)
def sum_by(
    group: Int[Array, " rows"], values: Float[Array, "rows dim"], groups: int
) -> Float[Array, "groups dim"]:
    """The sum of the rows in each group."""
    return jax.lax.platform_dependent(
        cpu=lambda: jax.ops.segment_sum(values, group, groups, mode="promise_in_bounds"),
        # An accelerator scatters in no fixed order, so its sums would differ from run to run.
        default=lambda: jnp.matmul(jax.nn.one_hot(group, groups).T, values, precision="highest"),
    )
