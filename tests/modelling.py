"""Running one model on arrays of frames, without the pipeline."""

import jax
import numpy as np

from fewvox.execution.batching import Batching
from fewvox.pipeline.features.frames import with_mask
from fewvox.pipeline.features.rows import FRAME_BUCKETS
from fewvox.pipeline.training.takes import as_takes

KEY = jax.random.key(0)


def frame_bucket(frames):
    return Batching().padded(frames, FRAME_BUCKETS, 0)


def takes_of(clips, size=0):
    return as_takes(clips, frame_bucket(sum(map(len, clips))), size)


def fit_background(model, clips):
    labels = np.arange(len(clips))
    return model.fit_background(jax.device_put(takes_of(clips)), labels, labels, KEY)


def enrol(model, background, clips, seconds=1.0):
    size = model.size([len(clip) for clip in clips], seconds)
    return jax.device_get(_enrol(model, background, takes_of(clips, size)))


def score(model, background, voice, clip):
    padded = np.pad(clip, ((0, frame_bucket(len(clip)) - len(clip)), (0, 0))).astype("f")
    return float(_score(model, background, voice, with_mask(padded, len(clip))))


@jax.jit(static_argnums=0)
def _enrol(model, background, takes):
    return model.enrol(background, takes, KEY)


@jax.jit(static_argnums=0)
def _score(model, background, voice, frames):
    return model.score(background, voice, model.prepare(background, frames))


def wandering(seed, frames, dim=4):
    """Frames that drift from one end of a line to the other, as through a word."""
    noise = np.random.default_rng(seed).normal(size=(frames, dim))
    return (np.linspace(-2, 2, frames)[:, None] + 0.6 * noise).astype("f")
