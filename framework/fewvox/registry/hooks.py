"""The hooks through which every plugin, built in or not, offers its parts by name."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from fewvox import Feature, MixtureRule, Model, Scorer

INTERFACE_VERSION = 1
"""A plugin module may state the version it was written for as `FEWVOX_INTERFACE`."""

hookspec = pluggy.HookspecMarker("fewvox")
hookimpl = pluggy.HookimplMarker("fewvox")
"""Marks a function as one of the hooks."""


@hookspec
def fewvox_features() -> Mapping[str, type["Feature"]] | None:
    """Feature classes by name."""


@hookspec
def fewvox_models() -> Mapping[str, type["Model"]] | None:
    """Model classes by name."""


@hookspec
def fewvox_scorers() -> Mapping[str, type["Scorer"]] | None:
    """Scorer classes by name."""


@hookspec
def fewvox_mixture_rules() -> Mapping[str, type["MixtureRule"]] | None:
    """Mixture rule classes by name."""


@hookspec
def fewvox_recipes() -> Mapping[str, Path | str] | None:
    """Recipes by name: the `Path` of a TOML file, or the TOML itself."""


@hookspec
def fewvox_backgrounds() -> Mapping[str, Path] | None:
    """Files written by `train-background`, by the name that a recipe's `background` gives."""
