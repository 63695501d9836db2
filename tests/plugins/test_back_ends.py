"""LDA, WCCN, length normalisation and PLDA, against references in float64."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from fewvox import InputError
from fewvox.pipeline.features.frames import with_mask
from fewvox_plugins.models.plda import Plda
from fewvox_plugins.transforms.length_norm import LengthNorm
from fewvox_plugins.transforms.projections import Lda, Wccn
from modelling import KEY, enrol, score, takes_of

DIM = 6
TEXTBOOK = {"shrinkage": 0, "by_direction": False}
PLAIN_PLDA = Plda(rescale=False, **TEXTBOOK)


def corpus(seed=0, speakers=40, clips=(2, 7)):
    """Vectors and their speakers, with full covariances, away from the origin."""
    random = np.random.default_rng(seed)
    owners = np.arange(speakers).repeat(random.integers(*clips, speakers))
    between, within = random.normal(size=(2, DIM, DIM)) / 4 + np.eye(DIM)
    voices = 2 * random.normal(size=(speakers, DIM)) @ between
    return np.float32(3 + voices[owners] + random.normal(size=(len(owners), DIM)) @ within), owners


def fit(part, clips, owners):
    """A clip is one vector, or a matrix of its pieces."""
    method = part.fit_background if isinstance(part, Plda) else part.fit
    return method(takes_of(list(map(np.atleast_2d, clips))), owners, owners, KEY)


def apply(transform, state, frames):
    return np.asarray(_apply(transform, state, with_mask(frames, len(frames))).values)


@jax.jit(static_argnums=0)
def _apply(transform, state, frames):
    return transform.apply(state, frames)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def within_covariance(vectors, owners):
    means = np.array([vectors[owners == each].mean(0) for each in np.unique(owners)])
    residuals = vectors - means[owners]
    return residuals.T @ residuals / (len(owners) - len(means))


def covariances(space):
    back = np.linalg.inv(np.float64(space.axes))
    return back.T @ back, back.T @ np.diag(space.between) @ back


def log_likelihood(clips, centre, within, between):
    """Of one speaker's clips together, as one long Gaussian vector."""
    count = len(clips)
    joint = np.kron(np.eye(count), within) + np.kron(np.ones((count, count)), between)
    return multivariate_normal(np.tile(np.float64(centre), count), joint).logpdf(clips.ravel())


def test_lda_finds_scikit_learns_axes():
    vectors, owners = corpus()
    lda = Lda(3, **TEXTBOOK)
    found = apply(lda, fit(lda, vectors, owners), vectors)
    expected = LinearDiscriminantAnalysis(n_components=3).fit_transform(np.float64(vectors), owners)
    scales = np.sum(found * expected, 0) / np.sum(expected**2, 0)
    np.testing.assert_allclose(found, expected * scales, atol=1e-4)
    np.testing.assert_allclose(within_covariance(found, owners), np.eye(3), atol=1e-4)


def test_wccn_centres_and_whitens_within_speakers():
    vectors, owners = corpus()
    wccn = Wccn(**TEXTBOOK)
    found = apply(wccn, fit(wccn, vectors, owners), vectors)
    np.testing.assert_allclose(within_covariance(found, owners), np.eye(DIM), atol=1e-4)
    np.testing.assert_allclose(found.mean(0), 0, atol=1e-4)


def test_length_norm_weighs_pieces_by_their_length_and_centres_directions():
    vectors, owners = corpus()
    pieces = np.float32([[10], [2]]) * unit(vectors[[0, -1]])
    expected = unit(unit(pieces.sum(0)) - unit(vectors).mean(0))
    found = apply(LengthNorm(), fit(LengthNorm(), vectors, owners), pieces)
    np.testing.assert_allclose(found, [expected], atol=1e-5)


@pytest.mark.parametrize("transform", [Lda(3), Wccn()], ids=["lda", "wccn"])
def test_a_projection_learns_from_directions_and_passes_durations_on(transform):
    vectors, owners = corpus()
    seconds = np.random.default_rng(0).uniform(0.2, 10, (len(vectors), 1)).astype("f")
    timed, plain = seconds * unit(vectors), replace(transform, by_direction=False)
    expected = seconds * apply(plain, fit(plain, unit(vectors), owners), unit(vectors))
    found = apply(transform, fit(transform, timed, owners), timed)
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, rtol=1e-3, atol=1e-2)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(seed=st.integers(0, 999), takes=st.integers(1, 6))
def test_plda_scores_the_ratio_of_joint_likelihoods(seed, takes):
    vectors, owners = corpus(seed)
    space = fit(PLAIN_PLDA, vectors, owners)
    model = space.centre, *covariances(space)
    taught, heard = vectors[:takes], vectors[takes : takes + 1]
    apart = log_likelihood(taught, *model) + log_likelihood(heard, *model)
    found = score(PLAIN_PLDA, space, enrol(PLAIN_PLDA, space, list(taught[:, None])), heard)
    assert found == pytest.approx(log_likelihood(vectors[: takes + 1], *model) - apart, abs=2e-3)


