import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from fewvox.experiments.comparisons import Comparison
from made_up_results import made_up_result, result_from


def test_a_clip_with_no_score_is_an_error_and_a_miss():
    scores = [[3, 0], [0, 3], [3, 1], [-np.inf, -np.inf]]
    result = result_from(scores, [0, 1, 0, 1], ["a", "b"])
    assert (result.tests, result.error_rate, result.eer) == (4, 0.25, 0.25)
    assert result.per_speaker == {"a": {"errors": 0, "tests": 2}, "b": {"errors": 1, "tests": 2}}


def test_a_voice_that_cannot_be_scored_is_not_a_free_rejection():
    result = result_from([[1, 2, -np.inf], [2, 1, -np.inf]], [0, 1], ["a", "b", "c"])
    assert result.eer == 1


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.data(), st.integers(1, 6), st.integers(1, 4))
def test_any_scores_give_finite_json_and_intervals_that_hold_their_rates(data, clips, speakers):
    values = st.sampled_from([-np.inf, -1e30, -1, 0, 1, 1e30])
    scores = data.draw(arrays(np.float64, (clips, speakers), elements=values))
    truth = data.draw(arrays(np.int64, clips, elements=st.integers(0, speakers - 1)))
    found = result_from(scores, truth, list("abcd")[:speakers]).to_dict()
    assert json.loads(json.dumps(found, allow_nan=False)) == found
    for measure in ("error_rate", "eer"):
        if found[measure] is not None:
            low, high = found[f"{measure}_interval"]
            assert 0 <= low <= found[measure] <= high <= 1


def test_only_a_complete_trial_list_can_be_ranked():
    result = made_up_result()
    assert np.array_equal(result.trials.as_rankings().scores, result.rankings.scores)
    repeated = replace(result.trials, clip_index=np.zeros_like(result.trials.clip_index))
    assert repeated.as_rankings() is None


@pytest.mark.parametrize("ranked", [True, False])
def test_a_real_difference_is_significant_and_noise_is_not(ranked):
    results = [
        made_up_result("weak", 1.5, seed=1),
        made_up_result("weak again", 1.5, seed=2),
        made_up_result("strong", 3, seed=3),
    ]
    comparison = Comparison(results if ranked else [replace(r, rankings=None) for r in results])
    noise, real, _ = comparison.differences
    assert comparison.measure == ("error_rate" if ranked else "eer")
    assert comparison.best.recipe == real.second == "strong"
    assert real.significant
    assert real.interval[0] < real.difference < real.interval[1] < 0
    assert not noise.significant
    assert noise.interval[0] < 0 < noise.interval[1]


def test_a_sweep_sets_its_best_point_against_the_rest():
    sweep = Comparison([made_up_result(separation=n, settings={"n": n}) for n in (1, 3, 2)])
    pairs = [(pair.first, pair.second) for pair in sweep.differences]
    assert pairs == [("n=3", "n=1"), ("n=3", "n=2")]


def test_recipes_are_set_against_each_other_at_each_setting():
    results = [
        made_up_result(recipe, separation, seed=n, settings={"n": n}, has_rivals=True)
        for recipe, separation in (("a", 1.7), ("b", 2))
        for n in (1, 2)
    ]
    pairs = Comparison(results).differences
    assert [(each.first, each.second) for each in pairs] == [
        ("a, n=1", "b, n=1"),
        ("a, n=2", "b, n=2"),
    ]
    alone = [Comparison(results[n::2]).differences[0].p_value for n in range(2)]
    assert min(each.p_value for each in pairs) == pytest.approx(2 * min(alone))


def test_picking_the_best_of_equal_points_finds_no_more_differences_than_chance_allows():
    def p_values(sweep):
        points = [
            made_up_result(speakers=13, seed=20 * sweep + n, settings={"n": n}) for n in range(20)
        ]
        return [pair.p_value for pair in Comparison(points).differences]

    smallest = np.array([min(p_values(sweep)) for sweep in range(40)])
    assert np.mean(smallest < 0.25) <= 0.25


def test_a_large_sweep_can_still_show_a_real_difference():
    points = [
        made_up_result(separation=1 if n else 4, speakers=40, seed=n, settings={"n": n})
        for n in range(50)
    ]
    assert all(pair.significant for pair in Comparison(points).differences)
