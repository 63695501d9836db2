"""Tadj, Dumouchel and Ouellet's exhaustive search for a rule from seconds of speech to mixtures.

Every speaker enrols with the same t seconds, and the counts in a band around the last winner are
tried. t rises for as long as everyone has that much. A line through the winners gives the rule.
"""

import math
import warnings
from dataclasses import replace
from statistics import linear_regression
from typing import Unpack

from fewvox.core.errors import FewvoxWarning, InputError
from fewvox.core.limits import MAX_GRID_POINTS
from fewvox.experiments.amounts import ENROL_SECONDS, share_out, takes_by_voice
from fewvox.experiments.comparisons import Comparison, MixtureSearch
from fewvox.experiments.evaluation import Options, finished, read_timed
from fewvox.experiments.grid import Point, resumable_grid
from fewvox.experiments.results import Result
from fewvox.registry.recipes.loading import RecipeLike, Settings, load_recipe
from fewvox.registry.recipes.recipe import Recipe
from fewvox.registry.registry import installed
from fewvox.sources import Source

_USUAL_STEP = 2.0
_FEWEST_USUAL_STEPS = 4


def fit_mixtures(
    enrol: Source,
    test: Source,
    *,
    recipe: RecipeLike | None = None,
    step: float | None = None,
    max_seconds: float = 20.0,
    start: int = 4,
    band: int = 3,
    settings: Settings = None,
    **options: Unpack[Options],
) -> MixtureSearch:
    """Finds the best number of Gaussians for each amount of enrolment speech, and fits a line.

    `recipe` is by default the built-in GMM with a linear rule. The amount rises by `step` seconds:
    2, or less where speech is short. At each amount, the counts within `band` of the last winner
    are tried, beginning around `start`.
    """
    for name, value in {
        "step": step,
        "max_seconds": max_seconds,
        "start": start,
        "band": band,
    }.items():
        if value is not None and not value > 0:
            raise InputError(f"{name} cannot be {value}: expected a number above 0")
    base = load_recipe(recipe or installed().get("default", "mixture_recipe"), settings)
    _with_count(base, start + band)
    whole, reading = read_timed([base], enrol, test, options)

    groups = takes_by_voice(whole.enrol, base)
    whole.enrol.refuse_problems(may_be_silent=set(range(len(whole.enrol))).difference(*groups))
    spoken = whole.enrol.subset(index for group in groups for index in group)
    groups = takes_by_voice(spoken, base)
    narrowest = max(facts.band for facts in spoken.facts if facts)
    lengths = [take.seconds for take in spoken.gather(base.features, narrowest)]
    totals = [sum(lengths[index] for index in group) for group in groups]

    results: list[Result] = []
    winners, best = [], start
    with resumable_grid() as grid:
        for seconds in _durations(min(*totals, max_seconds), step, 2 * band + 1):
            shares = share_out(seconds, groups, lengths)
            protocol = replace(whole, enrol=spoken.subset(shares).limited(list(shares.values())))
            points = [
                Point(protocol, _with_count(base, n), {ENROL_SECONDS: seconds, "mixtures": n})
                for n in range(max(1, best - band), best + band + 1)
            ]
            tried = Comparison(grid.run(points))
            best = tried.best.settings["mixtures"]
            winners.append((seconds, best))
            results += tried
    slope, intercept = (round(term, 3) for term in linear_regression(*zip(*winners, strict=True)))
    if slope <= 0:
        message = "more speech did not call for more mixtures here, so do not trust the line"
        warnings.warn(message, FewvoxWarning, stacklevel=2)
    fitted = base.with_settings(
        {
            "model.rule": {
                "name": base.registry.get("default", "linear_rule"),
                "slope": slope,
                "intercept": intercept,
            },
            "name": "gmm-fitted",
            "description": f"{slope:g}·t {intercept:+g} mixtures, fitted up to {seconds:g} s",
        }
    )
    return MixtureSearch(finished(results, reading), winners, slope, intercept, max(totals), fitted)


def _with_count(recipe: Recipe, mixtures: int) -> Recipe:
    rule = recipe.registry.get("default", "constant_rule")
    return recipe.with_settings({"model.rule": {"name": rule, "count": mixtures}})


def _durations(longest: float, step: float | None, counts_each: int) -> list[float]:
    step = step or min(_USUAL_STEP, max(0.1, math.floor(10 * longest / _FEWEST_USUAL_STEPS) / 10))
    steps = longest / step + 1e-9
    if steps < 2:
        raise InputError(
            f"a line needs two durations, and steps of {step:g} s give fewer within {longest:.1f} s"
            " of speech; take a smaller step, or enrol more speech for the shortest speaker"
        )
    if steps * counts_each > MAX_GRID_POINTS:
        raise InputError(f"the search is over the limit of {MAX_GRID_POINTS:,} points")
    return [round(step * number, 6) for number in range(1, int(steps) + 1)]
