"""Finding what a name or a class stands for, and running the checks of its kind."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array

from fewvox.core.errors import FewvoxError, InputError, suggest
from fewvox.interfaces.frames import Frames, Takes
from fewvox.interfaces.model import Model
from fewvox.interfaces.network import Network, is_trained
from fewvox.registry.discovery import INTERFACES, name_of
from fewvox.registry.recipes.loading import Settings, as_changes, load_recipe
from fewvox.registry.recipes.recipe import Recipe
from fewvox.registry.recipes.settings import Table, build
from fewvox.registry.registry import Offer, Registry, installed
from fewvox.testing.clusterers import ClustererSuite
from fewvox.testing.detectors import DetectorSuite
from fewvox.testing.features import FeatureSuite
from fewvox.testing.mixture_rules import MixtureRuleSuite
from fewvox.testing.models import ModelSuite
from fewvox.testing.networks import NetworkSuite
from fewvox.testing.recipes import RecipeSuite
from fewvox.testing.scorers import ScorerSuite
from fewvox.testing.suite import Outcome, Suite
from fewvox.testing.transforms import TransformSuite

KINDS = (*INTERFACES, "recipe")
_ALONE: dict[str, Callable[[Any], Suite]] = {
    "clusterer": ClustererSuite,
    "detector": DetectorSuite,
    "feature": FeatureSuite,
    "mixture_rule": MixtureRuleSuite,
}
_STAND_IN = "conformance stand-in"


def check_plugin(
    part: str | type,
    *,
    kind: str | None = None,
    settings: Settings = None,
    registry: Registry | None = None,
) -> Iterator[Outcome]:
    """Runs every conformance check on a class, a recipe file, or a registered name, and yields the
    outcomes. `kind` picks one where, say, a model and a recipe share the name."""
    if isinstance(part, type):
        registry, part = Registry.load([part]), name_of(part)
    registry = registry or installed()
    if kind is not None and kind not in KINDS:
        raise InputError(f"unknown kind {kind!r}; {suggest(kind, KINDS)}")
    kinds = [kind] if kind else [each for each in KINDS if part in registry.names(each)]
    if not kinds and not part.lower().endswith(".toml"):
        known = {name for each in KINDS for name in registry.names(each)}
        raise InputError(f"no plugin offers {part!r}; {suggest(part, known)}")
    for each in kinds or ["recipe"]:
        yield from _suite(each, part, settings, registry).run(each, part)


def assert_conforms(
    part: str | type,
    *,
    kind: str | None = None,
    settings: Settings = None,
    registry: Registry | None = None,
) -> None:
    """`check_plugin` for a test: raises an `AssertionError` that lists what to change."""
    outcomes = check_plugin(part, kind=kind, settings=settings, registry=registry)
    if failures := [str(outcome) for outcome in outcomes if outcome.problem]:
        raise AssertionError("\n".join(failures))


class _NearestFrame(Model):
    """Completes a recipe around a transform or a scorer. It suits frames of any kind."""

    def enrol(self, background: None, takes: Takes, key: Array) -> Frames:
        return Frames(takes.values, takes.mask)

    def score(self, background: None, voice: Frames, frames: Frames) -> Array:
        distances = jnp.square(frames.values[:, None] - voice.values).sum(-1)
        return -frames.average(distances.min(1, where=voice.mask, initial=jnp.inf))


def _suite(kind: str, name: str, settings: Settings, registry: Registry) -> Suite:
    if kind == "recipe":
        recipe = load_recipe(name, settings, registry)
        networks = (each for each in recipe.features if isinstance(each, Network))
        untrained = next((each for each in networks if not is_trained(each)), None)
        return NetworkSuite(untrained) if untrained else RecipeSuite(recipe)
    given = as_changes(settings)
    own = {"name": name} | {key.removeprefix(f"{kind}."): value for key, value in given.items()}
    if kind in _ALONE:
        part, _ = build(kind, own, registry, kind)
        return NetworkSuite(part) if isinstance(part, Network) else _ALONE[kind](part)
    table: Table = {"name": name, "model": _STAND_IN} | _usual_input(kind, name, registry)
    registry = copy(registry)
    models = registry.offers["model"] | {_STAND_IN: [Offer(_NearestFrame, "fewvox")]}
    registry.offers = registry.offers | {"model": models}
    if kind == "model":
        return ModelSuite(Recipe.from_table(table | {"model": own}, registry))
    if kind == "scorer":
        return ScorerSuite(Recipe.from_table(table | {"scorers": [own]}, registry))
    table["transforms"].append(own)
    return TransformSuite(Recipe.from_table(table, registry))


def _usual_input(kind: str, name: str, registry: Registry) -> Table:
    """The feature and the transforms that come before a model or a transform in the recipe of its
    name, or else in the first that uses it."""
    for recipe in sorted(registry.names("recipe"), key=lambda recipe: recipe != name):
        with suppress(FewvoxError):
            for branch in load_recipe(recipe, registry=registry).branches:
                transforms = branch.table.get("transforms", [])
                steps = [("transform", step["name"]) for step in transforms]
                if (kind, name) in (steps := [*steps, ("model", branch.table["model"]["name"])]):
                    earlier = transforms[: steps.index((kind, name))]
                    return {"feature": branch.table["feature"], "transforms": earlier}
    return {"feature": registry.get("default", "feature"), "transforms": []}
