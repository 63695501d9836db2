"""Several results on the same test clips, and which of their differences are real."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from fewvox import measures
from fewvox.core.files import atomic_write
from fewvox.experiments.results import Result
from fewvox.measures import Interval

if TYPE_CHECKING:
    from fewvox.registry.recipes.recipe import Recipe

SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Difference:
    """The second result's rate minus the first's, so that a negative one favours the second."""

    first: str
    second: str
    difference: float
    interval: Interval
    p_value: float
    """Corrected by Holm's method for the number of pairs of results, tested or not."""
    significant: bool


@dataclass(frozen=True, eq=False)
class Comparison:
    """What `compare` and `sweep` return. Iterate over it, or index it, for its results."""

    results: Sequence[Result]

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def __getitem__(self, index: int) -> Result:
        return self.results[index]

    @property
    def varied(self) -> list[str]:
        """The settings that a sweep varied."""
        return list(self.results[0].settings)

    @property
    def measure(self) -> str:
        """What results are judged by: `error_rate`, or `eer` for a partial trial list."""
        return "error_rate" if self.results[0].rankings else "eer"

    def rate(self, result: Result) -> float:
        return getattr(result, self.measure)

    def interval(self, result: Result) -> Interval:
        return getattr(result, f"{self.measure}_interval")

    @property
    def best(self) -> Result:
        """The result with the lowest rate, and of equals the first."""
        return min(self.results, key=self.rate)

    @cached_property
    def differences(self) -> list[Difference]:
        """Every pair of recipes; for a sweep, the best point against each of the others."""
        best = self.best
        pairs = (
            [(best, other) for other in self.results if other is not best]
            if self.varied
            else list(combinations(self.results, 2))
        )
        counts = {result: self._errors_by_speaker(result) for result in self.results}
        extras = [counts[second][0] - counts[first][0] for first, second in pairs]
        # A sweep's best point is picked afterwards, so any pair might have been among these.
        p_values = measures.holm_adjusted(
            np.array([measures.sign_flip_p_value(extra, best.seed) for extra in extras]),
            family=math.comb(len(self.results), 2),
        )
        differences = []
        for (first, second), extra, p_value in zip(pairs, extras, p_values.tolist(), strict=True):
            gap = self.rate(second) - self.rate(first)
            low, high = measures.difference_interval(extra, counts[first][1], best.seed)
            interval = min(low, gap), max(high, gap)
            significant = p_value < SIGNIFICANCE
            differences.append(
                Difference(first.label, second.label, gap, interval, p_value, significant)
            )
        return differences

    def to_dict(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        return {
            "results": [result.to_dict() for result in self.results],
            "measure": self.measure,
            "differences": [asdict(difference) for difference in self.differences],
        }

    def _errors_by_speaker(self, result: Result) -> tuple[np.ndarray, np.ndarray]:
        if result.rankings:
            return result.rankings.errors_by_speaker()
        return result.trials.errors_by_speaker(self.rate(result))


@dataclass(frozen=True, eq=False)
class MixtureSearch(Comparison):
    """What `fit_mixtures` returns: every point it tried, and the line through the winners."""

    winners: Sequence[tuple[float, int]]
    """The best number of mixtures for each number of seconds."""
    slope: float
    intercept: float
    longest_seconds: float
    """The most speech that any speaker has: how far the line is extrapolated."""
    recipe: "Recipe"
    """The searched recipe, with the line as its mixture rule."""

    @cached_property
    def differences(self) -> list[Difference]:
        """None: the search asks which count is best at each duration, not which point is."""
        return []

    def save_recipe(self, path: str | os.PathLike[str]) -> None:
        with atomic_write(path) as temporary:
            temporary.write_text(self.recipe.to_toml(), encoding="utf-8")

    def to_dict(self) -> dict[str, Any]:
        return {
            "results": [result.to_dict() for result in self.results],
            "winners": [{"seconds": time, "mixtures": count} for time, count in self.winners],
            "slope": self.slope,
            "intercept": self.intercept,
            "longest_seconds": self.longest_seconds,
            "recipe": self.recipe.to_toml(),
        }


def as_comparison(results: Result | Comparison) -> Comparison:
    return Comparison([results]) if isinstance(results, Result) else results
