"""Chains of scorers, and the trials that they are fitted on."""

from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import fewvox
from fewvox import CohortScores, Corpus, InputError, Recogniser, Scores
from fewvox.pipeline.scoring.chain import apply_chain
from fewvox.synthetic import speech_clips
from fewvox_plugins.scorers.normalisation import TNorm, ZNorm

CLIPS, VOICES, COHORT = 5, 4, 9


class Cubed(fewvox.Scorer):
    """A plugin that knows nothing of cohorts."""

    def apply(self, state, scores):
        return scores.with_values(scores.values**3 / 1000)


def normalised(matrix, by_voice):
    """In float64, on one matrix whose last rows and columns are the cohort's."""
    if not by_voice:
        return normalised(matrix.T, True).T
    cohort = matrix[-COHORT:]
    return (matrix - np.nanmean(cohort, 0)) / np.nanstd(cohort, 0)


STEPS = {
    "z": (ZNorm(), lambda matrix: normalised(matrix, True)),
    "t": (TNorm(), lambda matrix: normalised(matrix, False)),
    "c": (Cubed(), lambda matrix: matrix**3 / 1000),
}


@pytest.mark.parametrize("chain", ["zt", "tz", "ct", "cz", "ztz"])
def test_a_later_normalisation_sees_the_cohort_on_the_new_scale(chain):
    matrix = np.random.default_rng(0).normal(-20, 3, (CLIPS + COHORT, VOICES + COHORT))
    np.fill_diagonal(matrix[CLIPS:, VOICES:], np.nan)

    def block(part):
        return np.nan_to_num(part)[None], ~np.isnan(part)

    sides = (CohortScores(*block(p)) for p in (matrix[:CLIPS, VOICES:], matrix[CLIPS:, :VOICES].T))
    scores = Scores(*block(matrix[:CLIPS, :VOICES]), np.ones(CLIPS), np.ones(VOICES), *sides)
    within = Scores(*block(matrix[CLIPS:, VOICES:]), np.ones(COHORT), np.ones(COHORT))
    scorers = [STEPS[step][0] for step in chain]
    found = apply_chain(scorers, [None] * len(chain), *jax.device_put((scores, within)))
    for step in chain:
        matrix = STEPS[step][1](matrix)
    np.testing.assert_allclose(found.values[0], matrix[:CLIPS, :VOICES], atol=1e-3)


def test_zt_norm_puts_impostors_near_zero():
    recipe = fewvox.load_recipe("vq", {"scorers": ["z-norm", "t-norm"]})
    others = speech_clips(range(20, 50), 2, seconds=1.5)
    enrol, test = (Corpus(speech_clips(8, [take], seconds=1.5)) for take in (0, 1))
    impostors = Recogniser.train(recipe, enrol, background=others).score(test)[np.eye(8) == 0]
    assert abs(impostors.mean()) < 0.5
    assert 0.5 < impostors.std() < 1.5


class Remembering(fewvox.Model):
    """A score is 100 if the background has heard the clip's frames, and otherwise below 0."""

    traceable: ClassVar[bool] = False

    def fit_background(self, frames, speakers, texts, key):
        return np.asarray(frames.values)[:, 0]

    def enrol(self, background, takes, key):
        return takes.values.mean(0)

    def score(self, background, voice, frames):
        if np.isin(frames.values[:, 0], background).all():
            return 100
        return -np.linalg.norm(frames.values.mean(0) - voice)


class Tally(fewvox.Scorer):
    def fit(self, scores, targets):
        highest = jnp.max(scores.values, where=scores.valid, initial=-jnp.inf)
        return highest, (targets & scores.valid).sum(), (~targets & scores.valid).sum()

    def apply(self, state, scores):
        return scores


def tallied(speakers):
    registry = fewvox.Registry.load([Remembering, Tally])
    recipe = fewvox.load_recipe("remembering", {"scorers": ["tally"]}, registry)
    background = fewvox.train_background(recipe, speech_clips(speakers, 2, seconds=0.8))
    return next(state for key, state in background.states.items() if "fitted scorers" in key)[0]


def test_scorers_are_fitted_on_every_speaker_and_on_none_that_the_model_has_heard():
    highest, targets, impostors = tallied(9)
    assert highest < 0
    assert (targets, impostors) == (9, 9 * 2)
    with pytest.raises(InputError, match="at least four background speakers"):
        tallied(3)


def test_calibration_holds_on_new_speakers(shared):
    read = shared / "speech/read"
    result = fewvox.evaluate(
        "voice",
        read / "enrol-10s.csv",
        fewvox.read_clips(read / "test-2s.csv")[::5],
        background=fewvox.read_clips(read / "background.csv")[:60],
        settings={
            "scorers": ["calibration"],
            "detector": "energy",
            "augmentation.speeds": [1.0],
            "model.sounds": 3,
        },
    )
    assert result.cllr < 0.6
