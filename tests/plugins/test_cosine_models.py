"""The supervector and frame-match models, against float64 references and planted structure."""

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, special, stats

from fewvox import InputError
from fewvox.pipeline.features.frames import pad, with_mask
from fewvox.pipeline.training.takes import as_takes
from fewvox_plugins.models.frame_match import FrameMatch
from fewvox_plugins.models.supervector import HALF_TRUSTED, Supervector, _discriminate

KEY, DIM = jax.random.key(0), 6
SUPERVECTOR = Supervector(sounds=3, sound_columns=2, directions=8, cohort=20)
FRAME_MATCH = FrameMatch(clarity=True, cohort=32, clip_frames=48, voice_frames=48)


def take(speaker, random, frames=40):
    """Columns: two of content, two of speaker, one of channel (the largest), and clarity."""
    values = random.normal(size=(frames, DIM)) * [2, 2, 0.2, 0.2, 0.2, 0]
    values[:, 2:4] += np.random.default_rng(speaker).normal(size=2)
    values[:, 4] += random.normal(0, 5)
    values[:, 5] = random.uniform(0.1, 1, frames)
    return values.astype(np.float32)


def fit(model, speakers):
    random, owners = np.random.default_rng(0), np.repeat(np.arange(speakers), 4)
    takes = as_takes([take(owner, random) for owner in owners], 8192)
    return jax.device_get(model.fit_background(takes, owners, 0 * owners, KEY))


@pytest.fixture(scope="module")
def backgrounds():
    return {model: fit(model, 40) for model in (SUPERVECTOR, FRAME_MATCH)}


@jax.jit(static_argnums=0)
def _score(model, background, takes, frames):
    voice = model.enrol(background, takes, KEY)
    return model.score(background, voice, model.prepare(background, frames))


def score(model, background, enrolled, tested):
    takes = as_takes([enrolled], 64, model.size([len(enrolled)], 1.0))
    return float(
        _score(model, background, takes, with_mask(pad([tested], [0], (64,)), len(tested)))
    )


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def soft_maximum(cosines, sharpness):
    return special.logsumexp(sharpness * cosines, -1, 1 / cosines.shape[-1]) / sharpness


def supervector_reference(space, *clips):
    model, mixture, sides = SUPERVECTOR, space.sounds.mixture, []
    projection, cohort = (m.steps * m.scales[:, None] for m in (space.projection, space.cohort))
    for values in clips:
        logs = stats.norm.logpdf(values[:, None, :2], mixture.means, np.sqrt(mixture.variances))
        shares = special.softmax((logs.sum(-1) + mixture.log_weights) / model.softness, 1)
        departures = (values[:, None] - space.sounds.means) / space.sounds.deviations
        counts = shares.sum(0) + model.relevance * len(values) / model.sounds
        vector = np.einsum("tk,tkd->kd", shares, departures) / counts[:, None]
        sides.append(unit(projection @ vector.ravel() - space.centre))
    return sides[0] @ sides[1] - soft_maximum(np.array(sides) @ cohort.T, model.sharpness).mean()


def frame_match_reference(metric, *clips):
    x, y = (unit((clip[:, :-1] - metric.centre) @ metric.projection) for clip in clips)
    hx, hy = (soft_maximum(side @ metric.cohort.T, FRAME_MATCH.sharpness) for side in (x, y))
    matches = x @ y.T - np.add.outer(hx, hy) / 2
    best = matches.max(1), matches.max(0)
    return np.mean([np.average(b, weights=c[:, -1]) for b, c in zip(best, clips, strict=True)])


@pytest.mark.parametrize(
    ("model", "reference"),
    [(SUPERVECTOR, supervector_reference), (FRAME_MATCH, frame_match_reference)],
)
@settings(derandomize=True, max_examples=20, deadline=None)
@given(lengths=st.tuples(st.integers(1, 48), st.integers(1, 48)), seed=st.integers(0, 999))
def test_a_score_is_the_documented_one_whichever_side_enrols(
    backgrounds, model, reference, lengths, seed
):
    random, background = np.random.default_rng(seed), backgrounds[model]
    first, second = (take(seed + place, random, length) for place, length in enumerate(lengths))
    expected = reference(background, first.astype(float), second.astype(float))
    assert score(model, background, first, second) == pytest.approx(expected, abs=2e-4)
    assert score(model, background, second, first) == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize("model", [SUPERVECTOR, FRAME_MATCH])
def test_the_background_teaches_a_model_to_ignore_the_channel(backgrounds, model):
    random, speakers = np.random.default_rng(1), range(100, 110)
    enrolled, tested = ([take(speaker, random) for speaker in speakers] for _ in range(2))
    scores = np.array([[score(model, backgrounds[model], e, t) for e in enrolled] for t in tested])
    nearness = -np.array(
        [[np.linalg.norm(e.mean(0) - t.mean(0)) for e in enrolled] for t in tested]
    )

    def beaten(matrix):
        return np.mean(matrix > matrix.diagonal()[:, None])

    assert beaten(scores) < 0.1 < 0.25 < beaten(nearness)


@pytest.mark.parametrize("speakers", [5, 30])
def test_the_lda_solves_the_generalised_eigenproblem(speakers):
    random, owners = np.random.default_rng(0), np.repeat(np.arange(speakers), 6)
    vectors = random.normal(size=(speakers, 10))[owners] + random.normal(size=(len(owners), 10))
    lengths = random.integers(10, 100, len(owners))
    means = np.array([np.average(vectors, 0, lengths * (owners == s)) for s in range(speakers)])
    within = np.cov((vectors - means[owners]).T, aweights=lengths, ddof=0)
    within += 0.5 * within.trace() / 10 * np.eye(10)
    ratios, axes = linalg.eigh(np.cov(means.T, ddof=0), within, subset_by_index=(7, 9))
    expected = axes * np.sqrt(ratios / (ratios + HALF_TRUSTED))

    _, found = _discriminate(vectors.astype(np.float32), owners, lengths, 0.5, 3)
    np.testing.assert_allclose(found.T @ found, expected @ expected.T, atol=1e-4)


def test_one_background_speaker_is_too_few_for_an_lda():
    with pytest.raises(InputError, match="two background speakers"):
        fit(SUPERVECTOR, 1)


def test_a_long_enrolment_gives_a_bounded_voice_drawn_from_all_of_it(backgrounds):
    metric, values = backgrounds[FRAME_MATCH], take(0, np.random.default_rng(0), 4800)
    takes = as_takes([values], 8192, FRAME_MATCH.size([4800], 96.0))
    voice = jax.jit(FRAME_MATCH.enrol)(metric, takes, KEY)
    expected = unit((values[::100, :-1] - metric.centre) @ metric.projection)
    np.testing.assert_allclose(voice.directions, expected, atol=1e-4)
