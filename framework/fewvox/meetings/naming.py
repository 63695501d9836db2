"""Naming each voice once, from its speech in all the recordings of a call."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np

from fewvox.core.clips import Clip
from fewvox.diarization.strangers import stranger_labels
from fewvox.diarization.turns import clean_spans, excerpts, thinned
from fewvox.gallery.gallery import Gallery
from fewvox.gallery.results import Identification
from fewvox.measures.diarization import Spoken

SHARED_NAME_MARGIN = 0.5
"""Two voices of one recording get one name only if the weaker passes its threshold by this share
of what the stronger does. Otherwise it is a stranger who sounds a little like them."""


class Name(NamedTuple):
    speaker: str
    enrolled: bool = False
    confidence: float | None = None


class Namer:
    """Gathers each voice's speech, recording by recording, and then asks the gallery."""

    def __init__(self, gallery: Gallery | None, false_alarms: float, rate: int) -> None:
        self._gallery, self._false_alarms, self._rate = gallery, false_alarms, rate
        self._speech: dict[Hashable, list[np.ndarray]] = defaultdict(list)
        self._met: dict[Hashable, set[Hashable]] = {}
        """Who shares a recording with each voice, in the order in which they first speak."""

    def hear(self, samples: np.ndarray, turns: Spoken) -> None:
        """The turns are in order, and timed from the first of the samples."""
        voices = dict.fromkeys(voice for *_, voice in turns)
        for voice in voices:
            self._met.setdefault(voice, set()).update(voices)
            if self._gallery:
                spans = clean_spans(turns, voice)
                if not len(spans):
                    spans = np.array([turn[:2] for turn in turns if turn[2] == voice])
                pieces = excerpts(samples, self._rate, spans)
                self._speech[voice] = thinned(self._speech[voice] + pieces)

    def names(self, are_distinct: bool) -> dict[Hashable, Name]:
        """With `are_distinct`, no two voices of one recording get the same name."""
        answers = {voice: each for voice, each in self._identified() if each.speaker}
        margins = {
            voice: (each.score or 0) - (each.threshold or 0) for voice, each in answers.items()
        }
        named: dict[Hashable, Name] = {}
        for voice in sorted(answers, key=margins.__getitem__, reverse=True):
            name = Name(answers[voice].speaker or "", True, answers[voice].confidence)
            rivals = [
                other for other in self._met[voice] & named.keys() if named[other][0] == name[0]
            ]
            least = SHARED_NAME_MARGIN * max(map(margins.__getitem__, rivals), default=0)
            if not rivals or (not are_distinct and margins[voice] >= least):
                named[voice] = name
        people = self._gallery.speakers() if self._gallery else ()
        labels = stranger_labels({each.speaker for each in people})
        return {voice: named.get(voice) or Name(next(labels)) for voice in self._met}

    def _identified(self) -> Iterable[tuple[Hashable, Identification]]:
        clips = {
            voice: Clip(f"voice {voice}", samples=np.concatenate(pieces), sample_rate=self._rate)
            for voice, pieces in self._speech.items()
            if pieces
        }
        if not (self._gallery and clips):
            return ()
        answers = self._gallery.identify(list(clips.values()), false_alarms=self._false_alarms)
        return zip(clips, answers, strict=True)
