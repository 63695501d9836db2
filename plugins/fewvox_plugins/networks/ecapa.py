"""ECAPA-TDNN, of Desplanques, Thienpondt and Demuynck (Interspeech 2020)."""

from typing import Annotated

import equinox as eqx
import jax
import jax.numpy as jnp
from equinox.nn import State
from jaxtyping import Array, PRNGKeyArray

from fewvox import Frames, Network, setting
from fewvox_plugins.networks.layers import (
    AttentivePooling,
    Convolution,
    Excitation,
    Layer,
    Mask,
    Projection,
    Values,
)

DILATIONS = 2, 3, 4
SCALE, BOTTLENECK = 8, 128


class Ecapa(Network):
    """Three SE-Res2Blocks, whose outputs are joined and pooled with attention."""

    channels: Annotated[int, setting("Width of the blocks, a multiple of 8", 8, 4096)] = 512
    pooled: Annotated[int, setting("Width of their aggregation", 8, 8192)] = 1536
    dimensions: Annotated[int, setting("Of the embedding", 8, 2048)] = 192

    def __check_init__(self) -> None:
        if self.channels % SCALE:
            raise ValueError(f"channels must be a multiple of {SCALE}")

    def build(self, key: PRNGKeyArray) -> eqx.Module:
        keys, width = iter(jax.random.split(key, 4 + len(DILATIONS))), self.channels
        return EcapaTdnn(
            Layer(Convolution(self.filters, width, next(keys), (5,))),
            tuple(Res2Block(width, dilation, next(keys)) for dilation in DILATIONS),
            Convolution(len(DILATIONS) * width, self.pooled, next(keys)),
            AttentivePooling(self.pooled, BOTTLENECK, next(keys)),
            Projection(2 * self.pooled, self.dimensions, next(keys)),
        )


class Res2Block(eqx.Module):
    """The channels pass in groups through dilated layers, each of which sees the one before."""

    first: Layer
    groups: tuple[Layer, ...]
    last: Layer
    excitation: Excitation

    def __init__(self, channels: int, dilation: int, key: PRNGKeyArray) -> None:
        first, last, gate, *keys = jax.random.split(key, 2 + SCALE)
        width = channels // SCALE
        self.first = Layer(Convolution(channels, channels, first))
        self.groups = tuple(Layer(Convolution(width, width, k, (3,), dilation)) for k in keys)
        self.last = Layer(Convolution(channels, channels, last))
        self.excitation = Excitation(channels, BOTTLENECK, gate)

    def __call__(self, values: Values, mask: Mask, state: State) -> tuple[Values, State]:
        values, state = self.first(values, mask, state)
        parts = jnp.split(values, SCALE, axis=1)
        for index, layer in enumerate(self.groups, 1):
            summed = parts[index] + parts[index - 1] if index > 1 else parts[index]
            parts[index], state = layer(summed, mask, state)
        values, state = self.last(jnp.concatenate(parts, axis=1), mask, state)
        return self.excitation(values, mask), state


class EcapaTdnn(eqx.Module):
    stem: Layer
    blocks: tuple[Res2Block, ...]
    aggregation: Convolution
    pooling: AttentivePooling
    projection: Projection

    def __call__(self, frames: Frames, state: State) -> tuple[Array, State]:
        summed, state = self.stem(frames.values, frames.mask, state)
        outputs = []
        for block in self.blocks:  # Each takes the sum of all the outputs before it.
            change, state = block(summed, frames.mask, state)
            outputs.append(summed + change)
            summed += outputs[-1]
        joined = jax.nn.relu(self.aggregation(jnp.concatenate(outputs, axis=1)))
        return self.projection(self.pooling(joined, frames.mask), state)
