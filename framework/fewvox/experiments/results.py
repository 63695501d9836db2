"""The result of evaluating one recipe."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from fewvox import measures
from fewvox.experiments.scored import Rankings, Trials
from fewvox.measures import Interval, OpenSet
from fewvox.measures.detection import TARGET_PRIOR

TOP_COUNTS = (1, 3, 5, 10)


@dataclass(frozen=True, eq=False)
class Result:
    """One recipe's scores and measures. Rates are fractions; a measure that does not apply is None.

    Intervals are 95% bootstrap intervals that resample the test speakers.
    """

    recipe: str
    """The recipe's name."""
    trials: Trials = field(repr=False)
    rankings: Rankings | None = field(repr=False)
    """None for a trial list that does not pair every clip with every speaker."""
    parameters_per_voice: float
    """The mean number of learnt parameters in an enrolled model."""
    seconds: Mapping[str, float]
    """The time spent in each stage: `features`, `enrol` and `score`."""
    seed: int = 0
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The values of the swept settings at this point of a sweep."""
    open_set: OpenSet | None = None
    """The open-set rates, if `strangers` were given."""
    unscored: Sequence[str] = ()
    """A message for each test clip that has no score. Such clips count as errors."""
    provenance: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """What is needed to repeat it: the recipe, seed, versions, device and a hash of the data."""
    caveats: Sequence[str] = ()
    """Warnings that a trial's score depends on more than its own enrolment and test clip."""
    shared_parameters: int = 0
    """The number of parameters that all voices share: networks, and learnt backgrounds."""
    target_prior: float = TARGET_PRIOR
    """The prior probability of a target trial in `min_dcf`."""
    has_rivals: bool = field(default=False, repr=False)
    """Internal: whether other recipes are compared with it."""

    @property
    def label(self) -> str:
        """The recipe's name and the varied settings. A sweep's points leave out the name."""
        name = [self.recipe] if self.has_rivals or not self.settings else []
        return ", ".join([*name, *(f"{key}={value}" for key, value in self.settings.items())])

    @property
    def parameters(self) -> float:
        """The size of the model with one voice enrolled."""
        return self.shared_parameters + self.parameters_per_voice

    @property
    def speakers(self) -> int:
        """The number of enrolled speakers."""
        return len(self.trials.enrolled)

    @property
    def tests(self) -> int:
        """The number of test clips."""
        return len(self.trials.clips)

    @cached_property
    def error_rate(self) -> float | None:
        """The closed-set identification error: the share of clips whose best speaker is wrong."""
        return float((self.rankings.ranks > 1).mean()) if self.rankings else None

    @cached_property
    def error_rate_interval(self) -> Interval | None:
        if self.rankings is None:
            return None
        return measures.rate_interval(*self.rankings.errors_by_speaker(), self.seed)

    @property
    def eer(self) -> float | None:
        """The equal error rate, pooled over all trials."""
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
        """The minimum normalised detection cost, at `target_prior` and with equal costs."""
        return self.trials.curve.min_dcf(self.target_prior) if self.trials.curve else None

    @cached_property
    def cllr(self) -> float | None:
        """The log-likelihood-ratio cost in bits. Meaningful only for calibrated scores."""
        trials = self.trials
        return measures.cllr(trials.targets, trials.nontargets) if trials.curve else None

    @property
    def min_cllr(self) -> float | None:
        """The `cllr` that the best calibration of these scores would leave."""
        return self.trials.curve.min_cllr if self.trials.curve else None

    @property
    def top_n(self) -> dict[int, float]:
        """Top-N accuracy for N = 1, 3, 5 and 10, up to the number of speakers."""
        rankings = self.rankings
        return {n: rankings.top(n) for n in TOP_COUNTS if n <= self.speakers} if rankings else {}

    @property
    def per_speaker(self) -> dict[str, dict[str, int]]:
        """Each tested speaker's numbers of identification `errors` and of `tests`."""
        if self.rankings is None:
            return {}
        counts = zip(self.rankings.speakers, *self.rankings.errors_by_speaker(), strict=True)
        return {
            speaker: {"errors": int(errors), "tests": int(tests)}
            for speaker, errors, tests in counts
            if tests
        }

    def to_dict(self) -> dict[str, Any]:
        """The measures as a dict, as `--json` prints them."""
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
            "target_prior": self.target_prior,
            "min_cllr": self.min_cllr,
            "shared_parameters": self.shared_parameters,
            "parameters": round(self.parameters),
            "per_speaker": self.per_speaker,
            "provenance": dict(self.provenance),
        }
