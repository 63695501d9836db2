import numpy as np
import pytest
from scipy import stats

from fewvox.measures import difference_interval, holm_adjusted, rate_interval, sign_flip_p_value
from fewvox.measures.resampling import percentile_interval


@pytest.mark.parametrize("speakers", [8, 40])
def test_interval_covers_the_true_rate_when_errors_cluster_by_speaker(speakers):
    generator = np.random.default_rng(0)
    clips = np.full(speakers, 25)
    intervals = np.array(
        [
            rate_interval(generator.binomial(clips, generator.beta(1, 4, speakers)), clips)
            for _ in range(300)
        ]
    )
    assert 0.89 < np.mean((intervals[:, 0] <= 0.2) & (intervals[:, 1] >= 0.2)) < 0.99


@pytest.mark.parametrize("errors", [0, 7, 50])
def test_one_speaker_gets_wilsons_interval(errors):
    wilson = stats.binomtest(errors, 50).proportion_ci(method="wilson")
    assert rate_interval(np.array([errors]), np.array([50])) == pytest.approx(tuple(wilson))


@pytest.mark.parametrize("speakers", [5, 6, 30])
def test_normal_resamples_give_students_interval(speakers):
    estimates = stats.norm.ppf((np.arange(10**6) + 0.5) / 10**6)
    expected = stats.t.interval(0.95, speakers - 1, scale=np.sqrt(speakers / (speakers - 1)))
    assert percentile_interval(estimates, speakers) == pytest.approx(expected, abs=1e-3)


def test_difference_interval_matches_scipys_bootstrap():
    generator = np.random.default_rng(0)
    extra, clips = generator.integers(-3, 6, 200), generator.integers(5, 30, 200)
    expected = stats.bootstrap(
        (extra, clips),
        lambda extra, clips, axis: extra.sum(axis) / clips.sum(axis),
        paired=True,
        method="percentile",
        random_state=0,
    ).confidence_interval
    assert difference_interval(extra, clips) == pytest.approx(tuple(expected), abs=0.002)


@pytest.mark.parametrize(("speakers", "tolerance"), [(3, 1e-12), (12, 1e-12), (60, 0.02)])
def test_p_value_matches_scipys_permutation_test(speakers, tolerance):
    extra = np.random.default_rng(speakers).integers(-3, 5, speakers)
    expected = stats.permutation_test(
        (extra,), np.sum, permutation_type="samples", n_resamples=20000, random_state=0
    )
    assert sign_flip_p_value(extra) == pytest.approx(expected.pvalue, abs=tolerance)


def test_one_speaker_cannot_make_a_difference_significant():
    assert sign_flip_p_value(np.array([500, 0, 0, 0])) == 1
    assert sign_flip_p_value(np.zeros(30)) == 1


def test_holm():
    adjusted = holm_adjusted(np.array([0.04, 0.01, 0.03, 0.6]))
    assert adjusted == pytest.approx([0.09, 0.04, 0.09, 0.6])
