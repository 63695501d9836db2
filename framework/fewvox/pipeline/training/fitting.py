"""All that a recipe learns from a background, in order: branches, cohort, scorers."""

import warnings
from collections.abc import Callable, Sequence

from fewvox.core.bands import Band
from fewvox.core.errors import FewvoxWarning, InputError
from fewvox.pipeline.scoring.chain import needs_cohort
from fewvox.pipeline.training.background import Background
from fewvox.pipeline.training.cohort import before_scorers
from fewvox.pipeline.training.scorers import fit_scorers, has_fitted_scorers, trains_models
from fewvox.pipeline.voices import Learnt
from fewvox.registry.recipes.recipe import Recipe


def learn(recipe: Recipe, background: Background, band: Band) -> Learnt:
    """Fits whatever the background does not hold yet, in one band."""
    learnt = before_scorers(recipe, background, band)
    return learnt._replace(scorers=fit_scorers(recipe, background, band))


def uses_cohort(recipe: Recipe) -> bool:
    """Whether any of its scorers normalises against other people, or is fitted on their trials."""
    return needs_cohort(recipe.scorers) or has_fitted_scorers(recipe)


def uses_background(recipe: Recipe) -> bool:
    """Whether any part of the recipe learns from other people's speech."""
    return trains_models(recipe) or uses_cohort(recipe)


def warn_of_unused_background(recipes: Sequence[Recipe], has_cohort: bool = False) -> None:
    """Names the recipes on which a background that the user gave has no effect."""
    if names := _names_without(recipes, trains_models if has_cohort else uses_background):
        message = f"the background is not used by {names}: no part learns from one"
        warnings.warn(message, FewvoxWarning, stacklevel=2)


def check_cohort_is_used(recipes: Sequence[Recipe]) -> None:
    """Refuses a cohort that no recipe uses, and otherwise warns of those that do not."""
    if names := _names_without(recipes, uses_cohort):
        message = f"the cohort is not used by {names}: add a scorer that needs one with --scorer"
        if not any(map(uses_cohort, recipes)):
            scorers = recipes[0].registry
            offered = (n for n in scorers.names("scorer") if scorers.get("scorer", n).needs_cohort)
            raise InputError(f"{message} ({', '.join(offered)})")
        warnings.warn(message, FewvoxWarning, stacklevel=2)


def _names_without(recipes: Sequence[Recipe], has: Callable[[Recipe], bool]) -> str:
    having = {recipe.name for recipe in recipes if has(recipe)}
    return ", ".join(dict.fromkeys(each.name for each in recipes if each.name not in having))
