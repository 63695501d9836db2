"""The hooks through which every plugin, built in or not, offers its parts by name."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from fewvox.interfaces.clusterer import Clusterer
    from fewvox.interfaces.detector import Detector
    from fewvox.interfaces.feature import Feature
    from fewvox.interfaces.mixture_rule import MixtureRule
    from fewvox.interfaces.model import Model
    from fewvox.interfaces.scorer import Scorer
    from fewvox.interfaces.transform import Transform

INTERFACE_VERSION = 1
"""A plugin module may state the version it was written for as `FEWVOX_INTERFACE`."""

hookspec = pluggy.HookspecMarker("fewvox")
hookimpl = pluggy.HookimplMarker("fewvox")
"""Marks a function as one of the hooks."""


@hookspec
def fewvox_detectors() -> Mapping[str, type["Detector"]] | None:
    """Detector classes by name."""


@hookspec
def fewvox_features() -> Mapping[str, type["Feature"]] | None:
    """Feature classes by name."""


@hookspec
def fewvox_transforms() -> Mapping[str, type["Transform"]] | None:
    """Transform classes by name."""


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
def fewvox_clusterers() -> Mapping[str, type["Clusterer"]] | None:
    """Clusterer classes by name."""


@hookspec
def fewvox_recipes() -> Mapping[str, Path | str] | None:
    """Recipes by name: the `Path` of a TOML file, or the TOML itself."""


@hookspec
def fewvox_backgrounds() -> Mapping[str, Path] | None:
    """Files written by `train-background`, by the name that a recipe's `background` gives."""


@hookspec
def fewvox_priors() -> Mapping[str, Path | str] | None:
    """How strangers and owners score with a recipe, from which a gallery's thresholds start: the
    `Path` of a TOML file, or the TOML itself."""


@hookspec
def fewvox_defaults() -> Mapping[str, str] | None:
    """The name of the part or recipe that fills each role when the user names none.

    `detector` serves a recipe that names none, and `feature` a model that is run by its own name.
    `embedding_model` scores a network that is run by its own name, and `clusterer` diarizes.
    `speech_recipe` and `phrase_recipe` are for new galleries, and `offline_speech_recipe` and
    `offline_phrase_recipe` stand in when a download fails. `fit_mixtures` searches
    `mixture_recipe` with `constant_rule`, which has the setting `count`, and answers with
    `linear_rule`, which has `slope` and `intercept`.
    """
