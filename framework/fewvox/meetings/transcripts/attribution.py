"""Who said a cue, or each run of its words."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from fewvox.core.sequences import indices_by
from fewvox.diarization.turns import SpeakerTurn

REACHES_SECONDS = 0.01, 0.5, 1.5
"""Words that meet no turn go to whoever speaks within the first of these that finds anyone."""
SLIP_SECONDS = 0.3
"""Times of words and of turns may be this far apart, so no cue is split for less at either end."""

type Span = tuple[float, float]


class Run(NamedTuple):
    """Words that one person says, by their indices."""

    words: range
    speaker: str | None


class Attribution:
    def __init__(self, turns: Sequence[SpeakerTurn]) -> None:
        """A speaker's turns are in order, and do not overlap each other."""
        by_speaker = indices_by(turn.speaker for turn in turns)
        self._names, self._clocks = list(by_speaker), []
        for own in by_speaker.values():
            spans = np.array([turns[place][:2] for place in own])
            talked = np.cumulative_sum(np.diff(spans)[:, 0], include_initial=True)
            self._clocks.append((spans.ravel(), talked.repeat(2)[1:-1]))
        self.unnamed = 0
        """How many cues have had nobody near them."""

    def runs(self, cue: Span, words: Sequence[Span | None] = ()) -> list[Run]:
        """The cue's words in runs, or one run if it is not split. A word without times goes with
        the one before it."""
        owners = [span and self.speaker(span, cue) for span in words]
        runs, owner = [], next(filter(None, owners), None) or self.speaker(cue)
        self.unnamed += not owner
        filled = [owner := each or owner for each in owners]
        for speaker, places in groupby(range(len(words)), filled.__getitem__):
            first, *rest = places
            runs.append(Run(range(first, first + 1 + len(rest)), speaker))
        if len(runs) > 1 and _seconds(words, runs[0]) < SLIP_SECONDS:
            runs[:2] = [Run(range(runs[1].words.stop), runs[1].speaker)]
        if len(runs) > 1 and _seconds(words, runs[-1]) < SLIP_SECONDS:
            runs[-2:] = [Run(range(runs[-2].words.start, len(words)), runs[-2].speaker)]
        return runs or [Run(range(0), owner)]

    def speaker(self, span: Span, cue: Span | None = None) -> str | None:
        """Who talks most in the span. A tie goes to whoever talks more in the cue."""
        if not (talking := self._talking(span)).any():
            return None
        if cue and (is_most := talking == talking.max()).sum() > 1:
            talking = talking + is_most * self._talking(cue)
        return self._names[talking.argmax()]

    def _talking(self, span: Span) -> np.ndarray:
        """Each speaker's seconds within the span, or else near it."""
        for reach in REACHES_SECONDS:
            ends = min(span) - reach, max(span) + reach
            clocks = np.array([np.interp(ends, *clock) for clock in self._clocks]).reshape(-1, 2)
            if (seconds := np.diff(clocks)[:, 0].round(6)).any():
                break
        return seconds


def extent(words: Sequence[Span | None], run: Run) -> Span:
    """From the first timed word of a run to its last."""
    timed = list(filter(None, words[run.words.start : run.words.stop]))
    return timed[0][0], timed[-1][1]


def _seconds(words: Sequence[Span | None], run: Run) -> float:
    start, end = extent(words, run)
    return round(end - start, 6)
