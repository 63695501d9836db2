"""The statistics alone, on made-up scores whose true distribution is known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace as changed
from scipy import stats

from fewvox.decisions import estimated_prior
from fewvox.decisions.calibration import Calibration, Prior, Trials

PRIOR = Prior(mean=0, clip_deviation=2, pair_deviation=1)
NO_ROOMS = np.array(-np.inf)


def trials(scores, seconds=2.0, snr_db=40.0):
    clips, speakers = scores.shape
    return Trials(scores, np.full(clips, seconds), np.full(clips, snr_db), np.full(speakers, 10.0))


def strangers(rng, clips, speakers, level=0.0, shape=stats.norm):
    pairs = shape.rvs(size=(clips, speakers), random_state=rng)
    return level + 2 * rng.normal(size=(clips, 1)) + pairs


def probes(rng, speakers, clips=400, **options):
    scores, owners = strangers(rng, clips, speakers, **options), np.arange(clips) % speakers
    scores[np.arange(clips), owners] += 8
    return trials(scores), owners


def named(calibration, scores, rate):
    bars = calibration.thresholds(trials(scores), NO_ROOMS, rate, among_all=True)
    return np.mean((scores > bars).any(1))


@pytest.mark.parametrize("speakers", [1, 2, 7])
def test_a_stranger_has_the_conditional_normal_distribution(speakers):
    scores = np.random.default_rng(speakers).normal(size=speakers)
    covariance = 4 + np.eye(speakers)
    weights = np.linalg.solve(covariance[1:, 1:], covariance[1:, 0])
    mean, deviation = Calibration(PRIOR, -3).strangers(trials(np.append(scores, -np.inf)[None]))
    assert mean[0, 0] == pytest.approx(-3 + weights @ (scores[1:] + 3))
    assert deviation[0, 0] ** 2 == pytest.approx(covariance[0, 0] - weights @ covariance[1:, 0])


@pytest.mark.parametrize("speakers", [1, 4, 30])
def test_a_true_prior_meets_the_rate_with_no_evidence(speakers):
    scores = strangers(np.random.default_rng(0), 20_000, speakers)
    assert named(Calibration(PRIOR, 0), scores, 0.05) == pytest.approx(0.05, abs=0.006)


@pytest.mark.parametrize(
    "shape", [stats.norm(0, 1.6), stats.t(12), stats.gumbel_l, stats.skewnorm(2)]
)
def test_a_large_gallery_corrects_a_wrong_prior(shape):
    rng = np.random.default_rng(1)
    fitted = Calibration.fit(PRIOR, *probes(rng, 60, level=3, shape=shape))
    scores = strangers(rng, 10_000, 60, level=3, shape=shape)
    assert named(fitted, scores, 0.05) < 0.1
    assert named(fitted, scores, 0.5) > 0.02


def test_a_guess_allows_for_each_clips_own_scatter():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(4000, 60)) * rng.choice([0.5, 1.3], (4000, 1))
    known, guess = (Calibration(changed(PRIOR, is_guess=each), 0) for each in (False, True))
    assert named(guess, scores, 0.05) < 0.06 < 0.15 < named(known, scores, 0.05)


def test_evidence_counts_for_more_as_the_gallery_grows():
    rng = np.random.default_rng(2)
    means = [Calibration.fit(PRIOR, *probes(rng, size, level=1)).mean for size in (1, 3, 9, 80)]
    assert means[0] == 0
    np.testing.assert_allclose(means[1:], [2 / 10, 8 / 16, 79 / 87], atol=0.12)


def test_the_ratio_is_that_of_two_normal_densities():
    scores = np.linspace(-4, 12, 9)[:, None]
    ratios = Calibration(PRIOR, 0).log_ratios(trials(scores), NO_ROOMS)
    owner, stranger = (stats.norm(mean * 5**0.5, 5**0.5) for mean in (PRIOR.separation, 0))
    np.testing.assert_allclose(ratios, owner.logpdf(scores) - stranger.logpdf(scores))


def test_short_or_noisy_speech_says_less_against_a_speaker():
    low = np.array([[-2.0]])
    usual, short, noisy = (
        Calibration(PRIOR, 0).log_ratios(trials(low, *qualities), NO_ROOMS).item()
        for qualities in [(2, 40), (0.4, 40), (2, 8)]
    )
    assert usual < min(short, noisy) < 0


def test_a_room_raises_only_its_own_speakers_threshold():
    calibration, tests = Calibration(changed(PRIOR, room_slope=1), 0), trials(np.zeros((1, 3)))
    plain = calibration.thresholds(tests, NO_ROOMS, 0.05)[0]
    found = calibration.thresholds(tests, np.array([-9, 6, -np.inf]), 0.05)[0]
    np.testing.assert_allclose(found, [plain[0], stats.norm.isf(0.05, 6, 5**0.5), plain[2]])


def test_one_person_under_two_names_does_not_raise_the_threshold():
    honest, owners = probes(np.random.default_rng(3), 12)
    doubled = replace(honest, scores=honest.scores.copy())
    doubled.scores[owners == 0, 1] += 7
    doubled.scores[owners == 1, 0] += 7
    clean, robust = (Calibration.fit(PRIOR, each, owners) for each in (honest, doubled))
    assert clean.twins(honest, owners, NO_ROOMS) == set()
    assert robust.twins(doubled, owners, NO_ROOMS) == {(0, 1)}
    assert robust.width == pytest.approx(clean.width, abs=0.03)


def test_an_estimated_prior_recovers_both_variances():
    scores = strangers(np.random.default_rng(0), 4000, 5, level=-70)
    prior = estimated_prior.from_impostors(scores, hears_room=False)
    deviations = np.array([prior.clip_deviation, prior.pair_deviation]) / estimated_prior.WIDENING
    assert (prior.mean, *deviations) == pytest.approx((-70, 2, 1), rel=0.03)
    assert estimated_prior.from_impostors(np.ones((9, 5)), hears_room=False) is None


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(1, 9), st.integers(0, 30), st.floats(1e-6, 1e6), st.floats(0, 1))
def test_thresholds_are_finite_ordered_and_follow_the_scale(speakers, clips, scale, gaps):
    rng = np.random.default_rng(clips)
    plain, owners = probes(rng, speakers, clips)
    plain.scores[rng.random(plain.scores.shape) < gaps] = -np.inf
    test, bars = strangers(rng, 1, speakers), []
    for factor in (1, scale):
        if prior := estimated_prior.from_impostors(plain.scores * factor, hears_room=False):
            fitted = Calibration.fit(prior, trials(plain.scores * factor), owners)
            found = [
                fitted.thresholds(trials(test * factor), NO_ROOMS, r) for r in (0.9, 0.05, 1e-6)
            ]
            bars.append(np.ravel(found)[::speakers] / factor)
    if bars:
        assert np.isfinite(bars).all()
        assert (np.diff(bars[0]) > 0).all()
        np.testing.assert_allclose(*bars, atol=1e-5)
