"""Finding a recipe by name or path, and applying the user's settings to it."""

import tomllib
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from fewvox.core.errors import InputError
from fewvox.core.files import read_text
from fewvox.interfaces.network import Network
from fewvox.registry.recipes.overrides import parse_setting
from fewvox.registry.recipes.recipe import Recipe
from fewvox.registry.registry import Registry, installed

RecipeLike = str | PathLike[str] | Recipe
"""A registered name, the path of a TOML file, or a recipe that is already loaded."""
Settings = Mapping[str, Any] | Iterable[str] | None
"""Changes to a recipe's settings: either `{"model.states": 7}` or `["model.states=7"]`."""


def load_recipe(
    recipe: RecipeLike, settings: Settings = None, registry: Registry | None = None
) -> Recipe:
    """Loads a recipe by name or from a TOML file, and applies `settings` to it. Its plugins come
    from `registry`, or by default from those installed."""
    return load_recipes([recipe], settings, registry)[0]


def load_recipes(
    recipes: Iterable[RecipeLike], settings: Settings = None, registry: Registry | None = None
) -> list[Recipe]:
    """`load_recipe` for several. A setting applies to all, unless a recipe's name precedes it."""
    found = [
        recipe if isinstance(recipe, Recipe) else _find(recipe, registry or installed())
        for recipe in recipes
    ]
    changes = as_changes(settings)
    loaded = []
    for recipe in found:
        others = tuple(f"{other.name}." for other in found if other.name != recipe.name)
        own = {key: value for key, value in changes.items() if not key.startswith(others)}
        try:
            changed = recipe.with_settings(own) if own else recipe
            places = _absolute_weights(changed, Path.cwd()) if own else {}
            loaded.append(changed.with_settings(places) if places else changed)
        except InputError as error:
            advice = " (to change one recipe only, put its name before the setting)"
            raise InputError(f"{recipe.name}: {error}{advice if others else ''}") from error
    return loaded


def as_changes(settings: Settings) -> Mapping[str, Any]:
    """Either form of settings as a mapping."""
    return settings if isinstance(settings, Mapping) else dict(map(parse_setting, settings or ()))


def parse_recipe(toml: str, origin: str, registry: Registry) -> Recipe:
    """The recipe in a TOML text. `origin` names it, in errors and unless it has a name itself."""
    try:
        return Recipe.from_table({"name": Path(origin).stem} | tomllib.loads(toml), registry)
    except (tomllib.TOMLDecodeError, InputError) as error:
        raise InputError(f"{origin}: {error}") from error


def _find(name: str | PathLike[str], registry: Registry) -> Recipe:
    path = Path(name)
    is_file = path.suffix.lower() == ".toml" or path.is_file()
    if name in registry.names("recipe") or not is_file:
        source = registry.get("recipe", str(name))
        toml = source if isinstance(source, str) else read_text(source)
        return parse_recipe(toml, str(name), registry)
    recipe = parse_recipe(read_text(path), str(path), registry)
    # An edited copy of a registered recipe must not pass for the original in a table.
    changes = {"name": path.stem} if recipe.name in registry.names("recipe") else {}
    if recipe.background and recipe.background not in registry.names("background"):
        changes["background"] = str(path.resolve().parent / recipe.background)
    return recipe.with_settings(changes | _absolute_weights(recipe, path.resolve().parent))


def _absolute_weights(recipe: Recipe, folder: Path) -> dict[str, str]:
    """Settings under which a gallery finds the recipe's weights from any working folder."""
    return {
        recipe.key_of(branch, "feature.weights"): str(folder / Path(name).expanduser())
        for branch in recipe.branches
        if isinstance(branch.feature, Network) and (name := branch.feature.weights)
    }
