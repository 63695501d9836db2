"""Enrolling, testing and measuring: one recipe, or several on the same recordings."""

import os
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypedDict, Unpack

from fewvox.core.errors import InputError
from fewvox.execution.context import stage
from fewvox.experiments.comparisons import Comparison
from fewvox.experiments.protocol import Protocol
from fewvox.experiments.results import Result
from fewvox.experiments.runs import measure, run, warn_of_unscored
from fewvox.pipeline.training.background import Background
from fewvox.registry.recipes.loading import RecipeLike, Settings, load_recipes
from fewvox.registry.recipes.recipe import Recipe
from fewvox.sources import Source


class Options(TypedDict, total=False):
    """What every experiment takes."""

    strangers: Source | None
    """Clips of people who are not enrolled, for the open-set rates."""
    background: Source | Background | None
    """Other people's speech, or what `train_background` made of it."""
    trials: str | os.PathLike[str] | None
    """A trial list. Only the pairs that it names are scored."""
    pattern: str | None
    """Reads labels from paths, as in `{text}_{speaker}_{take}.wav`."""
    seed: int


def evaluate(
    recipe: RecipeLike,
    enrol: Source,
    test: Source,
    *,
    settings: Settings = None,
    **options: Unpack[Options],
) -> Result:
    """Enrols the speakers of `enrol`, scores every clip of `test`, and measures the errors."""
    return compare([recipe], enrol, test, settings=settings, **options)[0]


def compare(
    recipes: Iterable[RecipeLike],
    enrol: Source,
    test: Source,
    *,
    settings: Settings = None,
    **options: Unpack[Options],
) -> Comparison:
    """`evaluate` for several recipes, which share their features, with paired differences."""
    one = isinstance(recipes, str | os.PathLike | Recipe)
    loaded = load_recipes([recipes] if one else recipes, settings)  # type: ignore[list-item]
    if not loaded:
        raise InputError("there is no recipe to compare")
    protocol, reading = read_timed(loaded, enrol, test, options)
    results = []
    with stage("recipes", len(loaded)) as advance:
        for recipe, name in zip(loaded, _distinct_names(loaded), strict=True):
            own = protocol.for_recipe(recipe)
            results.append(replace(measure(own, recipe, run(own, recipe)), recipe=name))
            advance(1)
    return Comparison(finished(results, reading))


def read_timed(
    recipes: Sequence[Recipe], enrol: Source, test: Source, options: Options
) -> tuple[Protocol, float]:
    """The protocol, and the seconds that it took to read, with the first recipe's features."""
    started = time.perf_counter()
    return Protocol.read(recipes, enrol, test, **options), time.perf_counter() - started


def finished(results: list[Result], reading_seconds: float) -> list[Result]:
    """Charges the first result with the features that it shares, and warns of unscored clips."""
    warn_of_unscored(results)
    first = results[0]
    seconds = {**first.seconds, "features": first.seconds["features"] + reading_seconds}
    return [replace(first, seconds=seconds), *results[1:]]


def _distinct_names(recipes: Sequence[Recipe]) -> list[str]:
    seen: Counter[str] = Counter()
    names = []
    for recipe in recipes:
        seen[recipe.name] += 1
        names.append(recipe.name + (f" ({seen[recipe.name]})" if seen[recipe.name] > 1 else ""))
    return names
