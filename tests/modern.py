"""Small parts that use each optional interface, and recipes made of them."""

from itertools import islice
from typing import ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax

import fewvox
from fewvox import Detector, Feature, Frames, Model, PackedFeature, Scorer, Transform, kernels

LOADS = []


class Loudness(Detector):
    """Speech is whatever lies within `range_db` of the loudest 10 ms."""

    range_db: float = 30.0

    def detect(self, samples, sample_rate):
        block = sample_rate // 100
        energies = samples[: len(samples) // block * block].reshape(-1, block).var(1)
        loud = energies > energies.max() * 10 ** (-self.range_db / 10)
        return np.flatnonzero(np.diff(np.r_[0, loud, 0])).reshape(-1, 2) * block / sample_rate


class RandomNetwork(Feature):
    """An embedding: the mean output of an untrained network over the log spectra."""

    sample_rate: int = 8000

    def load(self):
        LOADS.append(self)
        return eqx.nn.MLP(65, 48, 96, 1, activation=jax.nn.gelu, key=jax.random.key(0))

    def extract(self, samples, length, network):
        windows, real = kernels.split_windows(samples, length, 128, 80)
        spectra = jnp.log(kernels.power_spectrum(windows * np.hanning(128)) + 1e-3)
        return Frames(Frames(jax.vmap(network)(spectra), real).mean()[None], real[:1])


class PackedSpectrum(PackedFeature):
    """An embedding: each clip's mean log spectrum, over frames that do not overlap."""

    sample_rate: int = 8000

    def footprint(self, length):
        return -(-length // 80) * 80

    def extract_packed(self, samples, starts, lengths):
        spectra = jnp.log(kernels.power_spectrum(samples.reshape(-1, 80) * np.hanning(80)) + 1e-3)
        offsets = 80 * jnp.arange(len(spectra)) - starts[:, None]
        owns = (offsets >= 0) & (offsets < lengths[:, None])
        return owns @ spectra / jnp.maximum(owns.sum(1, keepdims=True), 1)


class Pool(Transform):
    def apply(self, state, frames):
        pooled = jnp.concatenate([frames.mean(), jnp.sqrt(frames.variance() + 1e-6)])
        return Frames(pooled[None], frames.mask[:1])


class Whiten(Transform):
    floor: float = 1e-3

    def fit(self, frames, speakers, texts, key):
        return frames.mean(), jax.lax.rsqrt(frames.variance() + self.floor)

    def apply(self, state, frames):
        return frames.with_values((frames.values - state[0]) * state[1])


class Trained(Transform):
    """A network, with functions and flags among its leaves, that is trained by minibatch."""

    steps: int = 12

    def fit_batches(self, batches, key):
        stream, keys = batches.stream(16, 0.5), jax.random.split(key)
        width = next(stream).frames.values.shape[-1]
        layers = [eqx.nn.MLP(width, 32, 32, 1, key=keys[0]), eqx.nn.Dropout(inference=True)]
        networks = eqx.nn.Sequential(layers), eqx.nn.Linear(32, batches.speakers, key=keys[1])
        state = ADAM.init(eqx.filter(networks, eqx.is_array))
        for batch in islice(stream, self.steps):
            networks, state = _step(networks, state, batch)
        return networks[0]

    def apply(self, network, frames):
        return frames.with_values(jax.vmap(network)(frames.values))


ADAM = optax.adam(1e-3)


@eqx.filter_jit
def _step(networks, state, batch):
    def loss(networks):
        pooled = batch.frames.average(jax.vmap(jax.vmap(networks[0]))(batch.frames.values))
        logits = jax.vmap(networks[1])(pooled)
        return optax.softmax_cross_entropy_with_integer_labels(logits, batch.speakers).mean()

    updates, state = ADAM.update(eqx.filter_grad(loss)(networks), state)
    return eqx.apply_updates(networks, updates), state


@fewvox.stored_as("tests.anchor")
class Anchor(eqx.Module):
    centre: jax.Array
    distance: object
    power: int


class Anchored(Model):
    """Its voice is a module with a function and a number in it."""

    matmul_precision: ClassVar[str] = "default"

    def enrol(self, background, takes, key):
        return Anchor(takes.mean(), jnp.abs, 2)

    def embed(self, background, frames):
        return frames.mean()

    def score(self, background, voice, frames):
        assert type(voice.power) is int
        return -jnp.sum(voice.distance(frames.mean() - voice.centre) ** voice.power)


class NoiseAware(Scorer):
    def apply(self, state, scores):
        snr = scores.clip_qualities["snr_db"][:, None] + 1000 * scores.voice_qualities["narrowband"]
        return scores.with_values(scores.values + snr)


PARTS = Loudness, RandomNetwork, PackedSpectrum, Pool, Whiten, Trained, Anchored, NoiseAware
REGISTRY = fewvox.Registry.load(PARTS)


def recipe(**table):
    usual = {"name": "modern", "feature": "mfcc", "model": "cosine"}
    return fewvox.Recipe.from_table(usual | table, REGISTRY)
