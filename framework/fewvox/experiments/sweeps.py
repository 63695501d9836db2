"""One recipe over a grid of settings."""

import math
import re
from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any, Unpack

import numpy as np

from fewvox.core.errors import InputError, suggest
from fewvox.core.limits import MAX_GRID_POINTS
from fewvox.experiments.amounts import AMOUNTS, check_amount, with_less_speech
from fewvox.experiments.comparisons import Comparison
from fewvox.experiments.evaluation import Options, finished, read_timed
from fewvox.experiments.grid import Point, resumable_grid
from fewvox.experiments.protocol import Protocol
from fewvox.registry.recipes.loading import RecipeLike, Settings, load_recipe
from fewvox.registry.recipes.overrides import parse_value
from fewvox.registry.recipes.recipe import Recipe
from fewvox.sources import Source

Axes = Mapping[str, Iterable[Any]] | Iterable[str]
"""Either `{"model.states": [3, 5]}` or `["model.states=3,5"]`."""


def sweep(
    recipe: RecipeLike,
    enrol: Source,
    test: Source,
    *,
    vary: Axes,
    settings: Settings = None,
    **options: Unpack[Options],
) -> Comparison:
    """`evaluate` at every combination of the values in `vary`.

    Besides the recipe's settings, `enrol.takes`, `enrol.seconds` and `test.seconds` may vary.
    A sweep that was interrupted carries on where it stopped.
    """
    base, axes = load_recipe(recipe, settings), _axes(vary)
    grid = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    recipes = _recipes(base, grid)
    whole, reading = read_timed(recipes, enrol, test, options)
    protocols: dict[tuple, Protocol] = {}
    points = []
    for varied, values in zip(recipes, grid, strict=True):
        amounts = {key: value for key, value in values.items() if key in AMOUNTS}
        # An amount is for each voice, and what a voice is depends on the recipe.
        cut = (*amounts.values(), varied.text_dependent, varied.detector)
        if cut not in protocols:
            protocols[cut] = with_less_speech(whole.for_recipe(varied), varied, amounts)
        points.append(Point(protocols[cut], varied, values))
    with resumable_grid() as runner:
        return Comparison(finished(runner.run(points), reading))


def _axes(vary: Axes) -> dict[str, list[Any]]:
    texts = [vary] if isinstance(vary, str) else vary
    given = vary.items() if isinstance(vary, Mapping) else map(_parse_axis, texts)
    axes: dict[str, list[Any]] = {}
    for key, values in given:
        if key in axes:
            raise InputError(f"{key} is varied twice; give all its values at once")
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise InputError(f"{key} needs a list of values, not {values!r}")
        plain = (value.item() if isinstance(value, np.generic) else value for value in values)
        axes[key] = list({repr(value): value for value in plain}.values())
    if not axes or not all(axes.values()):
        raise InputError("a sweep needs values to try, as in model.states=3,5,7")
    if (size := math.prod(map(len, axes.values()))) > MAX_GRID_POINTS:
        raise InputError(f"a grid of {size:,} points is over the limit of {MAX_GRID_POINTS:,}")
    return axes


def _parse_axis(text: str) -> tuple[str, list[Any]]:
    key, equals, listed = text.partition("=")
    if not equals or not key.strip():
        raise InputError(f"{text!r} has no values; write it like model.states=3,5,7")
    values = parse_value(f"[{listed}]")
    if isinstance(values, str):  # Bare words are not TOML.
        values = [parse_value(value) for value in listed.split(",") if value.strip()]
    return key.strip(), values


def _recipes(base: Recipe, grid: list[dict[str, Any]]) -> list[Recipe]:
    """Every point's recipe, or one error for all the values that are wrong."""
    recipes = []
    problems: list[str] = []
    for values in grid:
        try:
            for key, value in values.items():
                if key in AMOUNTS:
                    check_amount(key, value)
                elif re.match(r"(enroll?|test)[._-]", key):
                    raise InputError(f"{key} cannot vary; {suggest(key, AMOUNTS)}")
            recipes.append(
                base.with_settings({k: v for k, v in values.items() if k not in AMOUNTS})
            )
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*dict.fromkeys(problems))
    return recipes
