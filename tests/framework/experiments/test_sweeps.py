from dataclasses import replace

import numpy as np
import pytest

import fewvox
from fewvox import FewvoxWarning, InputError
from fewvox.experiments import grid
from fewvox.experiments.amounts import with_less_speech
from fewvox.experiments.protocol import Protocol


@pytest.fixture(autouse=True)
def saved_points(tmp_path, monkeypatch):
    (tmp_path / "unfinished").mkdir()
    monkeypatch.setattr(grid, "cache_folder", lambda name: tmp_path / name)
    return tmp_path / "unfinished"


@pytest.fixture
def runs(monkeypatch):
    """The recipes that have been run. The third run is interrupted."""
    recipes, real = [], grid.runs

    def counted(protocols, recipe):
        for finished in real(protocols, recipe):
            recipes.append(recipe)
            if len(recipes) == 3:
                raise KeyboardInterrupt
            yield finished

    monkeypatch.setattr(grid, "runs", counted)
    return recipes


def test_each_point_equals_an_evaluation_of_its_own(enrol, test):
    with_one_take = fewvox.evaluate("vq", enrol[::2], test, settings={"model.codewords": 2})
    swept = fewvox.sweep("vq", enrol, test, vary=["model.codewords=2,32", "enrol.takes=2,1"])
    assert [tuple(each.settings.values()) for each in swept] == [(2, 2), (2, 1), (32, 2), (32, 1)]
    assert np.array_equal(swept[1].rankings.scores, with_one_take.rankings.scores)
    assert len({each.rankings.scores.tobytes() for each in swept}) == 4


def test_an_interrupted_sweep_resumes_and_cleans_up(enrol, test, runs, saved_points):
    vary = {"model.codewords": np.array([2, 32]), "enrol.takes": [1, 2]}
    with pytest.raises(KeyboardInterrupt):
        fewvox.sweep("vq", enrol, test, vary=vary)
    with pytest.warns(FewvoxWarning, match="resuming"):
        resumed = fewvox.sweep("vq", enrol, test, vary=vary)
    assert len(runs) == 3 + 2
    assert not list(saved_points.iterdir())
    for point, fresh in zip(resumed, fewvox.sweep("vq", enrol, test, vary=vary), strict=True):
        assert point.to_dict() | {"seconds": 0} == fresh.to_dict() | {"seconds": 0}


@pytest.mark.parametrize("change", ["audio", "order", "seed", "setting", "damage"])
def test_saved_points_are_not_used_after_a_change(change, enrol, test, runs, saved_points):
    job = {"enrol": enrol, "test": test, "vary": ["model.codewords=2,32", "enrol.takes=1,2"]}
    with pytest.raises(KeyboardInterrupt):
        fewvox.sweep("vq", **job)
    for file in saved_points.iterdir() if change == "damage" else ():
        file.write_bytes(file.read_bytes()[:100])
    changes = {
        "audio": {"test": [replace(test[0], samples=test[1].samples), *test[1:]]},
        "order": {"test": test[::-1]},
        "seed": {"seed": 1},
        "setting": {"settings": {"text_dependent": True}},
    }
    fewvox.sweep("vq", **job | changes.get(change, {}))
    assert len(runs) == 3 + 4


RULE = """
import fewvox

class Mine(fewvox.MixtureRule):
    def mixtures(self, speech_seconds):
        return {count}
"""


def test_saved_points_are_not_used_after_an_edit_to_a_mixture_rule(enrol, test, runs, tmp_path):
    def sweep(count):
        (tmp_path / "rule.py").write_text(RULE.format(count=count))
        registry = fewvox.Registry.load([tmp_path / "rule.py"])
        recipe = fewvox.load_recipe("gmm-fixed", {"model.rule": "mine"}, registry)
        return fewvox.sweep(recipe, enrol, test, vary={"enrol.seconds": [1, 1.5, 2]})

    with pytest.raises(KeyboardInterrupt):
        sweep(2)
    assert [point.parameters_per_voice for point in sweep(3)] == [3 * 53] * 3


