"""The Scorer interface: scores in, better scores out."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Self

import equinox as eqx
from jaxtyping import Array, Bool, Float

from fewvox.core.tags import stored_as
from fewvox.interfaces.plugin import Plugin


@stored_as("fewvox.cohort-scores", formerly="fewvox.interfaces.scorer:CohortScores")
class CohortScores(eqx.Module):
    """The scores of each test clip, or of each voice, against the cohort of impostors."""

    values: Float[Array, "branches items cohort"]
    valid: Bool[Array, "items cohort"]
    """False for padding, and for a pair of the same speaker or of different texts."""


@stored_as("fewvox.scores", formerly="fewvox.interfaces.scorer:Scores")
class Scores(eqx.Module):
    """A block of trials: test clips × enrolled voices, with a score from each branch."""

    values: Float[Array, "branches clips voices"]
    valid: Bool[Array, "clips voices"]
    """False for padding and for pairs that are not trials. Ignore their values."""
    clip_seconds: Float[Array, " clips"]
    """The seconds of speech in each clip."""
    voice_seconds: Float[Array, " voices"]
    """The seconds of speech that each voice was enrolled on."""
    clip_cohort: CohortScores | None = None
    """Each clip against the cohort's voices, if a scorer in the chain `needs_cohort`."""
    voice_cohort: CohortScores | None = None
    """Each voice against the cohort's clips, likewise."""
    clip_qualities: dict[str, Float[Array, " clips"]] = eqx.field(default_factory=dict)
    """Quality measures of each clip, for calibration: `snr_db`, the speech level above the noise
    floor; `clipped`, the share of samples at full scale; and `narrowband`, 1 or 0."""
    voice_qualities: dict[str, Float[Array, " voices"]] = eqx.field(default_factory=dict)
    """The same for each voice: the mean over its takes, weighted by their seconds of speech."""
    has_all_voices: bool = eqx.field(default=False, static=True)
    """True if the task is to choose among these voices. False for a trial list, for the cohort's
    scores and in `fit`."""
    in_telephone_band: bool = eqx.field(default=False, static=True)
    """True if these trials are scored in the telephone band, since a side of each is narrowband."""

    def with_values(self, values: Float[Array, "other clips voices"]) -> Self:
        """The same trials with new scores."""
        return replace(self, values=values)

    def map(self, transform: Callable[[Array], Array]) -> Self:
        """Applies one function of `[branches, rows, columns]` arrays to the trials' scores and to
        the cohort's."""
        clip_cohort, voice_cohort = (
            side and replace(side, values=transform(side.values))
            for side in (self.clip_cohort, self.voice_cohort)
        )
        values = transform(self.values)
        return replace(self, values=values, clip_cohort=clip_cohort, voice_cohort=voice_cohort)


class Scorer(Plugin):
    """One step of a recipe's back end: score normalisation, fusion or calibration.

    A clip's result must not depend on the other clips in the block. Branches that are left at the
    end of the chain are averaged.
    """

    needs_cohort: ClassVar[bool] = False
    """If true, the scores come with `clip_cohort` and `voice_cohort`."""

    @abstractmethod
    def apply(self, state: Any, scores: Scores) -> Scores:
        """The new scores, given what `fit` returned."""

    def fit(self, scores: Scores, targets: Bool[Array, "clips voices"]) -> Any:
        """Learns a state from trials among background speakers whom the models were not trained on.
        `targets` marks the same-speaker trials. It runs on the host."""
        return None
