"""A cohort that is given apart from the background."""

from dataclasses import replace

import numpy as np
import pytest

import fewvox
from fewvox import FewvoxWarning, InputError
from fewvox.experiments import caveats
from fewvox.pipeline.training.separate_cohort import SeparateCohort
from fewvox.synthetic import speech_clips

ENERGY = {"detector": "energy"}
COHORT = speech_clips(range(30, 36), 2, seconds=2.0)


@pytest.fixture(scope="module")
def normalised(enrol, test):
    return fewvox.evaluate("voice", enrol, test, settings=ENERGY, cohort=COHORT, scorers=["t-norm"])


def test_t_norm_is_that_of_the_shipped_model_s_own_scores(enrol, test, normalised):
    recipe, clips = fewvox.load_recipe("voice", ENERGY), fewvox.Corpus(test)
    # Each member of the cohort holds out its last take.
    members = fewvox.Corpus(COHORT).spoken().clips[::2]
    raw, impostors = (
        fewvox.Recogniser.train(recipe, fewvox.Corpus(voices)).score(clips)
        for voices in (enrol, members)
    )
    expected = (raw - impostors.mean(1, keepdims=True)) / impostors.std(1, keepdims=True)
    np.testing.assert_allclose(normalised.rankings.scores, expected, atol=2e-3)
    assert normalised.caveats == []


def test_size_counts_a_projection_that_is_stored_as_integers(normalised):
    assert normalised.shared_parameters > 600 * 4008
    assert normalised.to_dict()["parameters_per_voice"] == 601 + 160


def test_a_trained_file_holds_the_cohort_and_knows_its_speakers(enrol, test, normalised, tmp_path):
    job = {"settings": ENERGY, "scorers": ["t-norm"]}
    fewvox.train_background("voice", cohort=COHORT, output=tmp_path / "file", **job)
    result = fewvox.evaluate("voice", enrol, test, background=tmp_path / "file", **job)
    np.testing.assert_allclose(result.rankings.scores, normalised.rankings.scores, atol=1e-5)
    with pytest.raises(InputError, match="was learnt from synthetic-30"):
        fewvox.Gallery(tmp_path / "gallery").enrol(
            COHORT[:2],
            recipe=fewvox.load_recipe("voice", ENERGY | {"scorers": ["t-norm"]}),
            background=tmp_path / "file",
        )
    with pytest.raises(InputError, match="a cohort must be speech"):
        fewvox.evaluate("voice", enrol, test, cohort=tmp_path / "file", **job)


def test_a_cohort_that_holds_the_tested_is_reported(enrol, test):
    job = {"settings": ENERGY, "scorers": ["t-norm"]}
    by_name = [*COHORT, *speech_clips([3], [9], seconds=2.0)]
    assert fewvox.evaluate("vq", enrol, test, cohort=by_name, **job).caveats == [caveats.IN_COHORT]
    by_audio = [*COHORT, replace(test[0], speaker="other")]
    with pytest.warns(FewvoxWarning, match="in both cohort and test"):
        result = fewvox.evaluate("vq", enrol, test, cohort=by_audio, **job)
    assert result.caveats == [caveats.IN_COHORT]


def test_thresholds_can_leave_a_speaker_out_of_both_parts(enrol):
    models = fewvox.Background(fewvox.Corpus(enrol[:6]))
    both = SeparateCohort(fewvox.Corpus([*COHORT, *enrol[2:4]]), models)
    heard = both.heard(fewvox.Corpus(enrol))
    rest = both.without(heard[enrol[2].speaker])
    assert set(rest.heard(fewvox.Corpus(enrol))) == {enrol[0].speaker, enrol[4].speaker}
    assert (len(rest.corpus), len(rest.models.corpus)) == (len(COHORT), 4)


def test_a_scorer_follows_the_recipe_s_own_and_takes_settings(enrol, test):
    def scorers(settings):
        recipe = fewvox.load_recipe("vq", ENERGY | {"scorers": ["z-norm"]})
        job = {"cohort": COHORT, "scorers": ["as-norm"], "settings": settings}
        return fewvox.evaluate(recipe, enrol, test, **job).provenance["recipe"]

    toml = scorers({"scorers.as-norm.top": 3})
    assert toml.index("z-norm") < toml.index("as-norm") < toml.index("top = 3")
    assert "as-norm" in scorers({"scorers": []})


def test_a_cohort_that_nothing_uses_is_refused_before_any_speech_is_read():
    with pytest.raises(InputError, match=r"not used by voice: .*--scorer \(as-norm, "):
        fewvox.evaluate("voice", "nowhere", "nowhere", cohort="nowhere")
