import pytest

from fewvox import InputError, load_recipe, load_recipes
from fewvox.registry.registry import installed

TWO_BRANCHES = """
[branches.a]
feature = "mfcc"
model = { name = "vq", codewords = 8 }
[branches.b]
feature = "fft-cepstra"
model = "gmm"
[[scorers]]
name = "as-norm"
[[scorers]]
name = "fusion"
"""


@pytest.fixture
def recipe_file(tmp_path):
    def write(text):
        (tmp_path / "mine.toml").write_bytes(text.encode())
        return tmp_path / "mine.toml"

    return write


@pytest.mark.parametrize("name", installed().names("recipe"))
def test_a_printed_recipe_loads_as_itself(name, recipe_file):
    recipe = load_recipe(name)
    again = load_recipe(recipe_file(recipe.to_toml()))
    assert again.table == recipe.table | {"name": "mine"}
    assert again.branches == recipe.branches


def test_a_recipe_saved_on_windows_reads_the_same(recipe_file):
    clean = load_recipe(recipe_file(TWO_BRANCHES))
    assert load_recipe(recipe_file("\ufeff" + TWO_BRANCHES.replace("\n", "\r\n"))) == clean


def test_settings_reach_the_branches_and_scorers_that_they_name(recipe_file):
    settings = [
        "model.codewords=4",
        "feature.deltas=0",
        "mine.b.feature.silence=keep",
        "b.model.rule=linear",
        "b.model.rule.slope=0.5",
        "scorers.as-norm.top=7",
        "scorers.1.weights=[1, 2]",
    ]
    recipe = load_recipe(recipe_file(TWO_BRANCHES), settings)
    a, b = recipe.branches
    assert (a.model.codewords, b.model.rule.mixtures(10)) == (4, 9)
    assert [(f.deltas, f.silence) for f in recipe.features] == [(0, "remove"), (0, "keep")]
    assert (recipe.scorers[0].top, recipe.scorers[1].weights) == (7, (1.0, 2.0))


def test_a_setting_reaches_a_plugin_that_an_earlier_one_gave_by_name():
    settings = ['branches={a = {feature = "mfcc", model = "vq"}}', 'scorers=["as-norm"]']
    recipe = load_recipe("voice", [*settings, "model.codewords=4", "scorers.as-norm.top=7"])
    assert (recipe.branches[0].model.codewords, recipe.scorers[0].top) == (4, 7)


def test_a_setting_may_name_one_of_several_recipes():
    recipes = load_recipes(["hmvqm", "dhmm"], {"model.states": 7, "dhmm.model.symbols": 64})
    hmvqm, dhmm = (recipe.branches[0].model for recipe in recipes)
    assert (hmvqm.states, dhmm.states, dhmm.symbols) == (7, 7, 64)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("model.state=7", r"model\.state is not a setting of hmvqm; did you mean 'states'"),
        ("modle.states=7", "did you mean 'model'"),
        ("model.states=1000000000", r"model\.states cannot be 1000000000: expected int <= 256"),
        ("model.states=five", r"model\.states cannot be 'five'"),
        ("model.states=2.5", r"model\.states cannot be 2\.5"),
        ("model.states=true", r"model\.states cannot be True"),
        ("model.eta=nan", r"model\.eta cannot be nan"),
        ("model.eta=0,5", r"model\.eta cannot be '0,5'"),
        ("model.states.x=1", "has no settings of its own"),
        ("model.name=hmvq", "unknown model 'hmvq'; did you mean 'hmvqm'"),
        ("model.global_codewords=2", "neighbours cannot exceed"),
        ("feature.silence=trimm", "did you mean 'trim'"),
        ("scorers.fusion.weights=[1]", "no scorer 'fusion'"),
        ("states", "write it like"),
    ],
)
def test_a_wrong_setting_gets_one_line_that_names_it(setting, message):
    with pytest.raises(InputError, match=message) as caught:
        load_recipe("hmvqm", [setting])
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[feature\n", r"mine\.toml: .*line 1"),
        ("", "feature needs a name"),
        ('feature = "mfcc"\n' + TWO_BRANCHES, "not both"),
        ("text_dependent = 3\n" + TWO_BRANCHES, "text_dependent"),
    ],
)
def test_a_wrong_file_is_named(recipe_file, text, message):
    with pytest.raises(InputError, match=message):
        load_recipe(recipe_file(text))


def test_an_unknown_recipe_or_missing_file_is_named():
    with pytest.raises(InputError, match="unknown recipe 'gmm-liner'; did you mean 'gmm-linear'"):
        load_recipe("gmm-liner")
    with pytest.raises(InputError, match=r"gone\.toml: no such file"):
        load_recipe("gone.toml")
