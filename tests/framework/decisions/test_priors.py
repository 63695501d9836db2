"""A prior holds only for the scores that it was measured on."""

import shutil
from pathlib import Path

import pytest

import fewvox
from fewvox import Background, Band, PluginError
from fewvox.decisions.prior import find_prior
from toy_network import save_toy

RELEASED = Path(__file__).parents[2] / "released/1"
OLD_FUSION = {"scorers": [{"name": "fusion", "weights": [0.35, 0.65]}]}


def prior_of(name, settings=None, background=None, band=Band.WIDE, registry=None):
    recipe = fewvox.load_recipe(name, settings, registry)
    return find_prior(recipe, background or Background.shipped_with(recipe) or Background(), band)


@pytest.mark.parametrize("band", Band)
@pytest.mark.parametrize("name", ["voice", "phrase", "campplus", "voice-neural", "phrase-neural"])
def test_each_recipe_for_galleries_has_one_without_a_download(monkeypatch, name, band):
    monkeypatch.delenv("FEWVOX_NETWORK", raising=False)
    assert prior_of(name, band=band)


def test_the_name_the_detector_and_the_networks_place_do_not_matter(shared, tmp_path):
    moved = shutil.copy(shared / "models/campplus.onnx", tmp_path)
    settings = {"name": "mine", "detector": "energy", "feature.file": str(moved)}
    assert prior_of("voice-neural", settings) == prior_of("voice-neural") is not None


def test_the_first_releases_recipes_have_their_own(monkeypatch):
    monkeypatch.delenv("FEWVOX_NETWORK", raising=False)
    assert prior_of("voice-neural", OLD_FUSION) not in (None, prior_of("voice-neural"))
    alone = {"branches": {"supervector": {"feature": "timbre", "model": "supervector"}}}
    assert prior_of("voice", alone | {"scorers": []}) not in (None, prior_of("voice"))
    branches = fewvox.load_recipe("phrase").table["branches"]
    first = {"branches": {name: branches[name] for name in ("supervector", "frames")}}
    first["scorers.fusion.weights"] = [0.25, 0.75]
    assert prior_of("phrase", first) not in (None, prior_of("phrase"))


def test_other_settings_networks_and_backgrounds_have_none(tmp_path):
    assert prior_of("voice", {"model.sharpness": 10}) is None
    assert prior_of("campplus", {"feature.file": str(save_toy(tmp_path / "toy.onnx"))}) is None
    other = Background.shipped_with(fewvox.load_recipe("voice"))
    other.states = {key: fewvox.core.pytrees.map_arrays(abs, s) for key, s in other.states.items()}
    assert prior_of("voice", background=other) is None


def test_a_faulty_prior_is_named():
    class Plugin:
        @staticmethod
        @fewvox.hookimpl
        def fewvox_priors():
            return {"a-mine": 'recipe = "voice"'}

    with pytest.raises(PluginError, match=r"the prior 'a-mine' cannot be used: .*wide"):
        prior_of("voice", registry=fewvox.Registry.load([Plugin]))
