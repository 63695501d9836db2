"""A line-up: voices of one band, and which of them each clip is scored against."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fewvox.core.sequences import indices_by
from fewvox.pipeline.features.corpus import Utterance
from fewvox.pipeline.scoring.branch import BranchScorer, Rectangle
from fewvox.pipeline.training.enrolment import Voice
from fewvox.registry.recipes.recipe import Recipe


class Candidates:
    """The voices that a clip meets: those of its text, or all where either side has no text.

    With `any_text`, a clip whose text no voice has meets them all, as it does in a cohort.
    """

    def __init__(self, texts: Sequence[str | None], *, any_text: bool = False) -> None:
        by_text = indices_by(texts)
        self.everyone = tuple(range(len(texts)))
        untexted = by_text.pop(None, [])
        self._by_text = {text: tuple(sorted(own + untexted)) for text, own in by_text.items()}
        self._otherwise = self.everyone if any_text or not by_text else tuple(untexted)

    def of(self, text: str | None) -> tuple[int, ...]:
        return self.everyone if text is None else self._by_text.get(text, self._otherwise)

    def mask(self, texts: Sequence[str | None]) -> np.ndarray:
        """Clips × voices."""
        mask = np.zeros((len(texts), len(self.everyone)), bool)
        for text, clips in indices_by(texts).items():
            mask[np.ix_(clips, self.of(text))] = True
        return mask


class RawScorer:
    """Gives every branch's raw scores."""

    def __init__(
        self,
        recipe: Recipe,
        states: tuple[Any, ...],
        voices: Sequence[Voice],
        *,
        any_text: bool = False,
    ) -> None:
        self.voices, self._text_dependent = voices, recipe.text_dependent
        self._candidates = Candidates([voice.text for voice in voices], any_text=any_text)
        self._matchers = [
            BranchScorer(branch.model, state, [voice.states[place] for voice in voices])
            for place, (branch, state) in enumerate(zip(recipe.branches, states, strict=True))
        ]

    def match(
        self, clips: Sequence[Utterance], pairs: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Scores as branches × clips × voices, and which are valid. `pairs` masks those wanted."""
        texts = [clip.text if self._text_dependent else None for clip in clips]
        heard = np.array([all(map(len, clip.frames)) for clip in clips])
        valid = self._candidates.mask(texts) & heard[:, None]
        branches = zip(
            self._matchers, zip(*(clip.frames for clip in clips), strict=True), strict=True
        )
        if pairs is not None:
            valid &= pairs
            return np.stack(
                [matcher.match_pairs(frames, valid) for matcher, frames in branches]
            ), valid
        rectangles = [
            Rectangle([place for place in places if heard[place]], self._candidates.of(text))
            for text, places in indices_by(texts).items()
            if self._candidates.of(text)
        ]
        return np.stack([matcher.match(frames, rectangles) for matcher, frames in branches]), valid
