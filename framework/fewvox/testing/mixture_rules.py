"""The checks of a mixture rule."""

from numbers import Integral

from fewvox.core.limits import MAX_VOICE_SIZE
from fewvox.interfaces.mixture_rule import MixtureRule
from fewvox.interfaces.plugin import calling
from fewvox.testing.suite import Checks, Suite, require, require_same_again

USUAL_SECONDS = (2.0, 7.5, 20.0, 60.0, 150.0)
EXTREME_SECONDS = (0.01, 0.3, 3600.0)


class MixtureRuleSuite(Suite):
    def __init__(self, rule: MixtureRule) -> None:
        self.rule, self.method = rule, f"{type(rule).__name__}.mixtures"

    def checks(self) -> Checks:
        return {"shapes": self.shapes, "range": self.in_range, "repeatable": self.repeatable}

    def shapes(self) -> None:
        for count in self._counts(USUAL_SECONDS):
            require(
                isinstance(count, Integral),
                f"{self.method} must return an int, not {count!r}; use round or math.floor",
            )

    def in_range(self) -> None:
        durations = USUAL_SECONDS + EXTREME_SECONDS
        for seconds, count in zip(durations, self._counts(durations), strict=True):
            require(
                1 <= count <= MAX_VOICE_SIZE,
                f"{self.method} gave {count} for {seconds:g} s; "
                f"keep it from 1 to {MAX_VOICE_SIZE} with max and min",
            )

    def repeatable(self) -> None:
        require_same_again(self._counts(USUAL_SECONDS), self._counts(USUAL_SECONDS), self.method)

    def _counts(self, durations: tuple[float, ...]) -> list[int]:
        with calling(self.rule, "mixtures"):
            return [self.rule.mixtures(seconds) for seconds in durations]
