"""Adding scorers to the end of each recipe's chain, as `--scorer` does."""

from collections.abc import Iterable, Sequence

from fewvox.registry.recipes.loading import RecipeLike, Settings, load_recipes
from fewvox.registry.recipes.recipe import Recipe
from fewvox.registry.registry import Registry


def load_with_scorers(
    recipes: Iterable[RecipeLike],
    scorers: Iterable[str] | None,
    settings: Settings = None,
    registry: Registry | None = None,
) -> list[Recipe]:
    """`load_recipes`, with those of `scorers` that a recipe lacks after its own."""
    names = [scorers] if isinstance(scorers, str) else list(dict.fromkeys(scorers or ()))
    # Before the settings, which may be the new scorers', and after, as they may replace the chain.
    extended = [_extended(recipe, names) for recipe in load_recipes(recipes, None, registry)]
    return [_extended(recipe, names) for recipe in load_recipes(extended, settings)]


def _extended(recipe: Recipe, names: Sequence[str]) -> Recipe:
    chain = recipe.table.get("scorers", [])
    missing = [name for name in names if all(step["name"] != name for step in chain)]
    return recipe.with_settings({"scorers": [*chain, *missing]}) if missing else recipe
