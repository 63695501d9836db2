import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fewvox_plugins.models.chmm import ContinuousHmm
from fewvox_plugins.models.dhmm import DiscreteHmm
from fewvox_plugins.models.dtw import Dtw
from fewvox_plugins.models.gmm import BicGmm, Gmm
from fewvox_plugins.models.gmm_ubm import GmmUbm
from fewvox_plugins.models.hmvqm import Hmvqm
from fewvox_plugins.models.vq import MultisectionVq, Vq
from modelling import enrol, fit_background, score, wandering

MODELS = [
    Hmvqm(global_codewords=16),
    DiscreteHmm(symbols=16),
    DiscreteHmm(symbols=16, codebook="speaker"),
    ContinuousHmm(),
    Gmm(),
    BicGmm(candidates=(2, 16)),
    GmmUbm(mixtures=16),
    Vq(),
    MultisectionVq(),
    Dtw(),
]
each_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)

clips = st.builds(
    lambda seed, frames, scale, offset: scale * wandering(seed, frames) + offset,
    st.integers(0, 99),
    st.integers(1, 16),
    st.sampled_from([0, 1e-6, 1, 1e3]),
    st.sampled_from([0, -1e4]),
)


def score_of(model, takes, test):
    background = fit_background(model, takes)
    return score(model, background, enrol(model, background, takes), test)


@each_model
@pytest.mark.parametrize(
    ("takes", "test"),
    [
        pytest.param([np.ones((16, 4))], np.ones((9, 4)), id="constant"),
        pytest.param([wandering(0, 1)], wandering(1, 30), id="one frame to enrol"),
        pytest.param([wandering(0, 2), wandering(1, 2)], wandering(1, 30), id="states unvisited"),
        pytest.param([wandering(0, 16)], wandering(1, 1), id="too short to reach the last state"),
        pytest.param([wandering(0, 16)], wandering(1, 30) + 50, id="far from anything seen"),
    ],
)
def test_hard_cases_score_within_reason(model, takes, test):
    assert abs(score_of(model, takes, test)) < 1e9


def test_a_symbol_never_seen_costs_no_more_than_the_floor():
    model, low, high = DiscreteHmm(symbols=16), wandering(0, 60) - 9, wandering(1, 60) + 9
    background = fit_background(model, [low, high])
    unseen = score(model, background, enrol(model, background, [low]), high)
    assert unseen == pytest.approx(np.log(model.symbol_floor), abs=0.3)


@each_model
@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(takes=st.lists(clips, min_size=1, max_size=1), test=clips)
def test_any_frames_give_a_finite_score(model, takes, test):
    assert abs(score_of(model, takes, test)) < 1e20
