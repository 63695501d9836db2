"""The points of a grid: each recipe with its settings, and the recordings as they are varied."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from fewvox.audio.acoustics import Sounds
from fewvox.core.errors import InputError, suggest
from fewvox.experiments.amounts import (
    AMOUNTS,
    ENROL_SECONDS,
    ENROL_TAKES,
    TEST_SECONDS,
    check_amount,
    with_less_speech,
)
from fewvox.experiments.conditions import (
    CLEAN,
    TEST_CONDITION,
    Condition,
    check_condition,
    narrowband_clips,
    under_condition,
)
from fewvox.experiments.grid import Point
from fewvox.experiments.protocol import Protocol
from fewvox.registry.recipes.loading import load_recipes
from fewvox.registry.recipes.recipe import Recipe

OF_RECORDINGS = (*AMOUNTS, TEST_CONDITION)
"""The keys that change the recordings. Any other is a recipe's setting."""

type Variant = tuple[Recipe, Mapping[str, Any]]
"""A recipe as one combination of values has changed it, with those values."""


def variants_of(recipes: Sequence[Recipe], grid: Sequence[Mapping[str, Any]]) -> list[Variant]:
    """Each recipe in turn at every combination, or one error for all the values that are wrong."""
    varied = []
    problems: list[str] = []
    for values in grid:
        try:
            for key, value in values.items():
                _check(key, value)
            settings = {key: value for key, value in values.items() if key not in OF_RECORDINGS}
            varied.append([(recipe, values) for recipe in load_recipes(recipes, settings)])
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*dict.fromkeys(problems))
    return [variant for of_recipe in zip(*varied, strict=True) for variant in of_recipe]


def points_of(whole: Protocol, variants: Sequence[Variant], sounds: Sounds) -> list[Point]:
    """Points that agree on the enrolment, or on the test clips, share those corpora."""
    narrow = narrowband_clips(whole)
    enrolments: dict[tuple, Protocol] = {}
    conditions: dict[tuple, Protocol] = {}
    tests: dict[tuple, Protocol] = {}
    points = []
    for recipe, values in variants:
        own, name = whole.for_recipe(recipe), values.get(TEST_CONDITION, CLEAN)
        of_enrolment = {key: values[key] for key in (ENROL_TAKES, ENROL_SECONDS) if key in values}
        # An amount is for each voice, and what a voice is depends on the recipe.
        if (cut := (own, *of_enrolment.values(), recipe.text_dependent)) not in enrolments:
            enrolments[cut] = with_less_speech(own, recipe, of_enrolment)
        if (own, name) not in conditions:
            conditions[own, name] = under_condition(own, Condition(name, sounds, own.seed), narrow)
        if (heard := (own, name, seconds := values.get(TEST_SECONDS))) not in tests:
            tests[heard] = with_less_speech(conditions[own, name], recipe, {TEST_SECONDS: seconds})
        protocol = replace(tests[heard], enrol=enrolments[cut].enrol, original=own)
        points.append(Point(protocol, recipe, values))
    return points


def _check(key: str, value: Any) -> None:
    if key in AMOUNTS:
        check_amount(key, value)
    elif key == TEST_CONDITION:
        check_condition(value)
    elif re.match(r"(enroll?|test)[._-]|conditions?$", key):
        raise InputError(f"{key} cannot vary; {suggest(key, OF_RECORDINGS)}")