def test_plda_converges_on_the_greatest_likelihood():
    vectors, owners = corpus()
    space = fit(replace(PLAIN_PLDA, iterations=100), vectors, owners)

    def total(within, between):
        each = (vectors[owners == speaker] for speaker in np.unique(owners))
        return sum(log_likelihood(clips, space.centre, within, between) for clips in each)

    within, between = covariances(space)
    best, random = total(within, between), np.random.default_rng(0)
    for step in [np.eye(DIM), *random.normal(size=(2, DIM, DIM))]:
        for nudge in np.eye(DIM) + 2e-3 * np.array([step, -step]):
            assert total(nudge @ within @ nudge.T, between) < best
            assert total(within, nudge @ between @ nudge.T) < best


def test_plda_rescales_each_side_to_the_length_that_its_count_predicts():
    vectors, owners = corpus()
    model = replace(PLAIN_PLDA, rescale=True)
    space = fit(model, vectors, owners)
    within, between = covariances(space)

    def rescaled(clips):
        offset = clips.mean(0) - np.asarray(space.centre)
        squared = offset @ np.linalg.solve(between + within / len(clips), offset)
        return np.float32([space.centre + offset * np.sqrt(DIM / squared)] * len(clips))

    taught, heard = vectors[:3], vectors[-1:]
    voice = enrol(PLAIN_PLDA, space, list(rescaled(taught)[:, None]))
    found = score(model, space, enrol(model, space, list(taught[:, None])), heard)
    assert found == pytest.approx(score(PLAIN_PLDA, space, voice, rescaled(heard)), abs=1e-3)


def test_plda_counts_takes_whatever_their_durations_and_pieces():
    vectors, owners = corpus()
    directions, model = unit(vectors), Plda()

    def scored(as_clip):
        clips = [as_clip(place, vector) for place, vector in enumerate(directions)]
        space = fit(model, clips, owners)
        return score(model, space, enrol(model, space, clips[:3]), clips[5])

    in_pieces = scored(lambda place, vector: np.tile((1 + place % 7) * vector, (1 + place % 3, 1)))
    assert in_pieces == pytest.approx(scored(lambda _, vector: vector[None]), abs=1e-4)


@pytest.mark.parametrize("speakers", [2, 10])
def test_a_tiny_background_still_tells_other_speakers_apart(speakers):
    """There are fewer clips than dimensions, and the speakers of the trials are new."""
    random, owners = np.random.default_rng(0), np.arange(speakers + 8).repeat(2)
    vectors = random.normal(size=(speakers + 8, 40))[owners]
    vectors = np.float32(vectors + 0.3 * random.normal(size=vectors.shape))
    for transform in (Lda(30), Wccn()):
        vectors = apply(transform, fit(transform, vectors[16:], owners[16:]), vectors)
    space = fit(Plda(), vectors[16:], owners[16:])
    voices = [enrol(Plda(), space, [take]) for take in vectors[:16:2, None]]
    scores = [[score(Plda(), space, v, clip) for v in voices] for clip in vectors[1:16:2, None]]
    assert np.argmax(scores, 1).tolist() == list(range(8))


@pytest.mark.parametrize("part", [Lda(), Wccn(), Plda()], ids=["lda", "wccn", "plda"])
def test_a_background_that_shows_no_variation_within_a_speaker_is_refused(part):
    vectors, owners = corpus(clips=(1, 2))
    with pytest.raises(InputError, match=r"several clips of each speaker.*\[augmentation\]"):
        fit(part, vectors, owners)
    with pytest.raises(InputError, match="several clips of each speaker"):
        fit(part, np.r_[vectors, 3 * vectors], np.r_[owners, owners])
    with pytest.raises(InputError, match="set its shrinkage above 0"):
        fit(replace(part, shrinkage=0), *corpus(speakers=2, clips=(2, 3)))


@pytest.mark.parametrize("part", [Lda(), Plda()], ids=["lda", "plda"])
def test_a_background_of_one_speaker_is_refused(part):
    with pytest.raises(InputError, match="at least two"):
        fit(part, *corpus(speakers=1))


def test_plda_bears_a_dimension_that_never_varies():
    vectors, owners = corpus()
    vectors[:, 0] = vectors[:, 1]
    model = PLAIN_PLDA
    space = fit(replace(model, iterations=100), vectors, owners)
    voice = enrol(model, space, [vectors[:1]])
    assert score(model, space, voice, vectors[1:2]) > score(model, space, voice, vectors[-1:])
