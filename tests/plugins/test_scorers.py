from dataclasses import replace

import jax
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from fewvox import CohortScores, InputError, Scores
from fewvox.pipeline.scoring.chain import apply_step
from fewvox_plugins.scorers.calibration import Calibration
from fewvox_plugins.scorers.fusion import Fusion
from fewvox_plugins.scorers.normalisation import AdaptiveSNorm, SNorm, Standardise, TNorm, ZNorm

BRANCHES, CLIPS, VOICES, COHORT = 2, 5, 4, 12


@pytest.fixture
def scores():
    rng = np.random.default_rng(0)

    def side(items):
        values = 3 * rng.normal(size=(BRANCHES, items, COHORT)) - 40
        return CohortScores(values, rng.random((items, COHORT)) < 0.8)

    values, valid = rng.normal(size=(BRANCHES, CLIPS, VOICES)) - 38, np.ones((CLIPS, VOICES), bool)
    valid[0, 1] = False
    return Scores(values, valid, np.ones(CLIPS), np.ones(VOICES), side(CLIPS), side(VOICES))


@pytest.mark.parametrize(
    ("scorer", "voice_share", "top"),
    [
        (ZNorm(), 1, COHORT),
        (TNorm(), 0, COHORT),
        (SNorm(), 0.5, COHORT),
        (AdaptiveSNorm(4), 0.5, 4),
    ],
)
def test_cohort_normalisation_matches_a_loop(scores, scorer, voice_share, top):
    found = scorer.apply(None, jax.device_put(scores)).values
    for branch, clip, voice in np.ndindex(found.shape):
        expected = 0
        for share, side, item in [
            (voice_share, scores.voice_cohort, voice),
            (1 - voice_share, scores.clip_cohort, clip),
        ]:
            others = np.sort(side.values[branch, item, side.valid[item]])[-top:]
            expected += share * (scores.values[branch, clip, voice] - others.mean()) / others.std()
        assert found[branch, clip, voice] == pytest.approx(expected, abs=1e-4)


def test_standardising_ignores_invalid_pairs(scores):
    found = np.asarray(Standardise().apply(None, jax.device_put(scores)).values)
    np.testing.assert_allclose(found.mean(2, where=scores.valid), 0, atol=1e-4)
    np.testing.assert_allclose(found.std(2, where=scores.valid), 1, atol=1e-4)


def test_fusion_weighs_the_cohorts_scores_too(scores):
    square = np.ones((2, COHORT, COHORT)), np.ones((COHORT, COHORT), bool)
    within = Scores(*square, np.ones(COHORT), np.ones(COHORT))
    fused, _ = apply_step(Fusion((0.7, 0.3)), None, scores, within)
    for found, before in [(fused, scores), (fused.clip_cohort, scores.clip_cohort)]:
        expected = 0.7 * before.values[:1] + 0.3 * before.values[1:]
        np.testing.assert_allclose(found.values, expected, rtol=1e-6)
    with pytest.raises(InputError, match="3 weights for 2 branches"):
        Fusion((1.0, 1.0, 1.0)).apply(None, scores)


def test_fusion_moves_from_the_short_weights_as_a_clip_grows():
    values = np.random.default_rng(0).normal(size=(2, 4, 3)).astype("f")
    block = Scores(values, np.ones((4, 3), bool), np.array([0.2, 0.6, 0.9, 5]), np.ones(3))
    fused = Fusion((0.4, 0.6), short_gains=(2.5, 0)).apply(None, jax.device_put(block))
    share = np.array([0, 0, 0.3, 0.6])[:, None]
    expected = (1 - share) * values[0] + share * values[1]
    np.testing.assert_allclose(fused.values[0], expected, atol=1e-6)
    with pytest.raises(InputError, match="1 short_gains for 2 branches"):
        Fusion(short_gains=(1.0,)).apply(None, block)


@pytest.mark.parametrize(("telephone", "weights"), [(False, [0.4, 0.6]), (True, [0.8, 0])])
def test_fusion_takes_the_telephone_gains_in_that_band(telephone, weights):
    values, seconds = np.random.default_rng(0).normal(size=(2, 2, 2)), np.full(2, 3.0)
    block = Scores(values, np.ones((2, 2), bool), seconds, seconds, in_telephone_band=telephone)
    fused = Fusion((0.4, 0.6), telephone_gains=(2, 0)).apply(None, jax.device_put(block))
    np.testing.assert_allclose(fused.values[0], np.tensordot(weights, values, 1), atol=1e-6)


@pytest.mark.filterwarnings("ignore::FutureWarning:sklearn")
def test_calibration_matches_balanced_logistic_regression():
    rng = np.random.default_rng(1)
    targets = rng.random((200, 20)) < 0.1
    values = (rng.normal(size=(2, 200, 20)) + 1.5 * targets) * np.array([4, 0.1])[
        :, None, None
    ] - 30
    scores = Scores(values, np.ones_like(targets), np.ones(200), np.ones(20))
    found = Calibration().apply(Calibration().fit(scores, targets), scores).values
    trials = values.reshape(2, -1).T + 30
    peer = LogisticRegression(C=1e9, class_weight="balanced", tol=1e-9).fit(trials, targets.ravel())
    np.testing.assert_allclose(found.ravel(), peer.decision_function(trials), atol=0.05)


@pytest.mark.parametrize(
    ("other", "leader", "expected"),
    [
        (0.4, 0.9, 0.9 + 0.5 * 0.4),
        (0.4, 0.5 * 2 / 3, 0.5 * 2 / 3 + 0.5 * 0.4 / 2),
        (-0.4, 0.9, 0.9),
        (0.4, 0.2, 0.2),
    ],
    ids=["alike", "half open", "negative", "unlike"],
)
def test_gated_fusion_adds_only_where_the_recordings_are_alike(other, leader, expected):
    seconds = np.full(1, 2.0)
    block = Scores(np.reshape([other, leader], (2, 1, 1)), np.ones((1, 1), bool), seconds, seconds)
    fused = Fusion((0.5, 1), "gated").apply(None, jax.device_put(block))
    assert fused.values.item() == pytest.approx(expected)


def test_ranking_fusion_keeps_the_gated_order_and_the_leaders_best_score():
    random = np.random.default_rng(0)
    values, valid = random.uniform(-1, 1, (2, 50, 6)).astype("f"), random.random((50, 6)) < 0.7
    valid[0], valid[1:, 0] = False, True
    block = jax.device_put(Scores(values, valid, np.full(50, 2.0), np.full(6, 9.0)))
    gated, ranked = (
        Fusion((0.5, 1), mode).apply(None, replace(block, has_all_voices=True)).values[0]
        for mode in ("gated", "ranking")
    )
    assert np.isfinite(ranked).all()
    gated, ranked, leader = (np.where(valid, x, -np.inf)[1:] for x in (gated, ranked, values[1]))
    np.testing.assert_array_equal(ranked.argsort(1), gated.argsort(1))
    np.testing.assert_allclose(ranked.max(1), leader.max(1), atol=1e-6)
    assert (ranked.argmax(1) != leader.argmax(1)).any()
    np.testing.assert_array_equal(Fusion((0.5, 1), "ranking").apply(None, block).values, values[1:])
