"""The checks of a model."""

from collections.abc import Callable
from dataclasses import fields
from functools import cached_property
from typing import Any

import equinox as eqx
import jax
import numpy as np

from fewvox.interfaces.model import Model
from fewvox.interfaces.plugin import blaming, implements
from fewvox.pipeline.features.corpus import Corpus, Utterance
from fewvox.pipeline.recogniser import Recogniser
from fewvox.registry.recipes.recipe import Recipe
from fewvox.testing import suite
from fewvox.testing.harness import Harness, Spoken
from fewvox.testing.suite import Checks, Suite, agree, require

VOICES, CLIPS = 3, 4
TRAINING_SHARE = 0.02
"""Iterative training can magnify rounding to this share of the range of the scores."""


class ModelSuite(Suite):
    """`recipe` is the model and a feature for it to read."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe, self.model = recipe, recipe.branches[0].model
        self.name = type(self.model).__name__
        self._corpora = [Corpus(clips) for clips in suite.speech()]

    def checks(self) -> Checks:
        traceable, batched = self.model.traceable, implements(self.model, Model, "score_batch")
        return {
            "shapes": self.shapes,
            "finite": self.finite,
            **({"padding": self.padding} if traceable else {}),
            **({"batch": self.batch} if traceable and batched else {}),
            **({"framewise": self.framewise} if self.model.framewise else {}),
            "repeatable": self.repeatable,
            "saving": self.saving,
            "better than chance": self.better_than_chance,
        }

    def shapes(self) -> None:
        voice = self._voices[0]
        leaves = jax.tree.leaves(voice)
        require(
            leaves and all(map(eqx.is_array_like, leaves)),
            f"{self.name}.enrol must return arrays, or a tuple, dict or Equinox module of them",
        )
        score = self._harness.score(self._background, voice, self._clips[0])
        require(
            eqx.is_array_like(score) and not np.ndim(score),
            f"{self.name}.score must return one number, not {_shape_of(score)}; "
            "frames.average reduces over the real frames",
        )
        with blaming(self.model, "parameter_count"):
            int(self.model.parameter_count(voice))
        unknown = set(self.model.background_settings or ()) - {f.name for f in fields(self.model)}
        require(not unknown, f"background_settings must list settings, not {sorted(unknown)}")

    def finite(self) -> None:
        takes = self._speakers[0]
        frames, clip = takes[0].frames[0], self._clips[0]
        awkward = {
            "speech": (takes, clip),
            "one frame": ([_like(takes[0], frames[:1])], clip[:1]),
            "equal frames": ([_like(takes[0], 0 * frames + frames[:1])], 0 * clip + clip[:1]),
            "frames of zeros": ([_like(takes[0], 0 * frames)], 0 * clip),
        }
        clips = [clip for _, clip in awkward.values()]
        advice = "floor what it divides by or takes the log of, as in jnp.maximum(variance, 1e-3)"
        for taught, (takes, _) in awkward.items():
            voice = self._harness.enrol(self._background, takes)
            require(
                not any(np.isnan(leaf).any() for leaf in jax.tree.leaves(voice)),
                f"{self.name}.enrol returned NaN for {taught}; {advice}",
            )
            for heard, score in zip(awkward, self._score([voice], clips), strict=True):
                require(
                    np.isfinite(score),
                    f"{self.name}.score gave {score[0]} for {heard} against a voice enrolled on "
                    f"{taught}; {advice}",
                )

    def padding(self) -> None:
        advice = (
            "changes with the padding; weight by .mask, count with .count, "
            "or use .mean() and .average(), which do both"
        )
        stretched = self._harness.scores(self._background, self._voices, self._clips, stretch=2)
        require(agree(self._scores, stretched), f"{self.name}.score {advice}")

        def enrolled(**how: int) -> np.ndarray:
            return self._score(self._enrol(self._background, **how))

        def fitted(**how: int) -> np.ndarray:
            background = self._harness.fit_background(self._utterances[0], **how)
            return self._harness.scores(background, self._enrol(background), self._clips)

        require(self._trains_alike(enrolled), f"{self.name}.enrol {advice}")
        require(self._trains_alike(fitted), f"{self.name}.fit_background {advice}")

    def batch(self) -> None:
        found = self._harness.scores_at_once(self._background, self._voices, self._clips)
        require(
            _shape_of(found) == f"[{CLIPS}, {VOICES}]",
            f"{self.name}.score_batch must return [clips, voices], which is [{CLIPS}, {VOICES}] "
            f"here, not {_shape_of(found)}",
        )
        require(
            agree(self._scores, found),
            f"{self.name}.score_batch differs from scoring one pair at a time; compute what score "
            "does, and take no mean, maximum or sum across clips or voices",
        )

    def framewise(self) -> None:
        clip = np.concatenate(self._clips)[::CLIPS]
        each = self._score(self._voices, list(clip[:, None]))
        require(
            agree(self._score(self._voices, [clip])[0], each.mean(0)),
            f"{self.name}.score is not the mean of its frames' own scores; set framewise = False",
        )

    def repeatable(self) -> None:
        harness = Harness(self.model, self._speakers)
        background = harness.fit_background(self._utterances[0])
        voices = [harness.enrol(background, takes) for takes in self._speakers]
        again = harness.scores(background, voices, self._clips)
        suite.require_same_again(self._scores, again, self.name)

    def saving(self) -> None:
        background, voices = suite.reloaded((self._background, self._voices))
        require(
            agree(self._scores, self._harness.scores(background, voices, self._clips), share=0),
            f"{self.name} scores differently once saved; keep all that it learns in arrays",
        )

    def better_than_chance(self) -> None:
        background, enrolment, test = self._corpora
        suite.require_better_than_chance(
            Recogniser.train(self.recipe, enrolment, background=background).score(test),
            "make sure that enrol uses the takes, and that score uses the voice and the frames",
        )

    def _trains_alike(self, scores: Callable[..., np.ndarray]) -> bool:
        """A longer array draws other random numbers, so it may change as much as a seed does."""
        stretched = scores(stretch=2)
        if agree(self._scores, stretched, TRAINING_SHARE):
            return True
        by_chance = max(np.abs(scores(seed=seed) - self._scores).max() for seed in (1, 2, 3))
        return bool(np.abs(stretched - self._scores).max() <= 2 * by_chance)

    def _enrol(self, background: Any, **how: int) -> list[Any]:
        return [self._harness.enrol(background, takes, **how) for takes in self._speakers]

    def _score(self, voices: list[Any], clips: list[np.ndarray] | None = None) -> np.ndarray:
        return self._harness.scores(self._background, voices, clips or self._clips)

    @cached_property
    def _utterances(self) -> list[list[Utterance]]:
        return [corpus.utterances(self.recipe.features, False) for corpus in self._corpora]

    @cached_property
    def _speakers(self) -> list[Spoken]:
        takes = suite.ENROLMENT_TAKES
        return [self._utterances[1][takes * voice :][:takes] for voice in range(VOICES)]

    @cached_property
    def _clips(self) -> list[np.ndarray]:
        return [clip.frames[0] for clip in self._utterances[2][:: suite.TEST_TAKES][:CLIPS]]

    @cached_property
    def _harness(self) -> Harness:
        return Harness(self.model, self._speakers)

    @cached_property
    def _background(self) -> Any:
        return self._harness.fit_background(self._utterances[0])

    @cached_property
    def _voices(self) -> list[Any]:
        return self._enrol(self._background)

    @cached_property
    def _scores(self) -> np.ndarray:
        return self._score(self._voices)


def _like(clip: Utterance, frames: np.ndarray) -> Utterance:
    return clip._replace(frames=(frames,), seconds=clip.seconds * len(frames) / len(clip.frames[0]))


def _shape_of(value: Any) -> str:
    return str(list(value.shape)) if eqx.is_array(value) else f"a {type(value).__name__}"
