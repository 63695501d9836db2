"""The back end: raw scores, the cohort's scores and a recipe's chain of scorers, for one band."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from fewvox.core.errors import PluginError
from fewvox.execution.batching import current_batching, power_of_two, round_up
from fewvox.execution.compiled import compiled
from fewvox.execution.devices import Resident
from fewvox.interfaces.scorer import Scorer, Scores
from fewvox.pipeline.features.entries import Utterance
from fewvox.pipeline.scoring.chain import apply_chain, transforms_cohort
from fewvox.pipeline.scoring.raw import RawScorer, have_frames
from fewvox.pipeline.scoring.sides import Side, as_scores, pad_axis
from fewvox.pipeline.voices import Learnt, Voice, label_of
from fewvox.registry.recipes.recipe import Recipe

PROBE_CLIPS = 4


class BackEnd:
    """Scores clips, as `model_input` gives them, against a fixed set of voices."""

    def __init__(self, recipe: Recipe, learnt: Learnt, voices: Sequence[Voice]) -> None:
        self.scorers, self.states = recipe.scorers, learnt.branches
        self._enrolled, self._count = voices, len(voices)
        self._telephone = all(voice.telephone for voice in voices)
        self._raw, self._cohort = RawScorer(recipe, self.states, voices), None
        self._voices, self._cohort_size = Side.of(voices), 0
        self.within_cohort: Scores | None = None
        if cohort := learnt.cohort:
            self._cohort = RawScorer(recipe, self.states, cohort.voices, any_text=True)
            self._cohort_size = len(cohort.voices)
            self._voices = Side.of(voices, _on_cohort(recipe, learnt, voices, cohort.clips))
            if transforms_cohort(recipe.scorers):
                values, valid = self._cohort.score(cohort.clips)
                valid &= ~same_speaker(cohort.clips, cohort.voices)
                sides = Side.of(cohort.clips), Side.of(cohort.voices)
                self.within_cohort = as_scores(values, valid, *sides, self._telephone)
        self._width = power_of_two(len(voices), least=8)
        self._shared = Resident(
            (learnt.scorers, self.within_cohort, self._voices.padded(self._width))
        )

    def raw(self, clips: Sequence[Utterance]) -> Scores:
        """What the first scorer receives, as NumPy arrays."""
        values, valid = self._raw.score(clips)
        return as_scores(values, valid, self._side_of(clips), self._voices, self._telephone)

    def score(self, clips: Sequence[Utterance], as_strangers: bool = False) -> np.ndarray:
        """Clips × voices, with minus infinity where a pair is not a trial. Clips that are scored
        `as_strangers` do not meet their own speaker."""
        values, valid = self._raw.score(clips)
        if as_strangers:
            valid = valid & ~same_speaker(clips, self._enrolled)
        scores = (
            self._chain(values, valid, self._side_of(clips)) if self.scorers else values.mean(0)
        )
        self._check(scores[valid])
        return np.where(valid, scores, np.float32(-np.inf))

    def score_pairs(
        self, clips: Sequence[Utterance], rows: np.ndarray, voices: np.ndarray
    ) -> np.ndarray:
        """The score of each pair, with minus infinity for a clip that has no frames. The pairs must
        be distinct and sorted by row. Time and memory follow their number."""
        scores, heard = np.full(len(rows), -np.inf, np.float32), have_frames(clips)[rows]
        if heard.any():
            rows, voices = rows[heard], voices[heard]
            values = self._raw.score_pairs(clips, rows, voices)
            scores[heard] = (
                self._chain_pairs(values, rows, voices, self._side_of(clips))
                if self.scorers
                else values.mean(0)
            )
        self._check(scores[heard])
        return scores

    def depends_on_other_voices(self, in_trial_lists: bool) -> bool:
        """Whether the chain gives a pair another score when the other voices are left out.
        No scorer declares this, so it is tried on made-up scores."""
        if not self.scorers or self._count == 1:
            return False
        random = np.random.default_rng(0)

        def made_up(columns: int) -> Any:
            values = random.standard_normal((len(self.states), PROBE_CLIPS, columns), np.float32)
            return values, np.ones(values.shape[1:], bool)

        probes = [Utterance(None, None, 1.0, ())] * PROBE_CLIPS
        clips = Side.of(probes, self._cohort and made_up(self._cohort_size))
        values, valid = made_up(self._count)
        masks = valid, valid & (np.arange(self._count) == 0)
        if in_trial_lists:
            together, alone = (
                self._chain_pairs(values[:, rows, voices], rows, voices, clips)[voices == 0]
                for rows, voices in map(np.nonzero, masks)
            )
        else:
            together, alone = (self._chain(values * mask, mask, clips)[:, 0] for mask in masks)
        return not np.allclose(together, alone, rtol=1e-4, atol=1e-6)

    def _side_of(self, clips: Sequence[Utterance]) -> Side:
        return Side.of(clips, self._cohort and self._cohort.score(clips))

    def _chain(self, values: np.ndarray, valid: np.ndarray, clips: Side) -> np.ndarray:
        """The scorers on clips × all voices, a block of rows at a time."""
        height = current_batching().chain_rows(len(valid), self._width)
        clips = clips.padded(round_up(len(valid), height))
        chain = compiled(_final, self.scorers, self._telephone)
        blocks = []
        for start in range(0, len(valid), height):
            rows = slice(start, start + height)
            block = (pad_axis(x[..., rows, :], x.ndim - 2, height) for x in (values, valid))
            padded = (pad_axis(x, x.ndim - 1, self._width) for x in block)
            blocks.append(chain(self._shared.placed, *padded, clips.take(rows), None))
        return np.concatenate(blocks)[: len(valid), : self._count]

    def _chain_pairs(
        self, values: np.ndarray, rows: np.ndarray, voices: np.ndarray, clips: Side
    ) -> np.ndarray:
        """The scorers on small blocks, each of a few clips and only the voices that they meet."""
        batching = current_batching()
        widest = max(int(np.bincount(rows).max()), 2 * math.isqrt(batching.chain_scores))
        width = min(power_of_two(widest), self._width)
        height = batching.chain_rows(len(clips.seconds), width)
        clips = clips.padded(len(clips.seconds) + height)
        chain = compiled(_final, self.scorers, self._telephone)
        scores = np.empty(len(rows), np.float32)
        for pairs in _sparse_blocks(rows, voices, height, width):
            first = rows[pairs.start]
            columns, places = np.unique(voices[pairs], return_inverse=True)
            cells, valid = (rows[pairs] - first, places), np.zeros((height, width), bool)
            block = np.zeros((len(values), height, width), np.float32)
            block[:, *cells], valid[cells] = values[:, pairs], True
            sides = clips.take(slice(first, first + height)), np.resize(np.int32(columns), width)
            scores[pairs] = np.asarray(chain(self._shared.placed, block, valid, *sides))[cells]
        return scores

    def _check(self, scores: np.ndarray) -> None:
        if not np.isfinite(scores).all():
            names = " or ".join(type(scorer).__name__ for scorer in self.scorers)
            raise PluginError(f"{names}.apply returned NaN or infinity; floor what it divides by")


def same_speaker(clips: Sequence[Utterance], voices: Sequence[Voice]) -> np.ndarray:
    """Clips × voices."""
    return np.equal.outer(
        [clip.speaker or "" for clip in clips], [voice.speaker for voice in voices]
    )


def _on_cohort(
    recipe: Recipe, learnt: Learnt, voices: Sequence[Voice], clips: Sequence[Utterance]
) -> tuple[np.ndarray, np.ndarray]:
    """Each voice against the cohort's clips of its text, or against all if none has that text."""
    said = {label_of(recipe, clip)[1] for clip in clips}
    voices = [voice if voice.text in said else voice._replace(text=None) for voice in voices]
    values, valid = RawScorer(recipe, learnt.branches, voices).score(clips)
    return values.swapaxes(1, 2), (valid & ~same_speaker(clips, voices)).T


def _sparse_blocks(
    rows: np.ndarray, voices: np.ndarray, height: int, width: int
) -> Iterator[slice]:
    """Runs of pairs that hold whole clips: at most `height` of them, with `width` voices."""
    start = 0
    while start < len(rows):
        stop = rows.searchsorted(rows[start] + height)
        arrivals = np.sort(np.unique(voices[start:stop], return_index=True)[1])
        if len(arrivals) > width:
            stop = rows.searchsorted(rows[start + arrivals[width]])
        yield slice(start, stop)
        start = int(stop)


def _final(
    scorers: tuple[Scorer, ...],
    telephone: bool,
    shared: tuple,
    values: Any,
    valid: Any,
    clips: Side,
    columns: Any,
) -> jax.Array:
    states, within_cohort, voices = shared
    voices = voices if columns is None else voices.take(columns)
    scores = as_scores(values, valid, clips, voices, telephone)
    scores = replace(scores, has_all_voices=columns is None)
    return apply_chain(scorers, states, scores, within_cohort).values.mean(0)
