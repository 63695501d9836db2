"""Loading plugins, and what a newcomer is told about each usual mistake."""

import re
import sys
import textwrap

import numpy as np
import pytest

import fewvox
from fewvox import FewvoxWarning, InputError, PluginError, Registry
from fewvox.registry.discovery import name_of
from fewvox.synthetic import word_clips

MODEL = """\
import equinox as eqx
import jax.numpy as jnp
import numpy as np
import fewvox

class Mine(fewvox.Model):
    {fields}
    def enrol(self, background, takes, key):
        {enrol}
    def score(self, background, voice, frames):
        {score}
{after}
"""
SOUND = {
    "fields": "floor: float = 0.1",
    "enrol": "return takes.mean()",
    "score": "return -jnp.sum((frames.mean() - voice) ** 2)",
    "after": "",
}
HOOK = "@fewvox.hookimpl\ndef fewvox_models():\n    return "


@pytest.fixture
def write(tmp_path):
    def write(name="my.py", source=MODEL, **changes):
        path = tmp_path / name
        path.write_text(source.format(**SOUND | changes))
        return path

    return write


@pytest.fixture
def install(tmp_path, monkeypatch, write):
    def install(name, **changes):
        write(f"{name}.py", **changes)
        record = tmp_path / f"{name}-1.dist-info"
        record.mkdir()
        (record / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
        (record / "entry_points.txt").write_text(f"[fewvox]\n{name} = {name}\n")
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.delitem(sys.modules, name, raising=False)

    return install


@pytest.fixture(scope="module")
def corpora():
    enrolment, test = (word_clips(3, takes, words=["sila"]) for takes in ([0, 1], [2]))
    return fewvox.Corpus(enrolment), fewvox.Corpus(test)


def scores_of(plugin, corpora):
    recipe = fewvox.load_recipe("mine", registry=Registry.load([plugin]))
    return fewvox.Recogniser.train(recipe, corpora[0]).score(corpora[1])


def test_a_file_with_one_class_runs_under_the_name_of_the_class(write, corpora):
    assert scores_of(write(), corpora).argmax(1).tolist() == [0, 1, 2]


def test_a_model_run_by_name_takes_settings(write):
    settings = ["model.floor=0.5", "feature.deltas=0", "text_dependent=true"]
    recipe = fewvox.load_recipe("mine", settings, Registry.load([write()]))
    [branch] = recipe.branches
    assert (branch.model.floor, branch.feature.deltas, recipe.text_dependent) == (0.5, 0, True)


def test_a_hook_chooses_the_name_and_hides_the_other_classes(write):
    registry = Registry.load([write(after=HOOK + "{'yours': Mine}")])
    assert "yours" in registry.names("model")
    assert "mine" not in registry.names("model")


def test_bases_and_private_and_imported_classes_are_not_offered(write):
    after = textwrap.dedent("""
        from fewvox_plugins.models.gmm import BicGmm
        class _Draft(Mine): pass
        class Base(fewvox.Model): pass
        class TiedGMM2(Mine, Base): pass
    """)
    added = set(Registry.load([write(after=after)]).names("model"))
    assert added - set(Registry.load().names("model")) == {"mine", "tied-gmm2"}


def test_a_class_is_a_plugin_too():
    class HalfRule(fewvox.MixtureRule):
        def mixtures(self, speech_seconds):
            return 2

    assert Registry.load([HalfRule]).get("mixture_rule", "half-rule") is HalfRule
    assert name_of(type("GMMUbm", (), {})) == "gmm-ubm"


def test_registries_do_not_share_what_they_load(write):
    assert "mine" in Registry.load([write()]).names("model")
    assert "mine" not in Registry.load().names("model")


def test_a_file_given_twice_does_not_clash_with_itself(write):
    assert Registry.load([write(), str(write())]).problems == []


def test_an_edit_is_seen_at_once(write):
    for floor in (1.0, 2.0):
        registry = Registry.load([write(fields=f"floor: float = {floor}")])
        assert registry.get("model", "mine")().floor == floor


def test_a_wrong_name_gets_the_nearest_model(write):
    with pytest.raises(InputError, match="did you mean 'mine'"):
        fewvox.load_recipe("mime", registry=Registry.load([write()]))


@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ({"enrol": "return (1"}, r"SyntaxError.*\(my.py, line 9\)"),
        ({"after": "import no_such_library"}, r"no_such_library.*install it.*my.py, line 12"),
        ({"after": "raise SystemExit(1)"}, "__main__"),
        ({"after": "FEWVOX_INTERFACE = 2"}, "interface version 2.*upgrade fewvox"),
        ({"after": "FEWVOX_INTERFACE = 0"}, "interface version 0.*upgrade the plugin"),
        ({"after": "del Mine"}, "offers nothing; define a subclass"),
        ({"after": "def fewvox_models(): return {'a': Mine}"}, "put @fewvox.hookimpl on"),
        ({"after": "@fewvox.hookimpl\ndef fewvox_model(): pass"}, "did you mean 'fewvox_models'"),
        ({"after": HOOK + "[Mine]"}, "must return a dict"),
        ({"after": HOOK + "{Mine: 'mine'}"}, "keys of fewvox_models must be names"),
        ({"after": HOOK + "{'mine': Mine()}"}, "without brackets"),
        ({"after": HOOK + "{'mine': dict}"}, "a subclass of fewvox.Model"),
        ({"after": "@fewvox.hookimpl\ndef fewvox_recipes(): return {'a': {}}"}, "must be a Path"),
        ({"source": MODEL.replace("def enrol", "def enroll")}, r"add `def enrol\(self, back"),
        ({"source": MODEL.replace(", key)", ")")}, r"Mine.enrol .*takes, key\)`"),
        ({"after": "class F(fewvox.Feature):\n  def extract(s, x, n): pass"}, "add `sample_rate`"),
        ({"fields": "sizes: list[int] = [1, 2]"}, r"tuple\[int, ...\].*line 6"),
        ({"fields": "sizes: list[int] | None = None"}, "Mine.sizes .* use a tuple"),
        ({"fields": "sizes: 'dict[str, int]'"}, "Mine.sizes .* use a tuple"),
        ({"fields": "layer: eqx.nn.Linear"}, "Mine.layer .* from fit_background"),
        ({"fields": "def __init__(self): pass"}, "must not define __init__"),
    ],
)
def test_a_plugin_that_cannot_load_is_told_what_to_change(write, changes, advice):
    with pytest.raises(PluginError, match=f"^plugin .*my.py cannot be used: .*{advice}") as caught:
        Registry.load([write(**changes)])
    assert "\n" not in str(caught.value)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(PluginError, match=r"absent\.py cannot be used: there is no such"):
        Registry.load([tmp_path / "absent.py"])