def test_a_point_never_gets_the_cohort_of_another(enrol, test):
    settings = {"model.mixtures": 8, "scorers": ["s-norm"]}
    swept = fewvox.sweep(
        "gmm-ubm", enrol, test, settings=settings, vary=["augmentation.copies=0,1"]
    )
    alone = fewvox.evaluate("gmm-ubm", enrol, test, settings=settings | {"augmentation.copies": 1})
    np.testing.assert_array_equal(swept[1].rankings.scores, alone.rankings.scores)


def test_amounts_are_seconds_of_speech_whatever_the_silence(enrol, test):
    padded = [replace(clip, samples=np.pad(clip.samples, 40_000)) for clip in test]
    recipe = fewvox.load_recipe("vq")
    whole = Protocol.read([recipe], enrol, padded)
    less = with_less_speech(whole, recipe, {"enrol.seconds": 2.5, "test.seconds": 0.8})
    seconds = np.array([facts.speech_seconds for facts in less.enrol.facts])
    assert seconds.reshape(5, 2).sum(axis=1) == pytest.approx(2.5, abs=0.1)
    assert [facts.speech_seconds for facts in less.test.facts] == pytest.approx([0.8] * 15, abs=0.1)
    with pytest.warns(FewvoxWarning, match="5 of 5 voices have less"):
        with_less_speech(whole, recipe, {"enrol.seconds": 60})


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        (["model.codeword=1,2"], "did you mean 'codewords'"),
        (["model.codewords=0,2,x"], "cannot be 0.*\n.*cannot be 'x'"),
        (["model.codewords"], "write it like"),
        (["model.codewords="], "needs values"),
        (["model.codewords=1", "model.codewords=2"], "varied twice"),
        (["enrol.takes=1.5"], "a whole number"),
        (["test.seconds=nan"], "a number above 0"),
        (["enroll.second=1"], "did you mean 'enrol.seconds'"),
        ({"model.codewords": 3}, "a list of values"),
        ({"model.codewords": range(1000), "model.iterations": range(1000)}, "over the limit"),
    ],
)
def test_a_wrong_grid_is_refused_before_any_audio_is_read(vary, message):
    with pytest.raises(InputError, match=message):
        fewvox.sweep("vq", "nowhere", "nowhere", vary=vary)


@pytest.mark.filterwarnings("ignore:more speech did not call for")
def test_the_search_follows_its_band_and_writes_its_line(enrol, test, tmp_path):
    search = fewvox.fit_mixtures(enrol, test, step=0.6, max_seconds=1.9, start=2, band=1)
    assert [seconds for seconds, _ in search.winners] == [0.6, 1.2, 1.8]
    previous = 2
    for seconds, winner in search.winners:
        errors = {
            each.settings["mixtures"]: each.error_rate
            for each in search
            if each.settings["enrol.seconds"] == seconds
        }
        assert set(errors) == {previous - 1, previous, previous + 1} - {0}
        assert winner == min(count for count in errors if errors[count] == min(errors.values()))
        previous = winner
    line = np.polyfit(*np.transpose(search.winners), 1)
    assert (search.slope, search.intercept) == pytest.approx(line, abs=1e-3)

    search.save_recipe(tmp_path / "fitted.toml")
    rule = fewvox.load_recipe(tmp_path / "fitted.toml").branches[0].model.rule
    assert (rule.slope, rule.intercept) == (search.slope, search.intercept)
    fewvox.save_report(search, tmp_path / "search.html")
    assert "the line through them" in (tmp_path / "search.html").read_text(encoding="utf-8")


def test_the_search_needs_two_durations(enrol, test):
    with pytest.raises(InputError, match="take a smaller step"):
        fewvox.fit_mixtures(enrol, test, step=3)
