import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from llreval.cllr import cllr as llreval_cllr
from llreval.cllr import min_cllr as llreval_min_cllr
from llreval.pav_rocch import PAV, ROCCH
from scipy.special import logit
from sklearn.metrics import roc_curve

from fewvox.measures import DetectionCurve, cllr, eer_interval

tied_scores = st.lists(st.integers(-4, 4), min_size=1, max_size=30).map(
    lambda values: np.array(values, dtype=np.float32)
)


def labelled(targets, nontargets):
    return np.r_[targets, nontargets], np.r_[np.ones(len(targets)), np.zeros(len(nontargets))]


def scikit_learn_eer(scores, labels, weights=None):
    false_alarms, hits, _ = roc_curve(labels, scores, sample_weight=weights)
    return np.interp(0, false_alarms + hits - 1, false_alarms)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(tied_scores, tied_scores)
def test_eer_and_min_dcf_match_scikit_learn_even_with_ties(targets, nontargets):
    curve = DetectionCurve.from_scores(targets, nontargets)
    scores, labels = labelled(targets, nontargets)
    false_alarms, hits, _ = roc_curve(labels, scores)
    assert curve.eer == pytest.approx(scikit_learn_eer(scores, labels))
    assert curve.min_dcf() == pytest.approx(np.min(1 - hits + 99 * false_alarms))


@pytest.mark.parametrize("prior", [0.01, 0.05, 0.9])
def test_measures_match_llreval(prior):
    generator = np.random.default_rng(0)
    targets, nontargets = generator.normal(3, 2, 3000), generator.normal(-2, 2, 40000)
    curve = DetectionCurve.from_scores(targets, nontargets)
    hull = ROCCH(PAV(*labelled(targets, nontargets)))
    least_cost = hull.Bayes_error_rate(logit(prior)) / min(prior, 1 - prior)
    assert curve.min_dcf(prior) == pytest.approx(least_cost)
    assert cllr(targets, nontargets) == pytest.approx(llreval_cllr(targets, nontargets))
    assert curve.min_cllr == pytest.approx(llreval_min_cllr(PAV(*labelled(targets, nontargets))))
    # llreval reads the EER from the convex hull, which lies just inside the curve.
    assert 0 <= curve.eer - hull.EER() < 0.002


@settings(derandomize=True, deadline=None, max_examples=40)
@given(tied_scores, tied_scores)
def test_min_cllr_matches_llreval_even_with_ties(targets, nontargets):
    expected = llreval_min_cllr(PAV(*labelled(targets, nontargets)))
    found = DetectionCurve.from_scores(targets, nontargets).min_cllr
    assert found == pytest.approx(expected, abs=1e-6)


def test_a_target_with_no_score_is_missed_at_every_threshold():
    targets, nontargets = np.array([-np.inf, 5, 6, 7]), np.array([-np.inf, 0, 1, 2])
    curve = DetectionCurve.from_scores(targets, nontargets)
    assert curve.misses.min() == curve.eer == curve.min_dcf() == 0.25
    assert cllr(targets[:1], nontargets[:1]) == pytest.approx(1)
    assert curve.min_cllr == 0.25


def test_nothing_scored_is_the_worst_result():
    nothing = np.full(3, -np.inf)
    curve = DetectionCurve.from_scores(nothing, nothing)
    assert curve.eer == curve.min_dcf() == curve.min_cllr == 1


def test_eer_interval_matches_a_plain_bootstrap_of_speakers():
    generator = np.random.default_rng(1)
    speaker = np.repeat(np.arange(60), 60)
    is_target = np.tile(np.arange(60) < 12, 60)
    scores = generator.normal(size=3600) + is_target * generator.normal(2.5, 1, 60)[speaker]
    draws = generator.multinomial(60, np.full(60, 1 / 60), size=600)
    plain = [scikit_learn_eer(scores, is_target, times[speaker]) for times in draws]
    curve = DetectionCurve.from_scores(scores[is_target], scores[~is_target])
    assert eer_interval(curve, scores, is_target, speaker) == pytest.approx(
        np.percentile(plain, [2.5, 97.5]), abs=0.006
    )


def test_a_few_perfect_trials_do_not_prove_an_eer_of_zero():
    scores = np.arange(8.0)
    curve = DetectionCurve.from_scores(scores[4:], scores[:4])
    low, high = eer_interval(curve, scores, scores >= 4, np.arange(8) % 4)
    assert low == curve.eer == 0
    assert high > 0.25
