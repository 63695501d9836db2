import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax
from scipy.stats import norm

from fewvox_plugins.mixture_rules import Linear
from fewvox_plugins.models.dtw import Dtw
from fewvox_plugins.models.gmm import BicGmm, Gmm
from fewvox_plugins.models.gmm_ubm import GmmUbm
from fewvox_plugins.models.vq import MultisectionVq, Vq
from modelling import enrol, fit_background, score, wandering

TAKES, TEST = [wandering(0, 40), wandering(1, 33)], wandering(2, 37)


def densities(frames, log_weights, means, variances):
    return norm.logpdf(frames[:, None], means, np.sqrt(variances)).sum(-1) + log_weights


def test_a_gmm_has_the_size_its_rule_gives_and_scores_by_mean_likelihood():
    model = Gmm(Linear())
    voice = enrol(model, None, TAKES, seconds=9.0)
    assert voice.used.sum() == 7
    assert model.parameter_count(voice) == 7 * (2 * 4 + 1)
    expected = logsumexp(densities(TEST, *voice), 1).mean()
    assert score(model, None, voice, TEST) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("clusters", [2, 4])
def test_bic_finds_the_number_of_clusters(clusters):
    rng = np.random.default_rng(0)
    frames = 6 * rng.normal(size=(4, 4))[rng.integers(clusters, size=500)] + rng.normal(
        size=(500, 4)
    )
    assert enrol(BicGmm(candidates=(1, 2, 4, 8)), None, [frames]).used.sum() == clusters


def test_vq_scores_minus_the_mean_distortion():
    voice = enrol(Vq(codewords=6), None, TAKES)
    expected = -cdist(TEST, voice.codewords, "sqeuclidean").min(1).mean()
    assert score(Vq(codewords=6), None, voice, TEST) == pytest.approx(expected, rel=1e-4)


def test_multisection_vq_keeps_to_equal_sections():
    model = MultisectionVq(sections=3, codewords=1)
    voice = enrol(model, None, TAKES)
    sections = np.concatenate([np.arange(len(take)) * 3 // len(take) for take in TAKES])
    means = np.array([np.concatenate(TAKES)[sections == s].mean(0) for s in range(3)])
    expected = -((TEST - means[np.arange(37) * 3 // 37]) ** 2).sum(1).mean()
    assert score(model, None, voice, TEST) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("frames", [1, 9, 37])
def test_dtw_matches_a_plain_dynamic_programme(frames):
    model, test, totals = Dtw(skip_cost=0.7), TEST[:frames], []
    for take in TAKES:
        distances, places = cdist(test, take), np.arange(len(take))
        cost = distances[0] + 0.7 * places
        for row in distances[1:]:
            cost = row + [cost[max(j - 2, 0) : j + 1].min() for j in places]
        totals.append((cost + 0.7 * places[::-1]).min())
    found = score(model, None, enrol(model, None, TAKES), test)
    assert found == pytest.approx(-min(totals) / frames, rel=1e-4)


@pytest.mark.parametrize("top", [3, 8])
def test_gmm_ubm_matches_map_adaptation_in_float64(top):
    model = GmmUbm(mixtures=8, top=top, relevance=4.0)
    background = fit_background(model, [wandering(5, 500)])
    weights, means, variances = (np.asarray(field, float) for field in background)
    frames = np.concatenate(TAKES)
    posteriors = softmax(densities(frames, weights, means, variances), 1)
    adapted = (posteriors.T @ frames + 4 * means) / (posteriors.sum(0)[:, None] + 4)
    universal, own = (densities(TEST, weights, mu, variances) for mu in (means, adapted))
    best = universal >= np.sort(universal, 1)[:, -top, None]
    expected = (logsumexp(own, 1, best) - logsumexp(universal, 1, best)).mean()
    found = score(model, background, enrol(model, background, TAKES), TEST)
    assert found == pytest.approx(expected, abs=1e-4)
