"""Raw scores → scores: a panel is the voices of one band with the recipe's chain of scorers."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np

from fewvox.compiling.compiled import compiled
from fewvox.devices import current_devices
from fewvox.errors import PluginError
from fewvox.interfaces.plugin import blaming, overrides
from fewvox.interfaces.scorer import CohortScores, Scorer, Scores
from fewvox.pipeline.background import Background, feature_settings
from fewvox.pipeline.corpus import Utterance
from fewvox.pipeline.enrolment import Voice, label_of
from fewvox.pipeline.held_out import Cohort, hold_out
from fewvox.pipeline.lineup import Lineup
from fewvox.pipeline.padding import power_of_two
from fewvox.recipes.recipe import Recipe

BLOCK_SCORES = 2**13


class Panel:
    """Scores clips against voices, from frames to the end of the chain."""

    def __init__(
        self,
        recipe: Recipe,
        background: Background,
        voices: Sequence[Voice],
        telephone: bool,
        scorer_states: tuple[Any, ...] | None = None,
    ) -> None:
        self.scorers = recipe.scorers
        states = background.model_states(recipe, telephone)
        self._lineup = Lineup(recipe, states, voices)
        self._voice_seconds = np.array([voice.seconds for voice in voices], np.float32)
        self._cohort: Lineup | None = None
        self._voice_cohort: CohortScores | None = None
        if any(scorer.needs_cohort for scorer in recipe.scorers):
            cohort = _cohort(recipe, background, telephone)
            self._cohort = Lineup(recipe, states, cohort.voices, any_text=True)
            self._voice_cohort = _score_voices_on_cohort(recipe, states, voices, cohort)
        if scorer_states is None:
            scorer_states = fit_scorers(recipe, background, telephone)
        self._states = scorer_states

    def raw(self, clips: Sequence[Utterance], pairs: np.ndarray | None = None) -> Scores:
        """What the first scorer receives, as NumPy arrays."""
        fields: Any = (
            *self._lineup.match(clips, pairs),
            np.array([clip.seconds for clip in clips], np.float32),
            self._voice_seconds,
            self._cohort and _as_cohort_scores(*self._cohort.match(clips)),
            self._voice_cohort,
        )
        return Scores(*fields)

    def score(self, clips: Sequence[Utterance], pairs: np.ndarray | None = None) -> np.ndarray:
        """Clips × voices, with minus infinity where a pair is not scored."""
        raw = self.raw(clips, pairs)
        scores = self._run_chain(raw) if self.scorers else np.mean(raw.values, 0)
        if not np.isfinite(scores[raw.valid]).all():
            names = " or ".join(type(scorer).__name__ for scorer in self.scorers)
            raise PluginError(f"{names}.apply returned NaN or infinity; floor what it divides by")
        return np.where(raw.valid, scores, np.float32(-np.inf))

    def _run_chain(self, raw: Scores) -> np.ndarray:
        clips, voices = raw.valid.shape
        width = power_of_two(voices, least=8)
        height = max(1, BLOCK_SCORES // width)
        chain = compiled(_final_scores, self.scorers)
        with jax.default_device(current_devices().first):
            blocks = [
                chain(self._states, _window(raw, start, height, width))
                for start in range(0, clips, height)
            ]
        return np.concatenate(blocks)[:clips, :voices]


def apply_chain(scorers: Sequence[Scorer], states: Sequence[Any], scores: Scores) -> Scores:
    """Each scorer in turn."""
    for scorer, state in zip(scorers, states, strict=True):
        with blaming(scorer, "apply"):
            scores = scorer.apply(state, scores)
            if not isinstance(scores, Scores) or scores.values.shape[1:] != scores.valid.shape:
                raise TypeError("it must return Scores whose values are [branches, clips, voices]")
    return scores


def fit_scorers(recipe: Recipe, background: Background, telephone: bool) -> tuple[Any, ...]:
    """What each scorer's `fit` returned, on held-out trials among the background's speakers."""
    unfitted = (None,) * len(recipe.scorers)
    if not any(overrides(scorer, Scorer, "fit") for scorer in recipe.scorers):
        return unfitted

    def learn(corpus: Any) -> tuple[Any, ...]:
        keeps_cohort = any(scorer.needs_cohort for scorer in recipe.scorers)
        voices, clips = (
            _cohort(recipe, background, telephone)
            if keeps_cohort
            else hold_out(recipe, background, corpus, telephone)
        )
        scores = Panel(recipe, background, voices, telephone, unfitted).raw(clips)
        same = _same_speaker(clips, voices)
        if scores.clip_cohort:  # The cohort is these very voices.
            others = replace(scores.clip_cohort, valid=scores.clip_cohort.valid & ~same)
            scores = replace(scores, clip_cohort=others)
        scores, states = jax.device_put(scores), []
        for scorer in recipe.scorers:
            with blaming(scorer, "fit"):
                states.append(jax.device_put(scorer.fit(scores, jax.device_put(same))))
            scores = apply_chain([scorer], states[-1:], scores)
        return tuple(states)

    settings = _cohort_settings(recipe, telephone) | {"scorers": recipe.table["scorers"]}
    return background.learnt("fitted scorers", settings, learn)


def learn_background(recipe: Recipe, background: Background, telephone: bool) -> None:
    """Learns, or looks up, everything that the recipe takes from the background in one band."""
    background.model_states(recipe, telephone)
    if any(scorer.needs_cohort for scorer in recipe.scorers):
        _cohort(recipe, background, telephone)
    fit_scorers(recipe, background, telephone)


def _cohort(recipe: Recipe, background: Background, telephone: bool) -> Cohort:
    learn = partial(hold_out, recipe, background, telephone=telephone)
    return background.learnt("cohort", _cohort_settings(recipe, telephone), learn)


def _cohort_settings(recipe: Recipe, telephone: bool) -> dict[str, Any]:
    branches = [branch.table | feature_settings(branch, telephone) for branch in recipe.branches]
    return {"branches": branches, "size": recipe.cohort, "text_dependent": recipe.text_dependent}


def _score_voices_on_cohort(
    recipe: Recipe, states: tuple, voices: Sequence[Voice], cohort: Cohort
) -> CohortScores:
    # A voice whose text the cohort never says meets all its clips.
    said = {label_of(recipe, clip)[1] for clip in cohort.clips}
    voices = [voice if voice.text in said else voice._replace(text=None) for voice in voices]
    values, valid = Lineup(recipe, states, voices).match(cohort.clips)
    return _as_cohort_scores(
        values.swapaxes(1, 2), (valid & ~_same_speaker(cohort.clips, voices)).T
    )


def _as_cohort_scores(values: Any, valid: Any) -> CohortScores:
    return CohortScores(values, valid)


def _same_speaker(clips: Sequence[Utterance], voices: Sequence[Voice]) -> np.ndarray:
    return np.equal.outer(
        [clip.speaker or "" for clip in clips], [voice.speaker for voice in voices]
    )


def _final_scores(scorers: tuple[Scorer, ...], states: tuple, scores: Scores) -> jax.Array:
    return apply_chain(scorers, states, scores).values.mean(0)


def _window(scores: Scores, start: int, height: int, width: int) -> Scores:
    """`height` clips from `start` by `width` voices, filled out with invalid zeros."""

    def cut(array: Any, *spans: tuple[int, int] | None) -> Any:
        shape = [span[1] if span else size for span, size in zip(spans, array.shape, strict=True)]
        part = array[tuple(slice(span[0], sum(span)) if span else slice(None) for span in spans)]
        padded = np.zeros(shape, array.dtype)
        padded[tuple(map(slice, part.shape))] = part
        return padded

    def cut_cohort(side: CohortScores | None, span: tuple[int, int]) -> CohortScores | None:
        return side and CohortScores(
            cut(side.values, None, span, None), cut(side.valid, span, None)
        )

    clips, voices = (start, height), (0, width)
    return Scores(
        cut(scores.values, None, clips, voices),
        cut(scores.valid, clips, voices),
        cut(scores.clip_seconds, clips),
        cut(scores.voice_seconds, voices),
        cut_cohort(scores.clip_cohort, clips),
        cut_cohort(scores.voice_cohort, voices),
    )
