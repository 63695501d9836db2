"""The keys under which a background files what it has learnt.

Each key is built on the key of what its state was computed from: frames, then transforms, models,
the cohort and the scorers.
"""

import json
from typing import Any, NamedTuple

from fewvox.core.bands import Band
from fewvox.interfaces.detector import EnergyDetector
from fewvox.interfaces.training import Trainable, fitting_method
from fewvox.registry.recipes.recipe import Branch, Recipe
from fewvox.registry.recipes.settings import Resolved, Table

COHORT, SCORERS = "cohort", "fitted scorers"


class StateKey(NamedTuple):
    what: str
    """The state's name in a message."""
    settings: Any

    def __str__(self) -> str:
        return json.dumps(self, sort_keys=True)

    def is_met_by(self, stored: str) -> bool:
        """Whether a stored key is this one, but for lacking settings that are at their defaults.
        So a plugin can gain a setting without orphaning what it has learnt."""
        return _meets(json.loads(stored), self)


def step_keys(recipe: Recipe, branch: Branch, band: Band) -> list[StateKey | None]:
    """The key of each of a branch's transforms, then of its model. None if it learns nothing."""
    tables = branch.table.get("transforms", [])
    steps = [("transform", *step) for step in zip(branch.transforms, tables, strict=True)]
    keys: list[StateKey | None] = []
    for kind, part, table in [*steps, ("model", branch.model, branch.table["model"])]:
        settings = _frames_key(recipe, branch, band)
        settings |= {"transforms": tables[: len(keys)]} if keys else {}
        settings |= {kind: _relevant(part, table), "augmentation": recipe.table.get("augmentation")}
        keys.append(StateKey(f"{table['name']} {kind}", settings) if fitting_method(part) else None)
    return keys


def cohort_key(recipe: Recipe, band: Band) -> StateKey:
    models, branches = [], []
    for branch in recipe.branches:
        models.append(next(filter(None, step_keys(recipe, branch, band)[::-1]), None))
        branches.append(_frames_key(recipe, branch, band))
        branches[-1] |= branch.table
    settings = {"size": recipe.cohort, "text_dependent": recipe.text_dependent}
    return StateKey(COHORT, {"models": models, "branches": branches, **settings})


def scorers_key(recipe: Recipe, band: Band) -> StateKey:
    return StateKey(
        SCORERS, cohort_key(recipe, band).settings | {"scorers": recipe.table["scorers"]}
    )


def from_format_1(states: dict[str, Any]) -> dict[str, Any]:
    """The states under today's keys. Format 1 left the models' keys out of those that followed
    from them, but always held those models."""
    keys = [StateKey(*json.loads(key)) for key in states]

    def model_of(branch: dict[str, Any]) -> StateKey | None:
        for key in keys:
            if (
                key.what == f"{branch['model']['name']} model"
                and all(key.settings[n] == branch[n] for n in ("feature", "file", "telephone"))
                and all(branch["model"].get(n) == v for n, v in key.settings["model"].items())
            ):
                return key
        return None

    for key in keys:
        if key.what in (COHORT, SCORERS):
            key.settings["models"] = [model_of(branch) for branch in key.settings["branches"]]
    return dict(zip(map(str, keys), states.values(), strict=True))


def _frames_key(recipe: Recipe, branch: Branch, band: Band) -> Resolved:
    """A detector only selects frames, so what was learnt with the energy detector serves any."""
    feature = {"feature": branch.table["feature"], "file": branch.feature.fingerprint()}
    key = Resolved(feature | {"telephone": bool(band)}, optional={"detector"})
    if type(recipe.detector) is not EnergyDetector:
        key["detector"] = [recipe.table["detector"], recipe.detector.fingerprint()]
    return key


def _relevant(part: Trainable, table: Resolved) -> Table:
    names = table if part.background_settings is None else part.background_settings
    return Resolved({name: table.get(name) for name in names}, table.optional, table.upgrade)


def _meets(stored: Any, wanted: Any) -> bool:
    if isinstance(wanted, dict) and isinstance(stored, dict):
        stored = wanted.upgrade(stored) if isinstance(wanted, Resolved) else stored
        needed = wanted.keys() - getattr(wanted, "optional", ())
        return needed <= stored.keys() <= wanted.keys() and all(
            _meets(value, wanted[name]) for name, value in stored.items()
        )
    if isinstance(wanted, list | tuple) and isinstance(stored, list):
        return len(stored) == len(wanted) and all(map(_meets, stored, wanted, strict=True))
    return stored == wanted
