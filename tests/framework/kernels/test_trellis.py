from itertools import product

import jax
import numpy as np
import pytest
from hmmlearn.base import BaseHMM
from scipy.special import logsumexp

from fewvox import kernels
from fewvox.pipeline.training.takes import as_takes

forward, viterbi = jax.jit(kernels.forward), jax.jit(kernels.viterbi)
forward_backward = jax.jit(kernels.forward_backward)
PADDED = 8


def random_transitions(rng, states):
    return np.asarray(kernels.reestimate_transitions(rng.uniform(0.2, 1, (3, states))))


def all_paths(emissions, transitions):
    """Every legal path, with its log probability."""
    frames, states = emissions.shape
    for moves in product(range(3), repeat=frames - 1):
        path = np.cumsum([0, *moves])
        if path[-1] == min(states - 1, 2 * (frames - 1)):
            moving = sum(float(transitions[m, s]) for m, s in zip(moves, path, strict=False))
            yield path, moves, moving + emissions[np.arange(frames), path].sum()


@pytest.mark.parametrize("states", [1, 2, 5])
@pytest.mark.parametrize("frames", [1, 2, 3, 7])
def test_forward_and_viterbi_match_enumeration(states, frames):
    rng = np.random.default_rng([states, frames])
    emissions, transitions = 3 * rng.normal(size=(PADDED, states)), random_transitions(rng, states)
    mask = np.arange(PADDED) < frames
    paths = list(all_paths(emissions[:frames], transitions))
    scores = [score for *_, score in paths]
    assert forward(emissions, transitions, mask) == pytest.approx(logsumexp(scores), abs=1e-4)
    assert viterbi(emissions, transitions, mask) == pytest.approx(max(scores), abs=1e-4)
    marks = jax.grad(viterbi)(emissions, transitions, mask)
    assert marks[:frames].argmax(1).tolist() == paths[np.argmax(scores)][0].tolist()


@pytest.mark.parametrize("lengths", [(6, 4), (1, 2, 7), (5,)])
def test_forward_backward_matches_enumeration_for_takes_end_to_end(lengths):
    rng, states = np.random.default_rng(lengths), 4
    transitions = random_transitions(rng, states)
    each = [3 * rng.normal(size=(length, states)) - 50 for length in lengths]
    takes = as_takes(each, 12)
    posteriors, moves, start = np.zeros((12, states)), np.zeros((3, states)), 0
    for emissions in each:
        paths = list(all_paths(emissions, transitions))
        total = logsumexp([score for *_, score in paths])
        for path, taken, score in paths:
            posteriors[start + np.arange(len(path)), path] += np.exp(score - total)
            np.add.at(moves, (np.array(taken, int), path[:-1]), np.exp(score - total))
        start += len(emissions)
    found = forward_backward(takes.values, transitions, takes.position, takes.length, takes.mask)
    np.testing.assert_allclose(found[0], posteriors, atol=1e-4)
    np.testing.assert_allclose(found[1], moves, atol=1e-4)


class GivenEmissions(BaseHMM):
    def _compute_log_likelihood(self, emissions):
        return emissions


def test_a_long_clip_matches_hmmlearn():
    rng, frames, states = np.random.default_rng(0), 400, 7
    transitions, emissions = random_transitions(rng, states), 2 * rng.normal(size=(frames, states))
    peer = GivenEmissions(states)
    peer.startprob_ = np.eye(states)[0]
    matrix = sum(np.diag(np.exp(transitions[move, : states - move]), move) for move in range(3))
    peer.transmat_ = matrix / matrix.sum(1, keepdims=True)
    ending_last = emissions.copy()
    ending_last[-1, :-1] = -1e9
    expected, posteriors = peer.score_samples(ending_last)
    takes = as_takes([emissions], frames)
    assert forward(emissions, transitions, takes.mask) == pytest.approx(expected, rel=1e-5)
    found, _ = forward_backward(emissions, transitions, takes.position, takes.length, takes.mask)
    np.testing.assert_allclose(found, posteriors, atol=5e-4)


def test_trailing_batch_axes_equal_one_at_a_time():
    rng = np.random.default_rng(1)
    emissions, transitions = rng.normal(size=(PADDED, 5, 3)), random_transitions(rng, 5)
    mask = np.arange(PADDED)[:, None] < np.array([2, 8, 5])
    singly = [forward(emissions[..., i], transitions, mask[:, i]) for i in range(3)]
    np.testing.assert_allclose(forward(emissions, transitions[..., None], mask), singly, atol=1e-5)


def test_a_state_never_left_keeps_usable_transitions():
    moves = np.array([[5, 0, 3], [0, 0, 0], [1, 0, 0]], np.float32)
    shares = np.exp(kernels.reestimate_transitions(moves))
    np.testing.assert_allclose(shares.sum(0), 1, rtol=1e-6)
    np.testing.assert_allclose(shares[:, 1], [0.5, 0.5, 0], rtol=1e-6)
    assert shares[1, 0] > 0
