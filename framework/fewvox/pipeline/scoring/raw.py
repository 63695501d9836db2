"""Every branch's raw scores, for the pairs of a clip and a voice whose texts agree."""

from collections.abc import Sequence

import numpy as np

from fewvox.core.sequences import indices_by
from fewvox.pipeline.features.entries import Utterance
from fewvox.pipeline.scoring.branch import BranchScorer, Rectangle
from fewvox.pipeline.voices import BranchState, Voice
from fewvox.registry.recipes.recipe import Recipe

_ANY, _UNKNOWN = -1, -2


class Candidates:
    """The voices that a clip meets: those of its text, or all where either side has no text.

    With `any_text`, a clip whose text no voice has meets them all, as it does in a cohort.
    """

    def __init__(self, texts: Sequence[str | None], *, any_text: bool = False) -> None:
        self._codes = {text: code for code, text in enumerate(dict.fromkeys(texts))} | {None: _ANY}
        self._voices = np.array([self._codes[text] for text in texts], np.int32)
        self._otherwise = _ANY if any_text else _UNKNOWN

    def meet(
        self, texts: Sequence[str | None], clips: np.ndarray, voices: np.ndarray
    ) -> np.ndarray:
        """Whether each of `clips`, which index `texts`, meets the voice beside it."""
        said = np.array([self._codes.get(text, self._otherwise) for text in texts], np.int32)[clips]
        enrolled = self._voices[voices]
        return (said == enrolled) | (said == _ANY) | (enrolled == _ANY)

    def mask(self, texts: Sequence[str | None]) -> np.ndarray:
        """Clips × voices."""
        return self.meet(texts, *np.ogrid[: len(texts), : len(self._voices)])


class RawScorer:
    """Scores clips against a set of voices in one band, before any scorer."""

    def __init__(
        self,
        recipe: Recipe,
        states: Sequence[BranchState],
        voices: Sequence[Voice],
        *,
        any_text: bool = False,
    ) -> None:
        self._text_dependent = recipe.text_dependent
        self._candidates = Candidates([voice.text for voice in voices], any_text=any_text)
        self._branches = [
            BranchScorer(branch, state.model, [voice.states[place] for voice in voices])
            for place, (branch, state) in enumerate(zip(recipe.branches, states, strict=True))
        ]

    def score(self, clips: Sequence[Utterance]) -> tuple[np.ndarray, np.ndarray]:
        """Branches × clips × voices, and a mask of the pairs that are trials."""
        texts = [clip.text if self._text_dependent else None for clip in clips]
        heard = have_frames(clips)
        valid = self._candidates.mask(texts) & heard[:, None]
        groups = ([place for place in own if heard[place]] for own in indices_by(texts).values())
        rectangles = [
            Rectangle(group, tuple(np.flatnonzero(valid[group[0]]).tolist()))
            for group in groups
            if group and valid[group[0]].any()
        ]
        scores = [
            branch.score([clip.frames[place] for clip in clips], rectangles)
            for place, branch in enumerate(self._branches)
        ]
        return np.stack(scores), valid

    def score_pairs(
        self, clips: Sequence[Utterance], rows: np.ndarray, voices: np.ndarray
    ) -> np.ndarray:
        """Branches × pairs. `rows` index `clips` in ascending order, and each must have frames."""
        scores = [
            branch.score_pairs([clip.frames[place] for clip in clips], rows, voices)
            for place, branch in enumerate(self._branches)
        ]
        return np.stack(scores)


def have_frames(clips: Sequence[Utterance]) -> np.ndarray:
    """Whether each clip has frames in every branch. A feature may have masked them all."""
    return np.array([all(map(len, clip.frames)) for clip in clips])
