"""One recipe over a grid of settings."""

from collections.abc import Iterable
from typing import Unpack

from fewvox.experiments.axes import Axes
from fewvox.experiments.comparisons import Comparison
from fewvox.experiments.evaluation import Options, compare
from fewvox.registry.recipes.loading import RecipeLike, Settings
from fewvox.sources import Source


def sweep(
    recipe: RecipeLike,
    enrol: Source,
    test: Source,
    *,
    vary: Axes,
    rooms: Source | None = None,
    noises: Source | None = None,
    settings: Settings = None,
    scorers: Iterable[str] = (),
    **options: Unpack[Options],
) -> Comparison:
    """`evaluate` at every combination of the values in `vary`: `compare`, for one recipe.

    A sweep that was interrupted carries on where it stopped.
    """
    return compare(
        [recipe],
        enrol,
        test,
        vary=vary or {},
        rooms=rooms,
        noises=noises,
        settings=settings,
        scorers=scorers,
        **options,
    )
