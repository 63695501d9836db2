from dataclasses import replace

import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from scipy.stats import norm

from fewvox_plugins.models.chmm import ContinuousHmm
from fewvox_plugins.models.dhmm import DiscreteHmm
from fewvox_plugins.models.hmvqm import Hmvqm
from modelling import enrol, fit_background, score, wandering

TAKES, TEST, OTHERS = [wandering(0, 40), wandering(1, 33)], wandering(2, 37), [wandering(3, 120)]


def matrix_of(transitions):
    states = transitions.shape[1]
    diagonals = np.exp(transitions.astype(float))
    return sum(np.diag(diagonals[move, : states - move], move) for move in range(3))


def recursions(b, a):
    """Equations 1, 2 and 4 in float64 and the probability domain."""
    frames, states = b.shape
    alpha, beta = np.zeros((2, frames, states))
    alpha[0, 0], beta[-1, -1] = b[0, 0], 1
    for t in range(1, frames):
        alpha[t] = alpha[t - 1] @ a * b[t]
        beta[-1 - t] = a @ (b[-t] * beta[-t])
    total = alpha[-1, -1]
    moves = sum(np.outer(alpha[t], b[t + 1] * beta[t + 1]) * a for t in range(frames - 1))
    return alpha * beta / total, moves / total, np.log(total)


def hmvqm_emissions(frames, codewords):
    return np.exp(-np.stack([cdist(frames, book, "sqeuclidean").min(1) for book in codewords], 1))


@pytest.mark.parametrize(("eta", "neighbours"), [(0.5, 3), (1.0, 1), (0.0, 3)])
def test_the_hmvqm_update_follows_the_papers_equations(eta, neighbours):
    model = Hmvqm(states=4, codewords=3, global_codewords=16, eta=eta, neighbours=neighbours)
    background = fit_background(model, OTHERS)
    before, after = (enrol(replace(model, iterations=n), background, TAKES) for n in (0, 1))
    books, shared = before.emitters.codewords.astype(float), np.asarray(background.codewords, float)
    sums, counts, moves = np.zeros_like(books), np.zeros(books.shape[:2]), 0
    for take in TAKES:
        gamma, taken, _ = recursions(hmvqm_emissions(take, books), matrix_of(before.transitions))
        moves = moves + taken
        for x, occupancy in zip(take, gamma, strict=True):
            distances = ((x - shared) ** 2).sum(1)
            nearest = distances.argsort()[:neighbours]
            d = distances[nearest]
            w = (1 - d / d.sum()) / (neighbours - 1) if neighbours > 1 else np.ones(1)
            for state, book in enumerate(books):
                cell = ((x - book) ** 2).sum(1).argmin()
                sums[state, cell] += (x + eta * w @ shared[nearest]) * occupancy[state]
                counts[state, cell] += (1 + eta * w.sum()) * occupancy[state]
    np.testing.assert_allclose(after.emitters.codewords, sums / counts[..., None], atol=1e-4)
    expected = moves / moves.sum(1, keepdims=True)
    np.testing.assert_allclose(matrix_of(after.transitions), expected, atol=2e-3)

    emissions = hmvqm_emissions(TEST, after.emitters.codewords)
    total = recursions(emissions, matrix_of(after.transitions))[2]
    assert score(model, background, after, TEST) == pytest.approx(total / len(TEST), abs=1e-4)


@pytest.mark.filterwarnings("ignore::DeprecationWarning:hmmlearn")
@pytest.mark.parametrize("codebook", ["shared", "speaker"])
def test_the_discrete_hmm_matches_hmmlearn(codebook):
    model = DiscreteHmm(states=3, symbols=8, codebook=codebook, symbol_floor=1e-12)
    background = fit_background(model, OTHERS)
    before, after = (enrol(replace(model, iterations=n), background, TAKES) for n in (0, 2))
    codewords = (background or after.emitters.own_codebook).codewords
    *takes, test = (cdist(clip, codewords).argmin(1)[:, None] for clip in (*TAKES, TEST))

    class EndingLast(CategoricalHMM):
        def _compute_log_likelihood(self, symbols):
            emissions = super()._compute_log_likelihood(symbols)
            emissions[-1, :-1] = -np.inf
            return emissions

    peer = EndingLast(3, n_features=8, n_iter=2, init_params="", params="te")
    table = np.exp(before.emitters.log_probabilities.T.astype(float))
    peer.startprob_, peer.transmat_ = np.eye(3)[0], matrix_of(before.transitions)
    peer.emissionprob_ = table / table.sum(1, keepdims=True)
    peer.fit(np.concatenate(takes), [len(take) for take in takes])
    found = np.exp(after.emitters.log_probabilities.T)
    np.testing.assert_allclose(found, peer.emissionprob_, atol=2e-3)
    np.testing.assert_allclose(matrix_of(after.transitions), peer.transmat_, atol=2e-3)
    total = recursions(found.T[test[:, 0]].astype(float), matrix_of(after.transitions))[2]
    assert score(model, background, after, TEST) == pytest.approx(total / len(TEST), abs=1e-4)


def test_the_continuous_hmm_scores_by_its_densities_and_gains_from_training():
    model = ContinuousHmm(states=3, variance_floor=0.01)
    untrained, voice = enrol(replace(model, iterations=0), None, TAKES), enrol(model, None, TAKES)
    weights, means, variances = (field.astype(float) for field in voice.emitters)
    densities = norm.logpdf(TEST[:, None, None], means, np.sqrt(variances)).sum(-1) + weights
    total = recursions(np.exp(logsumexp(densities, -1)), matrix_of(voice.transitions))[2]
    assert score(model, None, voice, TEST) == pytest.approx(total / len(TEST), abs=1e-4)
    assert score(model, None, voice, TAKES[0]) > score(model, None, untrained, TAKES[0])


@pytest.mark.parametrize(
    ("model", "published"),
    [
        (Hmvqm(), 625),
        (Hmvqm(states=7), 889),
        (Hmvqm(states=10), 1300),
        (Hmvqm(states=3, codewords=3), 225),
        (DiscreteHmm(symbols=64), 1881),
        (DiscreteHmm(), 3737),
        (DiscreteHmm(states=7, symbols=64), 2033),
        (DiscreteHmm(states=7), 4017),
        (DiscreteHmm(states=10, symbols=64), 2276),
        (DiscreteHmm(states=10), 4452),
        (DiscreteHmm(states=3, symbols=64), 1737),
    ],
)
def test_parameter_counts_are_the_papers(model, published):
    model, takes = replace(model, iterations=0), [wandering(0, 60, dim=24)]
    voice = enrol(model, fit_background(model, takes), takes)
    assert model.parameter_count(voice) == published
