"""A small network: a 2-D front, then time-delay layers at 25 frames a second.

The front shares its weights across frequency, which spares training speech. The low frame rate
leaves room for wide layers in about a tenth of the arithmetic of CAM++.
"""

import math
from pathlib import Path
from typing import Annotated, Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
from equinox.nn import State
from jaxtyping import Array, PRNGKeyArray

from fewvox import Frames, Network, setting
from fewvox.kernels import unit
from fewvox_plugins.networks.layers import (
    AttentivePooling,
    Convolution,
    Excitation,
    Layer,
    Mask,
    Projection,
    Values,
)

WEIGHTS = Path(__file__).with_name("compact.safetensors")
FRONT = ((2, 4), (3, 3), 32), ((2, 2), (2, 2), 64), ((1, 2), (1, 3), 96)
"""For each layer: the frames and bands that it merges into one place, its taps, and its maps."""
BANDS = 5
CONTRAST_SCALE, CONTRAST_WEIGHT = 20.0, 1.5
DILATIONS = 1, 2, 3
CHANNELS, POOLED, BOTTLENECK, DIMENSIONS = 224, 512, 64, 160


class Compact(Network):
    """The project's own small network."""

    pretrained: Annotated[
        bool, setting("Start from the shipped weights; false is for training from scratch")
    ] = True

    voice_spread: ClassVar[float] = 0.65
    training: ClassVar[dict[str, Any]] = {
        "batch": 128,
        "crops_per_speaker": 2,
        "seconds": 1.28,
        "optimiser": "muon",
        "learning_rate": 0.005,
        "weight_decay": 0.1,
        "augmentation": {
            "speeds": [0.8, 0.9, 1.0, 1.12, 1.26],
            "copies": 6,
            "reverberant_share": 0.75,
            "direct_db": [-14, 10],
            "noisy_share": 0.7,
            "pitch_share": 0.35,
            "semitones": 5,
        },
    }

    def weights_file(self) -> Path | None:
        return super().weights_file() or (WEIGHTS if self.pretrained else None)

    def loss(self, embeddings: Array, speakers: Array, centres: Array, margin: Array) -> Array:
        """Adds a contrast among the batch's own crops, which needs no centre to have settled."""
        directions, is_self = unit(embeddings), jnp.eye(len(speakers), dtype=bool)
        logits = CONTRAST_SCALE * directions @ directions.T
        is_pair = (speakers[:, None] == speakers) & ~is_self
        surprise = jax.nn.logsumexp(logits, 1, where=~is_self, keepdims=True) - logits
        contrast = surprise.sum(where=is_pair) / jnp.maximum(is_pair.sum(), 1)
        return super().loss(embeddings, speakers, centres, margin) + CONTRAST_WEIGHT * contrast

    def build(self, key: PRNGKeyArray) -> eqx.Module:
        keys, front, inputs = iter(jax.random.split(key, len(FRONT) + len(DILATIONS) + 4)), [], 1
        for patch, taps, maps in FRONT:
            front.append(Layer(Convolution(inputs * math.prod(patch), maps, next(keys), taps)))
            inputs = maps
        return CompactTdnn(
            tuple(front),
            Layer(Convolution(BANDS * inputs, CHANNELS, next(keys))),
            tuple(Block(dilation, next(keys)) for dilation in DILATIONS),
            Convolution(CHANNELS, POOLED, next(keys)),
            AttentivePooling(POOLED, BOTTLENECK, next(keys)),
            Projection(2 * POOLED, DIMENSIONS, next(keys)),
        )


class Block(eqx.Module):
    """A residual block: a dilated layer and a dense one, with squeeze and excitation."""

    delay: Layer
    dense: Layer
    excitation: Excitation

    def __init__(self, dilation: int, key: PRNGKeyArray) -> None:
        keys = jax.random.split(key, 3)
        self.delay = Layer(Convolution(CHANNELS, CHANNELS, keys[0], (3,), dilation))
        self.dense = Layer(Convolution(CHANNELS, CHANNELS, keys[1]))
        self.excitation = Excitation(CHANNELS, BOTTLENECK, keys[2])

    def __call__(self, values: Values, mask: Mask, state: State) -> tuple[Values, State]:
        change, state = self.delay(values, mask, state)
        change, state = self.dense(change, mask, state)
        return values + self.excitation(change, mask), state


class CompactTdnn(eqx.Module):
    front: tuple[Layer, ...]
    neck: Layer
    blocks: tuple[Block, ...]
    expansion: Convolution
    pooling: AttentivePooling
    projection: Projection

    def __call__(self, frames: Frames, state: State) -> tuple[Array, State]:
        values, mask = frames.values[:, :, None], frames.mask
        for (patch, _, _), layer in zip(FRONT, self.front, strict=True):
            mask = mask[:: patch[0]]
            values, state = layer(_merged(values, *patch), mask, state)
        values, state = self.neck(values.reshape(len(values), -1), mask, state)
        for block in self.blocks:
            values, state = block(values, mask, state)
        return self.projection(self.pooling(jax.nn.relu(self.expansion(values)), mask), state)


def _merged(values: Values, frames: int, bands: int) -> Values:
    """Each patch of so many frames and bands as the channels of one place: a stride."""
    values = jnp.pad(values, ((0, -len(values) % frames), (0, 0), (0, 0)))
    patches = values.reshape(len(values) // frames, frames, values.shape[1] // bands, -1)
    return jnp.concatenate(jnp.unstack(patches, axis=1), -1)
