"""What the gallery's tests share: a small outside plugin, and synthetic people."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np

import fewvox
from fewvox.synthetic import speech_clips

FEATURE = 'detector = "energy"\n[feature]\nname = "mfcc"\nfilters = 72\ncoefficients = 60\n'


class Centroid(fewvox.Model):
    """Raw scores, and no background."""

    def enrol(self, background, takes, key):
        # The key depends on the name, so that a voice left over from another name would show.
        return takes.mean() + 1e-2 * jax.random.normal(key, takes.values.shape[1:])

    def score(self, background, voice, frames):
        return -jnp.linalg.norm(frames.mean() - voice)


class Scaled(Centroid):
    """The same, with a scaling that is learnt from a background."""

    def fit_background(self, frames, speakers, texts, key):
        return np.asarray(frames.values)[np.asarray(frames.mask)].std(0)

    def score(self, background, voice, frames):
        return -jnp.linalg.norm((frames.mean() - voice) / background)


@fewvox.hookimpl
def fewvox_models():
    return {"centroid": Centroid, "scaled": Scaled}


@fewvox.hookimpl
def fewvox_recipes():
    return {
        "raw": FEATURE + '[model]\nname = "centroid"',
        "worded": "text_dependent = true\n" + FEATURE + '[model]\nname = "centroid"',
        "learning": FEATURE + '[model]\nname = "scaled"',
        "normalised": 'scorers = ["s-norm"]\n' + FEATURE + '[model]\nname = "scaled"',
    }


@cache
def registry():
    import galleries

    return fewvox.Registry.load([galleries])


def gallery_at(path):
    return fewvox.Gallery(path, registry())


@cache
def _babble(speaker, take, seconds):
    """Everyone has an echo of their own, so that even these models tell them apart."""
    [clip] = speech_clips([speaker], [take], seconds=seconds)
    samples = np.convolve(clip.samples, np.random.default_rng(speaker).normal(size=160), "same")
    return replace(clip, samples=(0.5 * samples / np.abs(samples).max()).astype(np.float32))


def speech(speakers, takes=(0, 1), seconds=1.7, **changes):
    return [replace(_babble(s, t, seconds), **changes) for s in speakers for t in takes]


@cache
def others():
    """A trained background, for the recipes `learning` and `normalised`."""
    recipe = fewvox.load_recipe("normalised", registry=registry())
    return fewvox.train_background(recipe, speech(range(200, 230)))


def name(number):
    return f"synthetic-{number:02d}"


def query(path, statement, *values):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement, values).fetchall()


def contents(path):
    """All that the file holds, apart from the order of its rows and its revision."""
    return [
        sorted(query(path, f"SELECT * FROM {table}"), key=repr)
        for table in ("takes", "voices", "parts WHERE name != 'revision'")
    ]
