"""What one recipe achieved on one set of recordings."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from fewvox import measures
from fewvox.experiments.scored import Rankings, Trials
from fewvox.measures import Interval, OpenSet

TOP_COUNTS = (1, 3, 5, 10)


@dataclass(frozen=True, eq=False)
class Result:
    """Scores and their measures. Rates are fractions, and a measure that does not apply is None."""

    recipe: str
    trials: Trials = field(repr=False)
    rankings: Rankings | None = field(repr=False)
    """None for a trial list that does not set every clip against every speaker."""
    parameters_per_voice: float
    seconds: Mapping[str, float]
    seed: int = 0
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The values that a sweep gave this result."""
    open_set: OpenSet | None = None
    unscored: Sequence[str] = ()
    """Why each test clip with no score has none. They count as errors."""
    provenance: Mapping[str, Any] = field(default_factory=dict, repr=False)
    caveats: Sequence[str] = ()
    """Each way in which a score depends on more than its own voice and clip."""

    @property
    def label(self) -> str:
        """What tells this result from the others of its comparison or sweep."""
        return ", ".join(f"{key}={value}" for key, value in self.settings.items()) or self.recipe

    @property
    def speakers(self) -> int:
        return len(self.trials.enrolled)

    @property
    def tests(self) -> int:
        return len(self.trials.clips)

    @cached_property
    def error_rate(self) -> float | None:
        """The share of test clips whose best-scoring speaker is wrong."""
        return float((self.rankings.ranks > 1).mean()) if self.rankings else None

    @cached_property
    def error_rate_interval(self) -> Interval | None:
        if self.rankings is None:
            return None
        return measures.rate_interval(*self.rankings.errors_by_speaker(), self.seed)

    @property
    def eer(self) -> float | None:
        return self.trials.curve.eer if self.trials.curve else None

    @cached_property
    def eer_interval(self) -> Interval | None:
        trials = self.trials
        if trials.curve is None:
            return None
        return measures.eer_interval(
            trials.curve, trials.scores, trials.is_target, trials.speaker, self.seed
        )

    @property
    def min_dcf(self) -> float | None:
        return self.trials.curve.min_dcf() if self.trials.curve else None

    @cached_property
    def cllr(self) -> float | None:
        """Means something only for a recipe that calibrates its scores."""
        trials = self.trials
        return measures.cllr(trials.targets, trials.nontargets) if trials.curve else None

    @property
    def top_n(self) -> dict[int, float]:
        """The share of clips whose speaker is among the best N."""
        rankings = self.rankings
        return {n: rankings.top(n) for n in TOP_COUNTS if n <= self.speakers} if rankings else {}

    @property
    def per_speaker(self) -> dict[str, dict[str, int]]:
        """The `errors` and `tests` of each speaker who was tested."""
        if self.rankings is None:
            return {}
        counts = zip(self.rankings.speakers, *self.rankings.errors_by_speaker(), strict=True)
        return {
            speaker: {"errors": int(errors), "tests": int(tests)}
            for speaker, errors, tests in counts
            if tests
        }

    def to_dict(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        return {
            "recipe": self.recipe,
            **({"settings": dict(self.settings)} if self.settings else {}),
            "speakers": self.speakers,
            "tests": self.tests,
            "trials": len(self.trials.scores),
            "error_rate": self.error_rate,
            "error_rate_interval": self.error_rate_interval and list(self.error_rate_interval),
            "eer": self.eer,
            "eer_interval": self.eer_interval and list(self.eer_interval),
            "min_dcf": self.min_dcf,
            "cllr": self.cllr,
            "top_n": {str(count): share for count, share in self.top_n.items()},
            "parameters_per_voice": round(self.parameters_per_voice),
            **({"open_set": asdict(self.open_set)} if self.open_set else {}),
            "seconds": {stage: round(spent, 4) for stage, spent in self.seconds.items()},
            "unscored": list(self.unscored),
            "caveats": list(self.caveats),
            "per_speaker": self.per_speaker,
            "provenance": dict(self.provenance),
        }
