"""The checks of a model or of a transform, as a step in a recipe's one branch."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import cached_property
from typing import Any

import equinox as eqx
import jax
import numpy as np

from fewvox.core.bands import Band
from fewvox.execution.devices import Resident
from fewvox.interfaces.model import Model
from fewvox.interfaces.training import Trainable, fitting_method
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.features.entries import Utterance
from fewvox.pipeline.recogniser import Recogniser
from fewvox.pipeline.scoring.raw import RawScorer
from fewvox.pipeline.training.background import Background
from fewvox.pipeline.training.enrolment import enrol_utterances
from fewvox.pipeline.voices import BranchState, Voice, model_input
from fewvox.registry.recipes.recipe import Recipe
from fewvox.testing import suite
from fewvox.testing.suite import Checks, Suite, agree, require

VOICES, CLIPS = 3, 4
TRAINING_SHARE = 0.02
"""Iterative training can magnify rounding to this share of the range of the scores."""
PADDING_ADVICE = (
    "changes with the padding; weight by .mask, count with .count, "
    "or use .mean() and .average(), which do both"
)

States = Sequence[BranchState]


class BranchSuite(Suite):
    """What models and transforms share. Each check runs the pipeline's own stages."""

    IF_CHANCE: str

    def __init__(self, recipe: Recipe, part: Trainable) -> None:
        self.recipe, self.branch, self.part = recipe, recipe.branches[0], part
        self.name, self.fitting = type(part).__name__, fitting_method(part)
        self._others, self._enrolment, self._test = (Corpus(clips) for clips in suite.speech())

    def checks(self) -> Checks:
        return {
            "shapes": self.shapes,
            "finite": self.finite,
            **({"padding": self.padding} if self.branch.model.traceable else {}),
            **({"batches": self.batches} if self.fitting == "fit_batches" else {}),
            **self.optional_checks(),
            "repeatable": self.repeatable,
            "saving": self.saving,
            "better than chance": self.better_than_chance,
        }

    def optional_checks(self) -> Checks:
        return {}

    def shapes(self) -> None:
        unknown = set(self.part.background_settings or ()) - {f.name for f in fields(self.part)}
        require(not unknown, f"background_settings must list settings, not {sorted(unknown)}")
        _ = self._scores  # The pipeline itself validates what each method returns.

    @abstractmethod
    def finite(self) -> None: ...

    def padding(self) -> None:
        if self.fitting:
            require(
                self._trains_alike(self._refitted), f"{self.name}.{self.fitting} {PADDING_ADVICE}"
            )

    def batches(self) -> None:
        own, other = map(self._own_arrays, (self._states, self._fit(speech=self._test)))
        require(
            all(np.isfinite(array).all() for array in own),
            f"{self.name}.fit_batches returned NaN or infinity; lower its learning rate",
        )
        require(
            not all(map(np.array_equal, own, other, strict=True)),
            f"{self.name}.fit_batches learns the same from any speech; return what it has trained",
        )

    def repeatable(self) -> None:
        suite.trace_again()
        suite.require_same_again(self._scores, self._refitted(), self.name)

    def saving(self) -> None:
        stored, voices = suite.reloaded((self._background.states, self._voices))
        states = Background(states=stored).branch_states(self.recipe, Band.WIDE)
        require(
            agree(self._scores, self._score(states, voices), share=0),
            f"{self.name} scores differently once saved; keep all that it learns in arrays",
        )

    def better_than_chance(self) -> None:
        recogniser = Recogniser.train(self.recipe, self._enrolment, background=self._background)
        suite.require_better_than_chance(recogniser.score(self._test), self.IF_CHANCE)

    def _trains_alike(self, scores: Callable[..., np.ndarray]) -> bool:
        """A longer array draws other random numbers, so it may change as much as a seed does."""
        with suite.more_padding():
            stretched = scores()
        if agree(self._scores, stretched, TRAINING_SHARE):
            return True
        by_chance = max(np.abs(scores(seed) - self._scores).max() for seed in (1, 2, 3))
        return bool(np.abs(stretched - self._scores).max() <= 2 * by_chance)

    def _refitted(self, seed: int = 0) -> np.ndarray:
        states = self._fit(seed)
        with suite.usual_padding():
            return self._score(states, self._enrol(states))

    def _fit(self, seed: int = 0, speech: Corpus | None = None) -> States:
        return Background(speech or self._others, seed=seed).branch_states(self.recipe, Band.WIDE)

    def _enrol(self, states: States, seed: int = 0, takes: Any = None) -> list[Voice]:
        return enrol_utterances(self.recipe, states, takes or self._takes(states), seed, Band.WIDE)

    def _score(self, states: States, voices: list[Voice], clips: Any = None) -> np.ndarray:
        return RawScorer(self.recipe, states, voices).score(clips or self._clips(states))[0][0]

    def _takes(self, states: States) -> list[Utterance]:
        return self._input(states, self._enrolment.subset(range(VOICES * suite.ENROLMENT_TAKES)))

    def _clips(self, states: States) -> list[Utterance]:
        return self._input(states, self._test.subset(suite.TEST_TAKES * np.arange(CLIPS)))

    def _input(self, states: States, corpus: Corpus) -> list[Utterance]:
        return [clip.on_host() for clip in model_input(self.recipe, states, corpus, Band.WIDE)]

    def _own_arrays(self, states: States) -> list[np.ndarray]:
        [state] = states
        own: Resident = state.model if isinstance(self.part, Model) else state.transforms[-1][1]
        return jax.tree.leaves(eqx.filter(own.tree, eqx.is_array))

    @cached_property
    def _background(self) -> Background:
        return Background(self._others)

    @cached_property
    def _states(self) -> States:
        return self._background.branch_states(self.recipe, Band.WIDE)

    @cached_property
    def _voices(self) -> list[Voice]:
        return self._enrol(self._states)

    @cached_property
    def _scores(self) -> np.ndarray:
        return self._score(self._states, self._voices)
