"""The detector's network: samples at 16 kHz in, the log odds of speech in every 20 ms out."""

from functools import cache
from pathlib import Path

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from fewvox import load_weights, save_weights

RATE = 16_000
HOP, WINDOW = 320, 512
OVERHANG = (WINDOW - HOP) // 2
"""The samples that a frame's window takes from each side of its hop."""

_FINE_BINS, _BANDS = 64, 32  # Harmonics are resolved up to 2 kHz.
_WIDTH, _HIDDEN, _TAPS = 64, 128, 5
_DILATIONS = (1, 1, 2, 3, 5, 8)
_LEVEL_FRAMES = 20
_RANGE = 1e-6

CONTEXT_FRAMES = _LEVEL_FRAMES + _TAPS // 2 * sum(_DILATIONS)
"""How far to each side a frame's answer depends on the audio."""

Weights = Array | np.ndarray


class Dense(eqx.Module):
    weight: Weights
    bias: Weights

    def __init__(self, inputs: int, outputs: int, rng: np.random.Generator) -> None:
        self.weight = rng.normal(0, inputs**-0.5, (inputs, outputs)).astype(np.float32)
        self.bias = np.zeros(outputs, np.float32)

    def __call__(self, frames: Array) -> Array:
        return frames @ self.weight + self.bias


class Block(eqx.Module):
    """A dilated filter on each channel, then two layers on each frame."""

    taps: Weights
    widen: Dense
    narrow: Dense
    dilation: int = eqx.field(static=True)

    def __init__(self, dilation: int, rng: np.random.Generator) -> None:
        self.taps = rng.normal(0, _TAPS**-0.5, (_TAPS, _WIDTH)).astype(np.float32)
        self.widen, self.narrow = Dense(_WIDTH, _HIDDEN, rng), Dense(_HIDDEN, _WIDTH, rng)
        self.dilation = dilation

    def __call__(self, frames: Array, valid: Array) -> Array:
        reach = _TAPS // 2 * self.dilation
        padded = jnp.pad(frames * valid[:, None], ((reach, reach), (0, 0)))
        mixed = sum(self.taps[i] * padded[i * self.dilation :][: len(frames)] for i in range(_TAPS))
        return frames + 0.5 * self.narrow(jax.nn.relu(self.widen(jnp.asarray(mixed))))


class SpeechNetwork(eqx.Module):
    widen: Dense
    narrow: Dense
    blocks: tuple[Block, ...]
    head: Dense

    def __init__(self, seed: int = 0) -> None:
        rng = np.random.default_rng(seed)
        self.widen = Dense(_FINE_BINS + _BANDS + 1, _HIDDEN, rng)
        self.narrow = Dense(_HIDDEN, _WIDTH, rng)
        self.blocks = tuple(Block(dilation, rng) for dilation in _DILATIONS)
        self.head = Dense(_WIDTH, 1, rng)

    def __call__(
        self, features: Float[Array, "frames features"], valid: Bool[Array, " frames"]
    ) -> Float[Array, " frames"]:
        """Each frame's log odds of speech. Frames that are not valid are only padding."""
        frames = self.narrow(jax.nn.relu(self.widen(features)))
        for block in self.blocks:
            frames = block(frames, valid)
        return self.head(frames)[:, 0]

    def save(self, path: Path) -> None:
        save_weights(path, jax.tree.map(np.float16, self))

    @classmethod
    def load(cls, path: Path) -> SpeechNetwork:
        return load_weights(path, cls())


def _band_powers(samples: Array) -> Array:
    hops = jnp.pad(samples, (0, 2 * HOP - WINDOW)).reshape(-1, HOP)
    windows = jnp.concatenate([hops[:-1], hops[1:, : WINDOW - HOP]], axis=1)
    spectra = jnp.fft.rfft(windows * np.hanning(WINDOW).astype(np.float32))
    powers = jnp.square(spectra.real) + jnp.square(spectra.imag)
    # The lowest two bins hold any offset, and rumble.
    fine, rest = powers[:, 2 : 2 + _FINE_BINS], powers[:, 2 + _FINE_BINS :]
    return jnp.concatenate([fine, rest @ _wide_bands()], axis=1)


@cache
def _wide_bands() -> np.ndarray:
    """Bins × bands. They stop at 7.5 kHz, above which resamplers differ."""
    bins = np.arange(2 + _FINE_BINS, WINDOW // 2 + 1)[:, None]
    edges = np.geomspace(bins[0, 0], 7500 * WINDOW / RATE, _BANDS + 1).round()
    return ((bins >= edges[:-1]) & (bins < edges[1:])).astype(np.float32)


def analyse(
    samples: Float[Array, " samples"], valid: Bool[Array, " frames"]
) -> tuple[Float[Array, "frames features"], Float[Array, " frames"]]:
    """Each frame's features and power, from a hop of samples for each and `OVERHANG` at each end.

    The features are the spectrum's shape, and the level below the loudest frame nearby.
    """
    bands = _band_powers(samples) * valid[:, None]
    power = bands.sum(axis=1)
    reach = [(_LEVEL_FRAMES, _LEVEL_FRAMES)]
    nearby = jax.lax.reduce_window(
        power, -jnp.inf, jax.lax.max, [2 * _LEVEL_FRAMES + 1], [1], reach
    )
    nearby += 1e-20
    floored = power + _RANGE * nearby
    shape = jnp.log(bands / floored[:, None] + 0.1 * _RANGE)
    return jnp.column_stack([(shape + 8) / 3, jnp.log(floored / nearby) / 2 + 2]), power
