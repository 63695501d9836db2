"""A background in two parts: one that the models learn from, and a cohort for the scorers."""

from collections.abc import Collection, Sequence
from typing import Self

from fewvox.core.bands import Band
from fewvox.core.clips import Clip
from fewvox.core.errors import InputError
from fewvox.interfaces.detector import Detector
from fewvox.interfaces.feature import Feature
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.training.background import Background
from fewvox.pipeline.training.roster import Roster
from fewvox.pipeline.voices import BranchState
from fewvox.registry.recipes.recipe import Recipe
from fewvox.sources import Source


class SeparateCohort(Background):
    """The cohort and fitted scorers come from `corpus`, and all else from `models`.

    Its roster lists the cohort's speakers, and then those whom the models have heard.
    """

    def __init__(self, corpus: Corpus, models: Background | None, seed: int = 0) -> None:
        super().__init__(corpus, seed=seed)
        self.models = models or Background()
        self.members = Background(corpus, seed=seed)
        """The cohort's speakers alone."""

    @property
    def roster(self) -> Roster:
        return self.members.roster.followed_by(self.models.roster)

    def heard(self, corpus: Corpus, sources: Sequence[Clip] = ()) -> dict[str, set[int]]:
        heard, first = self.members.heard(corpus, sources), self.members.roster.speakers
        for speaker, owners in self.models.heard(corpus, sources).items():
            heard.setdefault(speaker, set()).update(first + owner for owner in owners)
        return heard

    def without(self, owners: Collection[int]) -> Background:
        first, models = self.members.roster.speakers, self.models
        if of_models := [owner - first for owner in owners if owner >= first]:
            # A trained file cannot forget anyone, so nothing is left of it.
            models = models.without(of_models) if models.corpus else Background()
        rest = self.members.without([owner for owner in owners if owner < first])
        assert rest.corpus is not None
        return SeparateCohort(rest.corpus, models, self.seed)

    def use(self, detector: Detector) -> Self:
        self.members.use(detector)
        self.models.use(detector)
        return super().use(detector)

    def in_use(self) -> Background:
        states = self.models.in_use().states | super().in_use().states
        return Background(states=states, roster=self.roster)

    def branch_states(self, recipe: Recipe, band: Band) -> tuple[BranchState, ...]:
        return self.use(recipe.detector).models.branch_states(recipe, band)

    def _speech(self, features: Sequence[Feature] = ()) -> Corpus:
        return self.members._speech(features)

    def overlaps_models(self) -> bool:
        """Whether the models have heard any of the cohort's speakers."""
        return bool(self.models.heard(self._speech()))


def read_cohort(source: Source, pattern: str | None) -> list[Clip]:
    """The clips of a cohort, which are listed as a background's are."""
    if (corpus := Background.open(source, pattern=pattern).corpus) is None:
        raise InputError("a cohort must be speech; give a trained file with --background")
    return corpus.clips
