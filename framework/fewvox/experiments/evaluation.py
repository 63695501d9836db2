"""Enrolling, testing and measuring: one recipe, or several on the same recordings."""

import os
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypedDict, Unpack

from fewvox.core.errors import InputError
from fewvox.execution.context import stage
from fewvox.experiments.axes import Axes, combinations_of
from fewvox.experiments.comparisons import Comparison
from fewvox.experiments.conditions import CLEAN, TEST_CONDITION, read_sounds
from fewvox.experiments.grid import resumable_grid
from fewvox.experiments.protocol import Protocol
from fewvox.experiments.results import Result
from fewvox.experiments.runs import measure, runs, warn_of_unscored
from fewvox.experiments.variations import points_of, variants_of
from fewvox.pipeline.training.background import Background
from fewvox.registry.recipes.added_scorers import load_with_scorers
from fewvox.registry.recipes.loading import RecipeLike, Settings
from fewvox.registry.recipes.recipe import Recipe
from fewvox.sources import Source


class Options(TypedDict, total=False):
    """What every experiment takes."""

    strangers: Source | None
    """Clips of people who are not enrolled, for the open-set rates."""
    background: Source | Background | None
    """Other people's speech, or what `train_background` made of it."""
    cohort: Source | None
    """Other people's speech for the scorers alone. The models keep their background."""
    trials: str | os.PathLike[str] | None
    """A trial list. Only the pairs that it names are scored."""
    pattern: str | None
    """Reads labels from paths, as in `{text}_{speaker}_{take}.wav`."""
    seed: int
    target_prior: float
    """The prior probability of a target trial in minDCF. By default 0.01."""


def evaluate(
    recipe: RecipeLike,
    enrol: Source,
    test: Source,
    *,
    settings: Settings = None,
    scorers: Iterable[str] = (),
    **options: Unpack[Options],
) -> Result:
    """Enrols the speakers of `enrol`, scores every clip of `test`, and measures the errors.

    `scorers`, such as `["as-norm"]`, are added after the recipe's own.
    """
    return compare([recipe], enrol, test, settings=settings, scorers=scorers, **options)[0]


def compare(
    recipes: Iterable[RecipeLike],
    enrol: Source,
    test: Source,
    *,
    vary: Axes | None = None,
    rooms: Source | None = None,
    noises: Source | None = None,
    settings: Settings = None,
    scorers: Iterable[str] = (),
    **options: Unpack[Options],
) -> Comparison:
    """`evaluate` for several recipes, which share their features, with paired differences.

    With `vary`, each recipe in turn runs at every combination of its values. Besides the recipes'
    settings, `enrol.takes`, `enrol.seconds`, `test.seconds` and `test.condition` may vary. The
    conditions draw on the impulse responses in `rooms` and on `noises`, or else on synthetic ones.
    """
    one = isinstance(recipes, str | os.PathLike | Recipe)
    loaded = load_with_scorers([recipes] if one else recipes, scorers, settings)  # type: ignore[list-item]
    if not loaded:
        raise InputError("there is no recipe to compare")
    grid = [{}] if vary is None else combinations_of(vary, len(loaded))
    variants = variants_of(loaded, grid)
    sounds = read_sounds({values.get(TEST_CONDITION, CLEAN) for values in grid}, rooms, noises)
    whole, reading = read_timed([recipe for recipe, _ in variants], enrol, test, options)
    if vary is None:
        results = _each_in_turn(whole, loaded)
    else:
        with resumable_grid() as runner:
            results = runner.run(points_of(whole, variants, sounds))
    if len(loaded) > 1:
        names = [name for name in _distinct_names(loaded) for _ in grid]
        named = zip(results, names, strict=True)
        results = [replace(result, recipe=name, has_rivals=True) for result, name in named]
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


def _each_in_turn(whole: Protocol, recipes: Sequence[Recipe]) -> list[Result]:
    results = []
    with stage("recipes", len(recipes)) as advance:
        for recipe in recipes:
            own = whole.for_recipe(recipe)
            results += [measure(own, recipe, found) for found in runs([own], recipe)]
            advance(1)
    return results


def _distinct_names(recipes: Sequence[Recipe]) -> list[str]:
    seen: Counter[str] = Counter()
    names = []
    for recipe in recipes:
        seen[recipe.name] += 1
        names.append(recipe.name + (f" ({seen[recipe.name]})" if seen[recipe.name] > 1 else ""))
    return names
