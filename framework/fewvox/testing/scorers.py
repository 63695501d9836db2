"""The checks of a scorer, on made-up scores in which targets stand out."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import jax
import numpy as np

from fewvox.execution.compiled import compiled
from fewvox.execution.devices import current_devices
from fewvox.interfaces.plugin import calling
from fewvox.interfaces.scorer import CohortScores, Scores
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.recogniser import Recogniser
from fewvox.pipeline.scoring.chain import apply_chain
from fewvox.pipeline.scoring.sides import Side, as_scores, sides_of
from fewvox.registry.recipes.recipe import Recipe
from fewvox.testing import suite
from fewvox.testing.suite import Checks, Suite, agree, require

BRANCHES, COHORT = 2, 64
CLIPS, VOICES = 64, 16
"""The block is larger than the test clips and the speakers, and the rest is padding."""
REAL = np.s_[: len(suite.TRUTH), : suite.SPEAKERS]
TARGETS = np.resize(suite.TRUTH, CLIPS)[:, None] == np.arange(VOICES)


class ScorerSuite(Suite):
    def __init__(self, recipe: Recipe) -> None:
        self.recipe, [self.scorer] = recipe, recipe.scorers
        self.name = type(self.scorer).__name__
        self._raw = self._made_up()

    def checks(self) -> Checks:
        return {
            "shapes": self.shapes,
            "finite": self.finite,
            "padding": self.padding,
            "batch": self.batch,
            "qualities": self.qualities,
            "repeatable": self.repeatable,
            "saving": self.saving,
            "better than chance": self.better_than_chance,
        }

    def shapes(self) -> None:
        require(
            np.isfinite(self._scores).all(),
            f"{self.name}.apply gave NaN or infinity; look only at the scores that are valid",
        )

    def finite(self) -> None:
        equal = self._raw.map(lambda values: 0 * values + 1)
        lone = replace(self._raw, valid=self._raw.valid & (np.arange(VOICES) == 0))
        found = {
            "equal scores": self._apply(self._state, equal),
            "a single voice": self._apply(self._state, lone)[:, 0],
            "equal held-out scores": self._apply(self._fit(equal), self._raw),
        }
        for awkward, scores in found.items():
            require(
                np.isfinite(scores).all(),
                f"{self.name} gave NaN or infinity for {awkward}; floor what it divides by",
            )

    def padding(self) -> None:
        filled = self._made_up(invalid=50.0)
        advice = "reads scores that are not valid; pass where=scores.valid, or the cohort's valid"
        require(
            agree(self._scores, self._apply(self._state, filled)), f"{self.name}.apply {advice}"
        )
        refitted = self._apply(self._fit(filled), self._raw)
        require(agree(self._scores, refitted), f"{self.name}.fit {advice}")

    def batch(self) -> None:
        later = (np.arange(CLIPS) > 0)[:, None]
        others_changed = self._raw.with_values(self._raw.values * (1 + 2 * later) + later)
        require(
            agree(self._scores[0], self._apply(self._state, others_changed)[0]),
            f"{self.name}.apply lets one clip change another's scores; reduce over voices or the "
            "cohort but never over clips, or learn the statistic in fit",
        )

    def qualities(self) -> None:
        """A scorer that reads them is run on real qualities, which may all be equal or zero."""
        sides = (jax.tree.map(lambda x: x / 2, side.qualities) for side in sides_of(self._raw))
        other = replace(self._raw, clip_qualities=next(sides), voice_qualities=next(sides))
        if agree(self._scores, self._apply(self._state, other), share=0):
            return
        background, enrolment, test = map(Corpus, suite.speech())
        with suite.given("clean recordings, whose `clipped` and `narrowband` are all zero"):
            Recogniser.train(self.recipe, enrolment, background=background).score(test)

    def repeatable(self) -> None:
        again = self._apply(self._fit(self._raw), self._raw)
        suite.require_same_again(self._scores, again, self.name)

    def saving(self) -> None:
        require(
            agree(self._scores, self._apply(suite.reloaded(self._state), self._raw), share=0),
            f"{self.name} scores differently once saved; keep all that it learns in arrays",
        )

    def better_than_chance(self) -> None:
        suite.require_better_than_chance(self._scores, "keep the order of a clip's scores")

    @cached_property
    def _state(self) -> Any:
        return self._fit(self._raw)

    @cached_property
    def _scores(self) -> np.ndarray:
        return self._apply(self._state, self._raw)

    def _fit(self, scores: Scores) -> Any:
        put = current_devices().on_first
        with calling(self.scorer, "fit"):
            return put(self.scorer.fit(*put((scores, TARGETS))))

    def _apply(self, state: Any, scores: Scores) -> np.ndarray:
        chain = compiled(lambda state, scores: apply_chain([self.scorer], [state], scores))
        return np.asarray(chain(state, scores).values.mean(0))[REAL]

    def _made_up(self, invalid: float = 0.0) -> Scores:
        rng = np.random.default_rng(0)

        def drawn(valid: np.ndarray, mean: Any = 0.0) -> Any:
            values = rng.normal(mean, size=(BRANCHES, *valid.shape))
            return np.where(valid, values, invalid).astype(np.float32), valid

        valid = np.zeros((CLIPS, VOICES), bool)
        valid[REAL] = True

        def side(real: np.ndarray) -> Side:
            seconds, snr_db, clipped, narrowband = rng.uniform(size=(4, len(real))).astype("f")
            qualities = {
                "snr_db": 40 * snr_db,
                "clipped": clipped / 10,
                "narrowband": narrowband.round(),
            }
            in_cohort = real.any(1, keepdims=True) & (np.arange(COHORT) % 8 > 0)
            cohort = CohortScores(*drawn(in_cohort)) if self.scorer.needs_cohort else None
            return Side(1 + 8 * seconds, qualities, cohort)

        values = drawn(valid, mean=2.0 * TARGETS)[0]
        return as_scores(values, valid, side(valid), side(valid.T), in_telephone_band=False)
