"""All that a recipe learns from a background, in order: branches, cohort, scorers."""

import warnings
from collections.abc import Sequence

from fewvox.core.bands import Band
from fewvox.core.errors import FewvoxWarning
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


def uses_background(recipe: Recipe) -> bool:
    """Whether any part of the recipe learns from other people's speech."""
    return trains_models(recipe) or needs_cohort(recipe.scorers) or has_fitted_scorers(recipe)


def warn_of_unused_background(recipes: Sequence[Recipe]) -> None:
    """Names the recipes on which a background that the user gave has no effect."""
    using = {recipe.name for recipe in recipes if uses_background(recipe)}
    if names := dict.fromkeys(recipe.name for recipe in recipes if recipe.name not in using):
        message = f"the background is not used by {', '.join(names)}: no part learns from one"
        warnings.warn(message, FewvoxWarning, stacklevel=2)
