"""The x-vector network of Snyder and others (ICASSP 2018), up to its embedding."""

from typing import Annotated

import equinox as eqx
import jax
from equinox.nn import State
from jaxtyping import Array, PRNGKeyArray

from fewvox import Frames, Network, setting
from fewvox_plugins.networks.layers import Convolution, Layer, Projection, statistics

CONTEXTS = ((5,), 1), ((3,), 2), ((3,), 3), ((), 1), ((), 1)
"""Each time-delay layer's taps and dilation."""


class XVector(Network):
    """Five time-delay layers and statistics pooling."""

    channels: Annotated[int, setting("Width of the first four layers", 8, 4096)] = 512
    pooled: Annotated[int, setting("Width of the fifth", 8, 8192)] = 1500
    dimensions: Annotated[int, setting("Of the embedding", 8, 2048)] = 512

    def build(self, key: PRNGKeyArray) -> eqx.Module:
        *keys, last = jax.random.split(key, len(CONTEXTS) + 1)
        widths = [self.filters, *[self.channels] * (len(CONTEXTS) - 1), self.pooled]
        layers = tuple(
            Layer(Convolution(widths[index], widths[index + 1], keys[index], taps, dilation))
            for index, (taps, dilation) in enumerate(CONTEXTS)
        )
        return TimeDelayNetwork(layers, Projection(2 * self.pooled, self.dimensions, last))


class TimeDelayNetwork(eqx.Module):
    layers: tuple[Layer, ...]
    projection: Projection

    def __call__(self, frames: Frames, state: State) -> tuple[Array, State]:
        values = frames.values
        for layer in self.layers:
            values, state = layer(values, frames.mask, state)
        return self.projection(statistics(values, frames.mask), state)
