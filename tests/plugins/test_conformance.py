"""Every built-in part passes the suite that anyone's plugin is held to."""

import pytest

from fewvox import load_recipe
from fewvox.registry.registry import installed
from fewvox.testing import assert_conforms
from fewvox.testing.conformance import KINDS
from networks import UNTRAINED

PARTS = [(kind, name) for kind in KINDS for name in installed().names(kind)]
PARTS = [(kind, name) for kind, name in PARTS if kind == "recipe" or name not in UNTRAINED]
"""The recipe of an untrained network runs the checks of that network."""


def needs_the_network(kind, name):
    recipes = map(load_recipe, installed().names("recipe"))
    branches = [(recipe.name, branch.table) for recipe in recipes for branch in recipe.branches]
    return any(
        name == (recipe if kind == "recipe" else table.get(kind, {}).get("name"))
        for recipe, table in branches
        if table["feature"]["name"] == "network"
    )


@pytest.mark.parametrize(("kind", "name"), PARTS)
def test_a_built_in_conforms(kind, name, request, monkeypatch):
    if needs_the_network(kind, name):
        network = request.getfixturevalue("shared") / "models" / "campplus.onnx"
        monkeypatch.setenv("FEWVOX_NETWORK", str(network))
    assert_conforms(name, kind=kind, settings=UNTRAINED.get(name))
