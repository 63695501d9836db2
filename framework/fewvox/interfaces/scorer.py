"""The Scorer interface: scores in, better scores out."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Self

import equinox as eqx
from jaxtyping import Array, Bool, Float

from fewvox.interfaces.plugin import Plugin


class CohortScores(eqx.Module):
    """How each clip, or each voice, scored against the background's speakers."""

    values: Float[Array, "branches items cohort"]
    valid: Bool[Array, "items cohort"]


class Scores(eqx.Module):
    """A block of clips against voices. Ignore the pairs that are not `valid`."""

    values: Float[Array, "branches clips voices"]
    valid: Bool[Array, "clips voices"]
    clip_seconds: Float[Array, " clips"]
    voice_seconds: Float[Array, " voices"]
    clip_cohort: CohortScores | None = None
    """Each clip against the cohort's voices, if a scorer in the chain `needs_cohort`."""
    voice_cohort: CohortScores | None = None
    """Each voice against the cohort's clips, likewise."""

    def with_values(self, values: Float[Array, "other clips voices"]) -> Self:
        """The same trials with new scores."""
        return replace(self, values=values)

    def map(self, transform: Callable[[Array], Array]) -> Self:
        """Applies a transform of `[branches, _, _]` arrays to the scores and to the cohort's."""
        clip_cohort, voice_cohort = (
            side and replace(side, values=transform(side.values))
            for side in (self.clip_cohort, self.voice_cohort)
        )
        values = transform(self.values)
        return replace(self, values=values, clip_cohort=clip_cohort, voice_cohort=voice_cohort)


class Scorer(Plugin):
    """One step of a recipe's chain: normalisation, fusion or calibration.

    A clip's result must not depend on the other clips in the block. Branches that are left at the
    end of the chain are averaged.
    """

    needs_cohort: ClassVar[bool] = False

    @abstractmethod
    def apply(self, state: Any, scores: Scores) -> Scores:
        """The new scores, given what `fit` returned."""

    def fit(self, scores: Scores, targets: Bool[Array, "clips voices"]) -> Any:
        """What is learnt from held-out trials among the background's speakers. Runs on the host."""
        return None
