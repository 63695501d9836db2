"""The checks of a recipe: its parts together, through the whole pipeline."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import soxr

from fewvox.core.bands import TELEPHONE_RATE
from fewvox.core.clips import Clip
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.recogniser import Recogniser
from fewvox.pipeline.training.background import Background
from fewvox.registry.recipes.recipe import Recipe
from fewvox.testing import suite
from fewvox.testing.suite import Checks, Suite, agree, require

FIND_THE_PART = "run `fewvox plugins check` on each of its parts to find which"


class RecipeSuite(Suite):
    AS_DEPLOYED = True

    def __init__(self, recipe: Recipe) -> None:
        self.recipe, self._speech = recipe, suite.speech()

    def checks(self) -> Checks:
        return {
            "shapes": self.shapes,
            "finite": self.finite,
            "batch": self.batch,
            "repeatable": self.repeatable,
            "saving": self.saving,
            "telephone": self.telephone,
            "better than chance": self.better_than_chance,
        }

    def shapes(self) -> None:
        _require_scored(self._scores, "a word")

    def finite(self) -> None:
        clip = self._speech.test[0]
        _require_scored(self._score(replace(clip, start=0.25, end=0.45)), "0.2 s of speech")

    def batch(self) -> None:
        require(
            agree(self._scores[-1], self._score(self._speech.test[-1])[0]),
            f"a clip scores differently alone than among others; {FIND_THE_PART}",
        )

    def repeatable(self) -> None:
        again = self._train().score(Corpus(self._speech.test))
        suite.require_same_again(self._scores, again, "one of its parts")

    def saving(self) -> None:
        trained = self._recogniser
        states, voices = suite.reloaded((trained.background.states, list(trained.voices)))
        loaded = Recogniser(self.recipe, Background(states=states), voices, lambda _: [])
        require(
            agree(self._scores, loaded.score(self._test), share=0),
            f"it scores differently once saved; {FIND_THE_PART}",
        )

    def telephone(self) -> None:
        clip: Any = self._speech.test[0]
        samples = soxr.resample(clip.samples, clip.sample_rate, TELEPHONE_RATE)
        narrow = replace(clip, samples=samples, sample_rate=TELEPHONE_RATE)
        _require_scored(self._score(narrow), "telephone speech")

    def better_than_chance(self) -> None:
        suite.require_better_than_chance(self._scores, f"a part loses the speaker; {FIND_THE_PART}")

    def _train(self) -> Recogniser:
        background = None if self.recipe.background else Corpus(self._speech.background)
        return Recogniser.train(self.recipe, Corpus(self._speech.enrolment), background=background)

    def _score(self, clip: Clip) -> np.ndarray:
        return self._recogniser.score(Corpus([clip]))

    @cached_property
    def _recogniser(self) -> Recogniser:
        return self._train()

    @cached_property
    def _test(self) -> Corpus:
        return Corpus(self._speech.test)

    @cached_property
    def _scores(self) -> np.ndarray:
        return self._recogniser.score(self._test)


def _require_scored(scores: np.ndarray, heard: str) -> None:
    require(
        np.isfinite(scores).all(),
        f"it gave no score for {heard}; let each feature keep at least one frame of it",
    )
