import numpy as np
import pytest
from sklearn.metrics import top_k_accuracy_score

from fewvox.measures import best_guesses, open_set_rates, true_ranks


@pytest.mark.parametrize("top", [1, 2, 5])
def test_ranks_match_scikit_learn(top):
    generator = np.random.default_rng(0)
    truth = generator.integers(8, size=300)
    scores = generator.normal(size=(300, 8)) + np.eye(8)[truth]
    assert np.mean(true_ranks(scores, truth) <= top) == top_k_accuracy_score(truth, scores, k=top)
    assert np.array_equal(best_guesses(scores, truth), scores.argmax(axis=1))


def test_a_tie_or_a_missing_score_is_never_right():
    scores = np.array([[1, 1, 0], [-np.inf] * 3, [-np.inf, 0, -np.inf], [2, 1, -np.inf]])
    truth = np.zeros(4, dtype=int)
    assert true_ranks(scores, truth).tolist() == [2, np.inf, np.inf, 1]
    assert best_guesses(scores, truth).tolist() == [1, -1, 1, 0]


def test_open_set_rates():
    rates = open_set_rates(
        right=np.array([True, True, True, False]),
        named=np.array([True, True, False, True]),
        strangers_named=np.arange(10) < 1,
    )
    assert (rates.accepted_and_right, rates.accepted_and_wrong) == (0.5, 0.25)
    assert (rates.strangers, rates.strangers_named) == (10, 0.1)