def test_a_setting_with_no_type_gets_a_warning(write):
    with pytest.warns(FewvoxWarning, match=re.escape("write `floor: float = 0.1`")):
        Registry.load([write(fields="floor = 0.1")])
    assert Registry.load([write(fields="FLOOR = 0.1; framewise = False")]).problems == []


@pytest.mark.parametrize(
    ("method", "body", "advice"),
    [
        ("score", "return 1.0 if frames.count > 3 else 0.0", "use jnp.where.*my.py, line 11"),
        ("enrol", "return takes.values[takes.mask].mean(0)", "indexing by a mask.*line 9"),
        ("enrol", "return np.cov(takes.values.T)", "use jax.numpy, or set `traceable = False`"),
        ("enrol", "return takes.values[: takes.count].mean(0)", "slice or range cannot depend"),
        ("enrol", "return jnp.zeros(takes.count)", "shape, slice or range cannot depend"),
        ("enrol", "return [1.0 for _ in range(takes.count)]", "range cannot depend"),
        ("score", "return float(voice.sum())", r"float\(\).*keep it as an array"),
        ("enrol", "takes.values[0] = 0", r"x\.at\[i\]\.set"),
        ("enrol", "self.floor = takes.mean()", "return what it learns"),
        ("enrol", "return jnp.mean(takes, 0)", r"the array is in \.values"),
        ("score", "return -jnp.sum((frames - voice) ** 2)", r"the array is in \.values"),
        ("score", "return frames.shape", r"the array is in \.values"),
        ("enrol", "takes.mean()", "no arrays"),
        ("enrol", "return takes.mean() * jnp.nan", "NaN"),
        ("score", "return frames.values @ voice", "one number"),
        ("score", "voice.sum()", "must return one number"),
        ("score", "return undefined", r"NameError.*undefined.*\(my.py, line 11\)"),
    ],
)
def test_a_mistake_in_a_method_is_one_line(write, corpora, method, body, advice):
    with pytest.raises(PluginError, match=rf"^Mine\.{method} .*{advice}") as caught:
        scores_of(write(**{method: body}), corpora)
    assert "\n" not in str(caught.value)


def test_a_background_that_holds_a_function_is_taken_as_it_is(write, corpora):
    method = "def fit_background(self, *given): return eqx.nn.MLP(2, 2, 2, 1, key=given[-1])"
    assert np.isfinite(scores_of(write(fields=method), corpora)).all()


def test_the_advice_to_leave_jit_works(write, corpora):
    plugin = write(
        fields="traceable = False",
        enrol="return np.median(takes.values[takes.mask], 0)",
        score="return -float(np.linalg.norm(np.median(frames.values, 0) - voice))",
    )
    assert np.isfinite(scores_of(plugin, corpora)).all()


def test_a_clash_names_both_plugins_and_spares_the_rest(write):
    with pytest.warns(FewvoxWarning, match="both offer"):
        registry = Registry.load([write(after=HOOK + "{'vq': Mine, 'mine': Mine}")])
    with pytest.raises(PluginError, match=r"fewvox and .*my.py both offer the model 'vq'; rename"):
        registry.get("model", "vq")
    assert registry.get("model", "mine").__name__ == "Mine"


def test_an_installed_plugin_is_found(install):
    install("sound_plugin")
    assert Registry.load().offers["model"]["mine"][0].plugin == "sound_plugin"


@pytest.mark.parametrize("fault", ["1 / 0", "raise SystemExit", "FEWVOX_INTERFACE = 9"])
def test_a_broken_installed_plugin_is_reported_and_leaves_the_rest(install, fault):
    install("broken_plugin", after=fault)
    with pytest.warns(FewvoxWarning, match="plugin broken_plugin cannot be used.*\n.*uninstalled"):
        registry = Registry.load()
    assert "mine" not in registry.names("model")
    assert fewvox.load_recipe("vq", registry=registry).name == "vq"
