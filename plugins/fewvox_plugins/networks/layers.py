"""Layers for networks that train from scratch. They take one clip, time first and channels last,
and keep its padding at zero, so that an embedding does not depend on the padding."""

import itertools
import math

import equinox as eqx
import jax
import jax.numpy as jnp
from equinox.nn import State
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from fewvox import Frames

MOMENTUM = 0.95
LEAST_VARIANCE = 1e-5

Values = Float[Array, "frames *bands channels"]
Mask = Bool[Array, " frames"]


class Convolution(eqx.Module):
    """Over time, and over bands if `taps` has two sizes. With no taps it is a dense layer.

    It is one matrix product, with the shifts on its narrower side. XLA's own convolution finds its
    gradient at half the speed on a CPU.
    """

    kernel: Float[Array, "taps*inputs outputs"]
    bias: Float[Array, " outputs"]
    taps: tuple[int, ...] = eqx.field(static=True)
    dilation: int = eqx.field(static=True)

    def __init__(
        self,
        inputs: int,
        outputs: int,
        key: PRNGKeyArray,
        taps: tuple[int, ...] = (),
        dilation: int = 1,
    ) -> None:
        fan_in = inputs * math.prod(taps)
        self.kernel = jax.random.normal(key, (fan_in, outputs)) / math.sqrt(fan_in)
        self.bias, self.taps, self.dilation = jnp.zeros(outputs), taps, dilation

    def __call__(self, values: Values) -> Values:
        reaches = (
            [self.dilation * (n - (size - 1) // 2) for n in range(size)] for size in self.taps
        )
        offsets, inputs = list(itertools.product(*reaches)), values.shape[-1]
        product = _product_by_clip if values.ndim > 2 else jnp.matmul
        if inputs < len(self.bias):
            patches = jnp.concatenate([_shifted(values, offset) for offset in offsets], -1)
            return product(patches, self.kernel) + self.bias
        kernels = jnp.split(self.kernel, len(offsets))
        parts = jnp.split(product(values, jnp.concatenate(kernels, 1)), len(offsets), -1)
        return sum(map(_shifted, parts, offsets, strict=True), self.bias)


class BatchNorm(eqx.Module):
    """Batch normalisation of the last axis. Equinox's takes the first, and two passes over it."""

    scale: Float[Array, " channels"]
    shift: Float[Array, " channels"]
    running: eqx.nn.StateIndex
    inference: bool

    def __init__(self, channels: int) -> None:
        self.scale, self.shift, self.inference = jnp.ones(channels), jnp.zeros(channels), False
        self.running = eqx.nn.StateIndex((jnp.zeros(channels), jnp.ones(channels), jnp.int32(0)))

    def __call__(self, values: Values, state: State) -> tuple[Values, State]:
        mean, variance, steps = running = state.get(self.running)
        if not self.inference:
            rows = values.reshape(-1, len(self.scale))
            mean, square = jax.lax.pmean((rows.mean(0), jnp.square(rows).mean(0)), "batch")
            variance = jnp.maximum(square - mean**2, 0)
            share = jnp.maximum(1 / (steps + 1), 1 - MOMENTUM)
            moved = (old + share * (new - old) for old, new in zip(running, (mean, variance)))  # noqa: B905
            state = state.set(self.running, (*moved, steps + 1))
        gain = self.scale * jax.lax.rsqrt(variance + LEAST_VARIANCE)
        return values * gain + (self.shift - mean * gain), state


class Layer(eqx.Module):
    """A convolution, a ReLU and batch normalisation, in Kaldi's order."""

    convolution: Convolution
    norm: BatchNorm

    def __init__(self, convolution: Convolution) -> None:
        self.convolution, self.norm = convolution, BatchNorm(len(convolution.bias))

    def __call__(self, values: Values, mask: Mask, state: State) -> tuple[Values, State]:
        """`mask` is that of the output."""
        values, state = self.norm(jax.nn.relu(self.convolution(values)), state)
        return jnp.where(jnp.expand_dims(mask, range(1, values.ndim)), values, 0), state


class Excitation(eqx.Module):
    """Squeeze and excitation: each channel is scaled by a gate that sees the whole clip."""

    squeeze: Convolution
    excite: Convolution

    def __init__(self, channels: int, bottleneck: int, key: PRNGKeyArray) -> None:
        first, second = jax.random.split(key)
        self.squeeze = Convolution(channels, bottleneck, first)
        self.excite = Convolution(bottleneck, channels, second)

    def __call__(self, values: Values, mask: Mask) -> Values:
        hidden = jax.nn.relu(self.squeeze(Frames(values, mask).mean()))
        return values * jax.nn.sigmoid(self.excite(hidden))


class AttentivePooling(eqx.Module):
    """Each channel's mean and deviation under its own attention, which sees the whole clip's."""

    local: Convolution
    context: Convolution
    scores: Convolution

    def __init__(self, channels: int, bottleneck: int, key: PRNGKeyArray) -> None:
        keys = jax.random.split(key, 3)
        self.local = Convolution(channels, bottleneck, keys[0])
        self.context = Convolution(2 * channels, bottleneck, keys[1])
        self.scores = Convolution(bottleneck, channels, keys[2])

    def __call__(self, values: Values, mask: Mask) -> Float[Array, " 2*channels"]:
        hidden = jnp.tanh(self.local(values) + self.context(statistics(values, mask)))
        weights = jax.nn.softmax(self.scores(hidden), axis=0, where=mask[:, None])
        return _moments(values, weights)


class Projection(eqx.Module):
    """Pooled statistics → the embedding: a dense layer between two batch normalisations."""

    before: BatchNorm
    dense: Convolution
    after: BatchNorm

    def __init__(self, inputs: int, outputs: int, key: PRNGKeyArray) -> None:
        self.before, self.after = BatchNorm(inputs), BatchNorm(outputs)
        self.dense = Convolution(inputs, outputs, key)

    def __call__(self, pooled: Array, state: State) -> tuple[Array, State]:
        pooled, state = self.before(pooled, state)
        return self.after(self.dense(pooled), state)


def statistics(values: Values, mask: Mask) -> Float[Array, " 2*channels"]:
    """The mean and the deviation of the real frames."""
    return _moments(values, (mask / jnp.maximum(mask.sum(), 1))[:, None])


@jax.custom_vjp
def _product_by_clip(values: Values, kernel: Array) -> Values:
    """A product whose gradient is found for each clip, and then summed. For a small kernel and many
    places that stays in a CPU's cache, where one product over the batch would not."""
    return values @ kernel


def _product_gradients(inputs: tuple[Values, Array], slopes: Values) -> tuple[Values, Array]:
    values, kernel = inputs
    rows, flat = (each.reshape(-1, each.shape[-1]) for each in (values, slopes))
    # Without the barrier, XLA would merge the sum over the batch back into the product.
    return slopes @ kernel.T, jax.lax.optimization_barrier(rows.T @ flat)


_product_by_clip.defvjp(lambda *inputs: (jnp.matmul(*inputs), inputs), _product_gradients)


def _shifted(values: Values, offset: tuple[int, ...]) -> Values:
    """What lies that far ahead along each leading axis, or zero past the edge."""
    steps = [*offset, *[0] * (values.ndim - len(offset))]
    return jax.lax.pad(values, 0.0, [(-step, step, 0) for step in steps])


def _moments(values: Values, weights: Array) -> Array:
    mean = jnp.sum(weights * values, 0)
    variance = jnp.sum(weights * jnp.square(values - mean), 0)
    return jnp.concatenate([mean, jnp.sqrt(variance + LEAST_VARIANCE)])
