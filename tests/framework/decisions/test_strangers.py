"""The statistics alone, on made-up scores whose true distribution is known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from fewvox.decisions.curves import PSEUDO_IMPOSTOR_RATE
from fewvox.decisions.normalisation import PRIOR_SCORES, ScoreModel
from fewvox.decisions.strangers import Evidence, Strangers


def strangers(rng, clips, speakers, level=0.0, noise=None):
    pairs = noise(size=(clips, speakers)) if noise else rng.normal(size=(clips, speakers))
    return level + 2 * rng.normal(size=(clips, 1)) + pairs


def evidence(rng, speakers, clips=400, noise=None):
    scores, owners = strangers(rng, clips, speakers, noise=noise), np.arange(clips) % speakers
    scores[np.arange(clips), owners] += 8
    return Evidence(scores, owners, scores[:0], owners[:0])


def accepted(model, scores, rate):
    bars = model.thresholds(scores, np.zeros(len(scores), int), np.full(len(scores), rate))
    return np.mean(scores[:, 0] > bars)


def test_the_score_model_recovers_both_variances():
    model = ScoreModel.of(strangers(np.random.default_rng(0), 4000, 5, level=-70))
    found = model.mean, model.clip_variance, model.pair_variance
    assert found == pytest.approx((-70, 4, 1), rel=0.06)


@pytest.mark.parametrize("speakers", [1, 2, 7])
def test_a_prediction_is_the_conditional_normal_distribution(speakers):
    scores = np.random.default_rng(speakers).normal(size=speakers)
    covariance = 4 + 1.5 * np.eye(speakers)
    weights = np.linalg.solve(covariance[1:, 1:], covariance[1:, 0])
    variance = covariance[0, 0] - weights @ covariance[1:, 0]
    scatter = np.var(scores[1:]) * (speakers - 1) if speakers > 1 else 0
    variance *= (PRIOR_SCORES + scatter / 1.5) / (PRIOR_SCORES + max(speakers - 2, 0))
    expected, deviation = ScoreModel(-3, 4, 1.5).predict(np.append(scores, -np.inf)[None])
    assert expected[0, 0] == pytest.approx(-3 + weights @ (scores[1:] + 3))
    assert deviation[0, 0] ** 2 == pytest.approx(variance)


@pytest.mark.parametrize("shape", [stats.norm, stats.t(8), stats.gumbel_l, stats.gumbel_r])
@pytest.mark.parametrize("rate", [0.05, 0.01, 0.001])
def test_the_rate_asked_for_is_met_whatever_the_shape(shape, rate):
    rng = np.random.default_rng(1)

    def noise(size):
        return shape.rvs(size=size, random_state=rng)

    model = Strangers.estimate(evidence(rng, 30, noise=noise))
    assert rate / 3 < accepted(model, strangers(rng, 40_000, 30, noise=noise), rate) < 1.5 * rate


def test_a_lone_speaker_is_judged_by_pseudo_impostors_alone():
    rng = np.random.default_rng(2)
    level, deviation = 30, 5**0.5
    typical = level + deviation * stats.norm.isf(PSEUDO_IMPOSTOR_RATE)
    owners = np.zeros(200, int)
    lone = Evidence(
        strangers(rng, 200, 1, level + 12), owners, strangers(rng, 200, 1, typical), owners
    )
    assert 0.02 < accepted(Strangers.estimate(lone), strangers(rng, 5000, 1, level), 0.05) < 0.07
    assert Strangers.estimate(lone._replace(fewest_speakers=3)) is None
    assert Strangers.estimate(lone._replace(enrolled=lone.pseudo + 1)) is None


def test_one_person_under_two_names_does_not_raise_the_threshold():
    honest = evidence(np.random.default_rng(3), 12)
    doubled = honest._replace(enrolled=honest.enrolled.copy())
    doubled.enrolled[honest.owners == 0, 1] += 7
    doubled.enrolled[honest.owners == 1, 0] += 7
    clean, robust = Strangers.estimate(honest), Strangers.estimate(doubled)
    assert clean.twins(honest.enrolled, honest.owners) == []
    assert robust.twins(doubled.enrolled, doubled.owners) == [(0, 1)]
    np.testing.assert_allclose(robust.curve, clean.curve, atol=0.15)


def test_scores_that_never_vary_give_no_estimate():
    flat = evidence(np.random.default_rng(4), 5)
    assert Strangers.estimate(flat._replace(enrolled=np.ones_like(flat.enrolled))) is None


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    st.integers(1, 9), st.integers(0, 30), st.integers(0, 12), st.floats(1e-6, 1e6), st.floats(0, 1)
)
def test_thresholds_are_finite_ordered_and_follow_the_scale(
    speakers, clips, pseudo_impostors, scale, gaps
):
    rng = np.random.default_rng(clips)
    plain = evidence(rng, speakers, clips)._replace(
        pseudo=strangers(rng, pseudo_impostors, speakers),
        pseudo_owners=np.arange(pseudo_impostors) % speakers,
    )
    plain.enrolled[rng.random(plain.enrolled.shape) < gaps] = -np.inf
    scaled = plain._replace(enrolled=plain.enrolled * scale, pseudo=plain.pseudo * scale)
    if model := Strangers.estimate(plain):
        rates = np.array([0.9, 0.05, 0.01, 1e-6])
        scores, places = strangers(rng, 1, speakers).repeat(4, 0), np.zeros(4, int)
        bars = model.thresholds(scores, places, rates)
        assert np.isfinite(bars).all()
        assert (np.diff(bars) >= 0).all()
        other = Strangers.estimate(scaled).thresholds(scores * scale, places, rates)
        np.testing.assert_allclose(other / scale, bars, atol=1e-5)
