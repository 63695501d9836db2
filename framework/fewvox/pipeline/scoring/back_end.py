"""Raw scores → scores: a panel is the voices of one band with the recipe's chain of scorers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from fewvox.core.errors import PluginError
from fewvox.execution.compiled import compiled
from fewvox.interfaces.scorer import CohortScores, Scorer, Scores
from fewvox.pipeline.features.corpus import Utterance
from fewvox.pipeline.features.padding import power_of_two
from fewvox.pipeline.scoring.chain import apply_chain, needs_cohort, transforms_cohort
from fewvox.pipeline.scoring.raw import RawScorer
from fewvox.pipeline.training.background import Background
from fewvox.pipeline.training.cohort import Cohort, cohort_of
from fewvox.pipeline.training.enrolment import Voice, label_of
from fewvox.registry.recipes.recipe import Recipe

BLOCK_SCORES = 2**13
PROBE_CLIPS = 4


class BackEnd:
    """Scores clips against voices, from frames to the end of the chain."""

    def __init__(
        self,
        recipe: Recipe,
        background: Background,
        voices: Sequence[Voice],
        telephone: bool,
        scorer_states: tuple[Any, ...],
    ) -> None:
        self.scorers, self._states = recipe.scorers, scorer_states
        states = background.model_states(recipe, telephone)
        self._branches = len(recipe.branches)
        self._lineup = RawScorer(recipe, states, voices)
        self._voice_seconds = _seconds(voices)
        self._cohort: RawScorer | None = None
        self._voice_cohort: CohortScores | None = None
        self.within_cohort: Scores | None = None
        if needs_cohort(recipe.scorers):
            cohort = cohort_of(recipe, background, telephone)
            self._cohort = RawScorer(recipe, states, cohort.voices, any_text=True)
            self._voice_cohort = _score_voices_on_cohort(recipe, states, voices, cohort)
            if transforms_cohort(recipe.scorers):
                values, valid = self._cohort.match(cohort.clips)
                valid &= ~same_speaker(cohort.clips, cohort.voices)
                fields: Any = values, valid, _seconds(cohort.clips), _seconds(cohort.voices)
                self.within_cohort = Scores(*fields)

    def raw(self, clips: Sequence[Utterance], pairs: np.ndarray | None = None) -> Scores:
        """What the first scorer receives, as NumPy arrays."""
        fields: Any = (
            *self._lineup.match(clips, pairs),
            _seconds(clips),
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

    def depends_on_other_voices(self) -> bool:
        """Whether the chain gives a pair another score when the other voices are left out.
        No scorer declares this, so it is tried on made-up scores."""
        voices, random = len(self._voice_seconds), np.random.default_rng(0)
        if not self.scorers or voices == 1:
            return False

        def made_up(columns: int) -> Any:
            values = random.standard_normal((self._branches, PROBE_CLIPS, columns), np.float32)
            return values, np.ones(values.shape[1:], bool)

        cohort = self._cohort and CohortScores(*made_up(len(self._cohort.voices)))
        seconds = np.ones(PROBE_CLIPS, np.float32), self._voice_seconds
        fields: Any = *made_up(voices), *seconds, cohort, self._voice_cohort
        together = Scores(*fields)
        valid = together.valid & (np.arange(voices) == 0)
        alone = replace(together, values=together.values * valid, valid=valid)
        first, second = (self._run_chain(scores)[:, 0] for scores in (together, alone))
        return not np.allclose(first, second, rtol=1e-4, atol=1e-6)

    def _run_chain(self, raw: Scores) -> np.ndarray:
        clips, voices = raw.valid.shape
        width = power_of_two(voices, least=8)
        height = max(1, BLOCK_SCORES // width)
        chain = compiled(_final_scores, self.scorers)
        blocks = [
            chain(self._states, _window(raw, start, height, width), self.within_cohort)
            for start in range(0, clips, height)
        ]
        return np.concatenate(blocks)[:clips, :voices]


def _score_voices_on_cohort(
    recipe: Recipe, states: tuple, voices: Sequence[Voice], cohort: Cohort
) -> CohortScores:
    # A voice whose text the cohort never says meets all its clips.
    said = {label_of(recipe, clip)[1] for clip in cohort.clips}
    voices = [voice if voice.text in said else voice._replace(text=None) for voice in voices]
    values, valid = RawScorer(recipe, states, voices).match(cohort.clips)
    return _as_cohort_scores(values.swapaxes(1, 2), (valid & ~same_speaker(cohort.clips, voices)).T)


def _as_cohort_scores(values: Any, valid: Any) -> CohortScores:
    return CohortScores(values, valid)


def _seconds(items: Sequence[Utterance | Voice]) -> Any:
    return np.array([item.seconds for item in items], np.float32)


def same_speaker(clips: Sequence[Utterance], voices: Sequence[Voice]) -> np.ndarray:
    """Clips × voices."""
    return np.equal.outer(
        [clip.speaker or "" for clip in clips], [voice.speaker for voice in voices]
    )


def _final_scores(
    scorers: tuple[Scorer, ...], states: tuple, scores: Scores, within: Scores | None
) -> jax.Array:
    return apply_chain(scorers, states, scores, within).values.mean(0)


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
