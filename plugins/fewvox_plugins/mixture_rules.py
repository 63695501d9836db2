"""How many mixtures a speaker gets for t seconds of speech (Tadj, Dumouchel and Ouellet)."""

import math
from typing import Annotated

from fewvox import MixtureRule, setting

Mixtures = Annotated[int, setting("Mixtures", 1, 4096)]
Exponent = Annotated[float, setting("Exponent, per second", -1, 1)]
Seconds = Annotated[float, setting("Seconds of speech at this end of the curve", 0, 100_000)]

ROUNDING_SLACK = 1e-6
"""Keeps truncation from turning 58.9999999 into 58."""


def _truncate(mixtures: float) -> int:
    return max(1, math.floor(mixtures + ROUNDING_SLACK))


class Fixed(MixtureRule):
    """The same number for everyone."""

    count: Mixtures = 27

    def mixtures(self, speech_seconds: float) -> int:
        return self.count


class Linear(MixtureRule):
    """slope·t + intercept, truncated."""

    slope: Annotated[float, setting("Mixtures for each second of speech", -100, 100)] = 0.36
    intercept: Annotated[float, setting("Mixtures at no speech", -4096, 4096)] = 4.0

    def mixtures(self, speech_seconds: float) -> int:
        return _truncate(self.slope * speech_seconds + self.intercept)


class Nonlinear(MixtureRule):
    """(e^at − c) / (e^bt − d), through two given ends, to which t is clamped."""

    a: Exponent = 0.0
    b: Exponent = -0.02
    shortest_seconds: Seconds = 16.0
    fewest: Mixtures = 10
    longest_seconds: Seconds = 153.0
    most: Mixtures = 59

    def __check_init__(self) -> None:
        if self.shortest_seconds >= self.longest_seconds or self.fewest >= self.most:
            raise ValueError(
                "the longest end needs more seconds and more mixtures than the shortest"
            )
        if max(abs(self.a), abs(self.b)) * self.longest_seconds > 500:
            raise ValueError("a and b are too steep for these durations")
        _, d = self._constants()
        ends = [math.exp(self.b * t) - d for t in (self.shortest_seconds, self.longest_seconds)]
        if min(ends) <= 0 <= max(ends):
            raise ValueError(
                f"with a = {self.a:g} and b = {self.b:g} the curve has a pole between its ends"
            )

    def mixtures(self, speech_seconds: float) -> int:
        t = min(max(speech_seconds, self.shortest_seconds), self.longest_seconds)
        c, d = self._constants()
        return _truncate((math.exp(self.a * t) - c) / (math.exp(self.b * t) - d))

    def _constants(self) -> tuple[float, float]:
        # Each end (t, n) says c − n·d = e^at − n·e^bt.
        short, long = (
            math.exp(self.a * t) - n * math.exp(self.b * t)
            for t, n in [(self.shortest_seconds, self.fewest), (self.longest_seconds, self.most)]
        )
        d = (short - long) / (self.most - self.fewest)
        return short + self.fewest * d, d
