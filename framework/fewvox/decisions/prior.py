"""Priors: how strangers and owners are known to score with a recipe, before anyone enrols."""

import hashlib
import tomllib
from typing import Any

import jax
import msgspec
import numpy as np

from fewvox.core.bands import Band
from fewvox.core.errors import InputError, PluginError
from fewvox.core.files import read_text
from fewvox.decisions.calibration import Prior
from fewvox.pipeline.training.background import Background
from fewvox.registry.recipes.loading import load_recipe
from fewvox.registry.recipes.recipe import Recipe
from fewvox.registry.registry import Registry


class PriorFile(msgspec.Struct, forbid_unknown_fields=True):
    """What a plugin offers through `fewvox_priors`."""

    recipe: str
    wide: Prior
    telephone: Prior
    settings: dict[str, Any] = {}
    """Changes to the registered recipe."""
    fingerprints: list[str] = []
    """The networks and the backgrounds that it holds for."""


def find_prior(recipe: Recipe, background: Background, band: Band) -> Prior | None:
    """The prior of any recipe that computes the same scores, whatever its name or detector."""
    registry = recipe.registry
    for name in registry.names("prior"):
        file, measured = _read(name, registry)
        if _outline(measured) == _outline(recipe) and (
            fingerprints(recipe, background, band) <= set(file.fingerprints)
        ):
            return file.telephone if band == Band.TELEPHONE else file.wide
    return None


def fingerprints(recipe: Recipe, background: Background, band: Band) -> set[str]:
    """The hashes of the recipe's network files, and of all that its models have learnt."""
    found, learnt = {feature.fingerprint() for feature in recipe.features}, hashlib.sha256()
    leaves = jax.tree.leaves(background.model_states(recipe, band))
    for leaf in leaves:
        learnt.update(np.asarray(leaf).tobytes())
    return set(filter(None, found)) | ({learnt.hexdigest()} if leaves else set())


def _read(name: str, registry: Registry) -> tuple[PriorFile, Recipe]:
    source = registry.get("prior", name)
    try:
        table = tomllib.loads(source if isinstance(source, str) else read_text(source))
        file = msgspec.convert(table, PriorFile)
        return file, load_recipe(file.recipe, file.settings, registry)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError, InputError) as error:
        raise PluginError(f"the prior {name!r} cannot be used: {error}") from error


def _outline(recipe: Recipe) -> tuple:
    """A feature that reads a file is known by its fingerprint, wherever the file is."""
    branches = [
        (
            type(branch.feature) if "file" in branch.table["feature"] else branch.feature,
            branch.transforms,
            branch.model,
        )
        for branch in recipe.branches
    ]
    return recipe.text_dependent, branches, recipe.scorers
