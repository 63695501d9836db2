"""Finding what a name or a class stands for, and running the checks of its kind."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from fewvox.core.errors import FewvoxError, InputError, suggest
from fewvox.registry.discovery import INTERFACES, name_of
from fewvox.registry.recipes.loading import Settings, load_recipe
from fewvox.registry.recipes.overrides import parse_setting
from fewvox.registry.recipes.recipe import Recipe
from fewvox.registry.recipes.settings import build
from fewvox.registry.registry import PLAIN_FEATURE, Registry, installed
from fewvox.testing.features import FeatureSuite
from fewvox.testing.mixture_rules import MixtureRuleSuite
from fewvox.testing.models import ModelSuite
from fewvox.testing.recipes import RecipeSuite
from fewvox.testing.scorers import ScorerSuite
from fewvox.testing.suite import Outcome, Suite

KINDS = (*INTERFACES, "recipe")
_SUITES: dict[str, Callable[[Any], Suite]] = {
    "feature": FeatureSuite,
    "scorer": ScorerSuite,
    "mixture_rule": MixtureRuleSuite,
}


def check_plugin(
    part: str | type,
    *,
    kind: str | None = None,
    settings: Settings = None,
    registry: Registry | None = None,
) -> Iterator[Outcome]:
    """Runs every check on a class, a recipe file, or whatever is registered under a name.

    `kind` picks one where, say, a model and a recipe share the name.
    """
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


def _suite(kind: str, name: str, settings: Settings, registry: Registry) -> Suite:
    if kind == "recipe":
        return RecipeSuite(load_recipe(name, settings, registry))
    given = settings if isinstance(settings, Mapping) else dict(map(parse_setting, settings or ()))
    own = {"name": name} | {key.removeprefix(f"{kind}."): value for key, value in given.items()}
    if kind == "model":
        table = {"name": name, "feature": _usual_feature(name, registry), "model": own}
        return ModelSuite(Recipe.from_table(table, registry))
    return _SUITES[kind](build(kind, own, registry, kind)[0])


def _usual_feature(model: str, registry: Registry) -> Any:
    """What the model reads in the recipe of its name, or else in the first that uses it."""
    for name in sorted(registry.names("recipe"), key=lambda name: name != model):
        with suppress(FewvoxError):
            for branch in load_recipe(name, registry=registry).branches:
                if branch.table["model"]["name"] == model:
                    return branch.table["feature"]
    return PLAIN_FEATURE
