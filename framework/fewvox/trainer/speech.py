"""A training corpus as an index of where its speech lies. No audio is kept."""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fewvox.audio import check_clips
from fewvox.core.clips import STANDARD_INPUT, Clip
from fewvox.core.errors import InputError
from fewvox.execution.context import stage
from fewvox.interfaces.detector import Detector
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.features.decoding import decode_clips

LEAST_SECONDS = 0.02
EDGE_SECONDS = 0.06
"""The silence kept at each end of a stretch. More would be time spent learning nothing."""


class Stretch(NamedTuple):
    """Speech without a long pause, in seconds from the start of a clip."""

    clip: Clip
    start: float
    seconds: float


class Speaker:
    """One speaker's stretches of speech, laid end to end in a loop."""

    def __init__(self, name: str, stretches: Sequence[Stretch], digests: Iterable[str]) -> None:
        self.name, self._stretches, self.digests = name, stretches, frozenset(digests)
        self._ends = np.cumsum([stretch.seconds for stretch in stretches])
        self.seconds = float(self._ends[-1])

    def starts(self, count: int, seconds: float, random: np.random.Generator) -> np.ndarray:
        """Random places for so many crops, which overlap as little as the speech allows."""
        share = self.seconds / count
        places = np.arange(count) * share + random.uniform(0, max(share - seconds, 0), count)
        return (places + random.uniform(0, self.seconds)) % self.seconds

    def cut(self, start: float, seconds: float) -> list[Clip]:
        """The clips that make up so many seconds of the loop."""
        index, clips = int(self._ends.searchsorted(start)), []
        left = float(self._ends[index]) - start
        while seconds > LEAST_SECONDS:
            clip, first, length = self._stretches[index]
            if left > LEAST_SECONDS:
                begin = clip.start + first + max(length - left, 0)
                clips.append(replace(clip, start=begin, end=begin + min(left, seconds)))
                seconds -= left
            index = (index + 1) % len(self._stretches)
            left = self._stretches[index].seconds
        return clips


def find_speakers(clips: Sequence[Clip], detector: Detector) -> list[Speaker]:
    """Decodes every clip once. The result does not depend on the order of the list."""
    if problems := check_clips(clips) or list(filter(None, map(_problem, clips))):
        raise InputError(*problems)
    corpus = Corpus(clips, detector)
    found: dict[Any, dict[str, tuple[Clip, np.ndarray]]] = {}
    with stage("finding speech", len(clips)) as advance:
        for index, audio in decode_clips(clips, detector, ()):
            if isinstance(audio, str):
                corpus.entries[index].problem = audio
            else:
                spans = _joined(audio.spans, detector.margin_seconds, audio.duration)
                found.setdefault(clips[index].speaker, {})[audio.digest] = clips[index], spans
            advance(1)
    corpus.refuse_problems(may_be_silent=range(len(clips)) if found else ())
    return [_speaker(name, found[name]) for name in sorted(found)]


def without(speakers: Sequence[Speaker], others: Collection[Speaker]) -> list[Speaker]:
    """The speakers who share neither a name nor a clip with those others."""
    names = {other.name for other in others}
    digests = {digest for other in others for digest in other.digests}
    return [each for each in speakers if each.name not in names and not each.digests & digests]


def digest_of(speakers: Sequence[Speaker]) -> str:
    """A hash of who says what, wherever the files are."""
    listed = [(speaker.name, sorted(speaker.digests)) for speaker in speakers]
    return hashlib.sha256(repr(listed).encode()).hexdigest()


def _problem(clip: Clip) -> str | None:
    if clip.file == STANDARD_INPUT:
        return clip.problem("a pipe cannot be read again for each crop; save it as a file")
    return None if clip.speaker else clip.problem("has no speaker, which training needs")


def _speaker(name: str, takes: dict[str, tuple[Clip, np.ndarray]]) -> Speaker:
    stretches = [
        Stretch(clip, start, end - start)
        for clip, spans in map(takes.__getitem__, sorted(takes))
        for start, end in spans.tolist()
    ]
    return Speaker(name, stretches, takes)


def _joined(spans: np.ndarray, margin: float, duration: float) -> np.ndarray:
    """The spans, joined across the pauses that conditioning keeps whole."""
    gaps = np.flatnonzero(spans[1:, 0] - spans[:-1, 1] > 2 * margin)
    joined = np.column_stack([spans[np.r_[0, gaps + 1], 0], spans[np.r_[gaps, -1], 1]])
    return np.clip(joined + min(margin, EDGE_SECONDS) * np.array([-1, 1]), 0, duration)
