"""Several results on the same test clips, with paired significance tests."""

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
from fewvox.core.sequences import indices_by
from fewvox.experiments.results import Result
from fewvox.measures import Interval

if TYPE_CHECKING:
    from fewvox.registry.recipes.recipe import Recipe

SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Difference:
    """A paired comparison of two results, whose labels are `first` and `second`."""

    first: str
    second: str
    difference: float
    """The second's rate minus the first's. A negative value favours the second."""
    interval: Interval
    """The 95% interval of `difference`, not corrected for multiple comparisons."""
    p_value: float
    """From a sign-flip test over speakers, Holm-corrected for the number of pairs."""
    significant: bool
    """Whether `p_value` is below 0.05."""


@dataclass(frozen=True, eq=False)
class Comparison:
    """The results of `compare` or `sweep`. It can be iterated over and indexed."""

    results: Sequence[Result]

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def __getitem__(self, index: int) -> Result:
        return self.results[index]

    @property
    def varied(self) -> list[str]:
        """The names of the varied settings, if any."""
        return list(self.results[0].settings)

    @property
    def recipes(self) -> list[str]:
        """The names of the recipes."""
        return list(dict.fromkeys(result.recipe for result in self.results))

    @property
    def is_sweep(self) -> bool:
        """Internal: whether it is one recipe at several settings."""
        return bool(self.varied) and not self.results[0].has_rivals

    def by_settings(self) -> list[list[Result]]:
        """The recipes' results at each combination of the varied settings."""
        groups = indices_by(repr(result.settings) for result in self.results).values()
        return [[self.results[index] for index in group] for group in groups]

    @property
    def measure(self) -> str:
        """The rate that is compared: `error_rate`, or `eer` for a partial trial list."""
        return "error_rate" if self.results[0].rankings else "eer"

    def rate(self, result: Result) -> float:
        """That result's value of `measure`."""
        return getattr(result, self.measure)

    def interval(self, result: Result) -> Interval:
        """The 95% interval of that result's `measure`."""
        return getattr(result, f"{self.measure}_interval")

    @property
    def best(self) -> Result:
        """The result with the lowest rate; the first, if several tie."""
        return min(self.results, key=self.rate)

    @cached_property
    def differences(self) -> list[Difference]:
        """Tests of every pair of recipes, at each combination of any varied settings; for one
        recipe, of its best point against each other."""
        best = self.best
        if self.is_sweep:
            pairs = [(best, other) for other in self.results if other is not best]
            # The best point is picked afterwards, so any pair might have been among these.
            family = math.comb(len(self.results), 2)
        else:
            pairs = [pair for rivals in self.by_settings() for pair in combinations(rivals, 2)]
            family = len(pairs)
        counts = {result: self._errors_by_speaker(result) for result in self.results}
        extras = [counts[second][0] - counts[first][0] for first, second in pairs]
        p_values = measures.holm_adjusted(
            np.array([measures.sign_flip_p_value(extra, best.seed) for extra in extras]),
            family,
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
        """The results and differences as a dict, as `--json` prints them."""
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
    """The result of `fit_mixtures`: every point tried, and a line fitted to the best ones.

    The line gives `slope` · t + `intercept` mixture components for t seconds of enrolment speech.
    """

    winners: Sequence[tuple[float, int]]
    """Each duration in seconds, with the number of components that did best at it."""
    slope: float
    intercept: float
    longest_seconds: float
    """The longest enrolment of any speaker, to which the line is extrapolated."""
    recipe: "Recipe"
    """The searched recipe, with the line as its mixture rule."""

    @cached_property
    def differences(self) -> list[Difference]:
        """Always empty: a search runs no significance tests."""
        return []

    def save_recipe(self, path: str | os.PathLike[str]) -> None:
        """Writes `recipe` as a TOML file."""
        with atomic_write(path) as temporary:
            temporary.write_text(self.recipe.to_toml(), encoding="utf-8")

    def to_dict(self) -> dict[str, Any]:
        """The results, the line and the recipe as a dict, as `--json` prints them."""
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
