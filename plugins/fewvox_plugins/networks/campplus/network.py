"""CAM++: densely connected time-delay layers with context-aware masks, and statistics pooling."""

from functools import partial
from typing import NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int

from fewvox_plugins.networks.campplus.head import Head
from fewvox_plugins.networks.layout import Layout, sum_by

SEGMENT_FRAMES = 100
"""A layer's context is the mean of the clip plus that of a segment this long, which is 2 s."""
LEAST_VARIANCE = 1e-14
"""The root of zero has no derivative."""

Values = Float[Array, "frames channels"]


class Linear(eqx.Module):
    """A pointwise convolution, with any batch normalisation that follows it folded in."""

    weight: Float[Array, "inputs outputs"]
    bias: Float[Array, " outputs"]

    def __call__(self, values: Values, operands: DTypeLike = jnp.float32) -> Values:
        return _product(values, self.weight, operands) + self.bias


class Preactivated(eqx.Module):
    """Batch normalisation, ReLU, and a pointwise convolution."""

    scale: Float[Array, " inputs"]
    shift: Float[Array, " inputs"]
    linear: Linear

    def __call__(self, values: Values, operands: DTypeLike) -> Values:
        return self.linear(jnp.maximum(values * self.scale + self.shift, 0), operands)


class Segments(NamedTuple):
    """The segments of all the clips in a row, numbered in order."""

    mask: Bool[Array, "frames 1"]
    of_frame: Int[Array, " frames"]
    clip: Int[Array, " segments"]
    frames: Float[Array, "segments 1"]
    clip_frames: Float[Array, "segments 1"]

    @classmethod
    def of(cls, layout: Layout) -> Self:
        counts = -(-layout.counts // SEGMENT_FRAMES)
        # Rounded up, so that rows of each length run the same kernels and round alike.
        most = 1 << (len(counts) + len(layout.clip) // SEGMENT_FRAMES).bit_length()
        segments = Layout.of(jnp.cumsum(counts) - counts, counts, most)
        of_frame = segments.starts[layout.clip] + layout.position // SEGMENT_FRAMES
        whole = jnp.maximum(layout.counts, 1)[segments.clip]
        own = jnp.clip(whole - segments.position * SEGMENT_FRAMES, 1, SEGMENT_FRAMES)
        sizes = (size[:, None].astype(jnp.float32) for size in (own, whole))
        return cls(layout.mask, jnp.minimum(of_frame, most - 1), segments.clip, *sizes)

    def context(self, values: Values) -> Float[Array, "segments channels"]:
        """Each segment's mean plus its clip's. `values` are zero between the clips."""
        sums = sum_by(self.of_frame, values, len(self.clip))
        clip_sums = sum_by(self.clip, sums, len(self.clip))[self.clip]
        return sums / self.frames + clip_sums / self.clip_frames


class MaskedDelay(eqx.Module):
    """A time-delay layer of three taps, times a mask that is computed from the context."""

    taps: Float[Array, "inputs 3*outputs"]
    squeeze: Linear
    excite: Linear
    dilation: int = eqx.field(static=True)

    def __call__(self, values: Values, segments: Segments, operands: DTypeLike) -> Values:
        before, now, after = jnp.split(_product(values, self.taps, operands), 3, axis=1)
        step = self.dilation
        before = jax.lax.pad(before, 0.0, [(step, -step, 0), (0, 0, 0)])
        after = jax.lax.pad(after, 0.0, [(-step, step, 0), (0, 0, 0)])
        gate = self.excite(jnp.maximum(self.squeeze(segments.context(values)), 0))
        return (before + now + after) * jax.nn.sigmoid(gate)[segments.of_frame]


class DenseBlock(eqx.Module):
    """Layers that each see the outputs of all before them, then a transition to fewer channels."""

    bottlenecks: tuple[Preactivated, ...]
    delays: MaskedDelay
    """Those of all the layers, stacked along a leading axis."""
    transition: Preactivated

    def __call__(self, values: Values, segments: Segments, operands: DTypeLike) -> Values:
        """The layers run as a loop, since a program of 52 is slow to compile and to load. Each
        writes its channels in place, where concatenating would copy the rest."""
        bottlenecks = [partial(_on_first_channels, each, operands) for each in self.bottlenecks]
        width, growth = values.shape[1], self.delays.excite.bias.shape[1]

        @jax.checkpoint  # Or else a gradient would keep every branch's inputs for every layer.
        def grow(values: Values, layer: tuple[Array, MaskedDelay]) -> tuple[Values, None]:
            index, delay = layer
            hidden = jnp.maximum(jax.lax.switch(index, bottlenecks, values), 0) * segments.mask
            grown = delay(hidden, segments, operands)
            return jax.lax.dynamic_update_slice(values, grown, (0, width + index * growth)), None

        values = jnp.pad(values, ((0, 0), (0, growth * len(bottlenecks))))
        values, _ = jax.lax.scan(grow, values, (jnp.arange(len(bottlenecks)), self.delays))
        return self.transition(values, operands)


class CamPlusPlus(eqx.Module):
    """Filter banks → an embedding for each clip of a row.

    Its batch normalisations keep the statistics of training. `variance_offset` is added to the
    pooled variances before their root, as WeSpeaker does.
    """

    head: Head
    blocks: tuple[DenseBlock, ...]
    projection: Linear
    variance_offset: float = eqx.field(static=True)

    def __call__(
        self, banks: Float[Array, "frames 80"], layout: Layout, operands: DTypeLike = jnp.float32
    ) -> Float[Array, "clips dim"]:
        """Clips start on even frames, and at least four frames of zeros lie between them.
        The dense blocks round their products' operands to that type, and sum in float32."""
        values, layout = self.head(banks, layout.mask), layout.halved()
        segments = Segments.of(layout)
        for block in self.blocks:
            values = block(values, segments, operands)
        return self.projection(self._statistics(jnp.maximum(values, 0), layout))

    def _statistics(self, values: Values, layout: Layout) -> Float[Array, "clips 2*channels"]:
        """Each clip's mean and unbiased standard deviation."""
        means, counts = layout.means(values), jnp.maximum(layout.counts, 2)[:, None]
        variances = layout.means(jnp.square(values - means[layout.clip])) * counts / (counts - 1)
        deviations = jnp.sqrt(jnp.maximum(variances + self.variance_offset, LEAST_VARIANCE))
        return jnp.concatenate([means, deviations], axis=1)


def _on_first_channels(layer: Preactivated, operands: DTypeLike, values: Values) -> Values:
    return layer(values[:, : len(layer.scale)], operands)


def _product(values: Array, weight: Array, operands: DTypeLike) -> Array:
    return jax.lax.dot(
        values.astype(operands), weight.astype(operands), preferred_element_type=jnp.float32
    )
