"""Small networks for the tests of training, and speech to train them on."""

from typing import ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

import fewvox
from fewvox.synthetic import speech_clips

UNTRAINED = {
    "ecapa": ["feature.channels=16", "feature.pooled=16", "feature.dimensions=8"],
    "xvector": ["feature.channels=16", "feature.pooled=16", "feature.dimensions=8"],
}
"""The built-in networks that have no weights, with settings that make them small."""


class Pooled(eqx.Module):
    """It has what a trainer can get wrong: a state, randomness and a function."""

    hidden: eqx.nn.Linear
    norm: eqx.nn.BatchNorm
    dropout: eqx.nn.Dropout
    output: eqx.nn.MLP

    def __init__(self, filters, width, key):
        first, second = jax.random.split(key)
        self.hidden, self.dropout = eqx.nn.Linear(filters, width, key=first), eqx.nn.Dropout(0.1)
        self.norm = eqx.nn.BatchNorm(width, "batch", mode="batch")
        self.output = eqx.nn.MLP(width, 16, width, 0, key=second)

    def __call__(self, frames, state, key):
        pooled = frames.average(jnp.abs(jax.vmap(self.hidden)(frames.values)))
        pooled, state = self.norm(pooled, state)
        return self.output(self.dropout(pooled, key=key)), state


class Small(fewvox.Network):
    width: int = 48

    training: ClassVar = {
        "batch": 16,
        "seconds": 0.5,
        "learning_rate": 0.01,
        "steps": 30,
        "augmentation": {"speeds": [1], "copies": 1, "tone_db": 0, "reverberant_share": 0},
    }

    def front_end(self, samples, length):
        """Synthetic voices differ most in the mean, which the default takes away."""
        windows, real = fewvox.kernels.split_windows(samples, length, 512, 256)
        banks = fewvox.kernels.log_filter_banks(
            windows, np.hanning(512), self.filters, 16_000, 1e-5
        )
        return fewvox.Frames(banks / 4 * real[:, None], real)

    def build(self, key):
        return Pooled(self.filters, self.width, key)


def small_recipe(*settings, network=Small):
    registry, name = fewvox.Registry.load([network]), network.__name__.lower()
    return fewvox.load_recipe(name, ["detector=energy", *settings], registry)


def train_small(output, *settings, network=Small, source=None, **options):
    options.setdefault("valid", speech_clips(range(40, 46), seconds=2))
    source = source or speech_clips(12, 2, seconds=1.5)
    return fewvox.train(small_recipe(*settings, network=network), source, output=output, **options)
