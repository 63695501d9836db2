"""The keys under which a background files what it has learnt.

A key holds all that shaped its state, including the keys of the states that it was computed from.
"""

import json
from typing import Any, NamedTuple

from fewvox.interfaces.model import Model
from fewvox.interfaces.plugin import implements
from fewvox.registry.recipes.recipe import Branch, Recipe

COHORT, SCORERS = "cohort", "fitted scorers"
_FRAME_SETTINGS = "feature", "file", "telephone"


class StateKey(NamedTuple):
    what: str
    """The state's name in a message."""
    settings: dict[str, Any]

    def __str__(self) -> str:
        return json.dumps(self, sort_keys=True)


def needs_background(model: Model) -> bool:
    """Whether the model learns anything from other people's speech."""
    return implements(model, Model, "fit_background")


def model_key(recipe: Recipe, branch: Branch, telephone: bool) -> StateKey | None:
    """None for a model that learns nothing from a background."""
    model, table = branch.model, branch.table["model"]
    if not needs_background(model):
        return None
    relevant = table if model.background_settings is None else model.background_settings
    settings = _frame_settings(branch, telephone) | {
        "model": {name: table.get(name) for name in relevant},
        "augmentation": recipe.table.get("augmentation"),
    }
    return StateKey(f"{table['name']} model", settings)


def cohort_key(recipe: Recipe, telephone: bool) -> StateKey:
    settings = {
        "models": [model_key(recipe, branch, telephone) for branch in recipe.branches],
        "branches": [each.table | _frame_settings(each, telephone) for each in recipe.branches],
        "size": recipe.cohort,
        "text_dependent": recipe.text_dependent,
    }
    return StateKey(COHORT, settings)


def scorers_key(recipe: Recipe, telephone: bool) -> StateKey:
    settings = cohort_key(recipe, telephone).settings | {"scorers": recipe.table["scorers"]}
    return StateKey(SCORERS, settings)


def from_format_1(states: dict[str, Any]) -> dict[str, Any]:
    """The states under today's keys. Format 1 left the models' keys out of those that followed
    from them, but always held those models."""
    keys = [StateKey(*json.loads(key)) for key in states]

    def model_of(branch: dict[str, Any]) -> StateKey | None:
        for key in keys:
            if (
                key.what == f"{branch['model']['name']} model"
                and all(key.settings[name] == branch[name] for name in _FRAME_SETTINGS)
                and all(branch["model"].get(n) == v for n, v in key.settings["model"].items())
            ):
                return key
        return None

    for key in keys:
        if key.what in (COHORT, SCORERS):
            key.settings["models"] = [model_of(branch) for branch in key.settings["branches"]]
    return dict(zip(map(str, keys), states.values(), strict=True))


def _frame_settings(branch: Branch, telephone: bool) -> dict[str, Any]:
    """All that a branch's frames depend on."""
    values = branch.table["feature"], branch.feature.fingerprint(), telephone
    return dict(zip(_FRAME_SETTINGS, values, strict=True))
