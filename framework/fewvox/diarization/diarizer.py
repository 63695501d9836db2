"""Telling the voices of one recording apart: detect, segment, embed, cluster and resegment."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fewvox.core.clips import Clip
from fewvox.core.sequences import numbered
from fewvox.diarization.analysis import FRAME_RATE, analyse, hop_of
from fewvox.diarization.changes import find_segments
from fewvox.diarization.choosing import spread_of
from fewvox.diarization.resegmentation import resegment
from fewvox.diarization.turns import turns_of
from fewvox.interfaces.clusterer import Clusterer
from fewvox.interfaces.detector import Detector
from fewvox.interfaces.plugin import calling
from fewvox.interfaces.segments import Groups, Segments
from fewvox.pipeline.embedder import Embedder
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.features.decoding import decoding_rate

MARGIN_FRAMES = 5
"""Of the silence beside a segment, which the network hears too."""
MANY_SEGMENTS, CORE_FRAMES = 200, 62
"""With more, voices are known well enough from the core of each segment, which saves a third."""


class Voices(NamedTuple):
    """One recording's turns, whose speakers are numbered from 0, and each speaker's statistics."""

    turns: list[tuple[float, float, int]]
    groups: Groups | None = None
    spread: float = 1.0


class _AllSpeech(Detector):
    """For segments, whose speech has been found already."""

    def detect(self, samples: np.ndarray, sample_rate: int) -> np.ndarray:
        return np.array([[0, len(samples) / sample_rate]])


@dataclass(frozen=True)
class Diarizer:
    embedder: Embedder
    clusterer: Clusterer

    @property
    def sample_rate(self) -> int:
        return decoding_rate(self.embedder.recipe.features)

    def __call__(self, samples: np.ndarray, speakers: int | None = None) -> Voices:
        """Finds fewer than `speakers` only if there are fewer segments."""
        if len(samples) < hop_of(self.sample_rate):
            return Voices([])
        detector = self.embedder.recipe.detector
        with calling(detector, "for_conversation"):
            detector = detector.for_conversation()
        analysis = analyse(samples, self.sample_rate, detector)
        spans, segments = self._embedded(samples, analysis.speech, find_segments(analysis))
        if not segments:
            return Voices([])
        labels = cluster(self.clusterer, segments, speakers)
        turns = turns_of(resegment(analysis, spans, segments, labels), analysis.overlap)
        return Voices(turns, segments.grouped(labels), segments.spread)

    def _embedded(
        self, samples: np.ndarray, speech: np.ndarray, spans: np.ndarray
    ) -> tuple[np.ndarray, Segments | None]:
        """The spans that can be embedded, and their segments."""
        rate, hop, heard = self.sample_rate, hop_of(self.sample_rate), _heard(speech, spans)
        clips = (Clip("segment", samples=samples[a:b], sample_rate=rate) for a, b in heard * hop)
        corpus = Corpus(clips, _AllSpeech())
        if not (found := self.embedder.of_usable(corpus)):
            return spans, None
        seconds = np.minimum(np.diff(spans), np.diff(heard))[list(found), 0] / FRAME_RATE
        spans, facts = spans[list(found)], filter(None, corpus.facts)
        narrowband = 2 * sum(each.narrowband for each in facts) > len(found)
        embeddings, spread = np.array(list(found.values())), spread_of(self.embedder, narrowband)
        return spans, Segments(embeddings, spans / FRAME_RATE, seconds, spread)


def _heard(speech: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """The frames that are embedded for each segment."""
    heard, is_long = spans.copy(), len(spans) > MANY_SEGMENTS
    for place, (start, stop) in enumerate(spans.tolist()):
        if is_long and stop - start > CORE_FRAMES:
            # The weights peak in the middle, which breaks a tie in its favour.
            weighted = speech[start:stop] * (1 + np.hanning(stop - start) / CORE_FRAMES)
            first = start + np.convolve(weighted, np.ones(CORE_FRAMES), "valid").argmax()
            heard[place] = first, first + CORE_FRAMES
            continue
        early, late = max(start - MARGIN_FRAMES, 0), stop + MARGIN_FRAMES
        heard[place, 0] = start if speech[early:start].any() else early
        heard[place, 1] = stop if speech[stop:late].any() else late
    return heard


def cluster(clusterer: Clusterer, segments: Segments, speakers: int | None) -> np.ndarray:
    """What the clusterer returns, validated and numbered in order of appearance."""
    if speakers == 1 or len(segments) == 1:
        return np.zeros(len(segments), int)
    with calling(clusterer, "cluster"):
        labels = np.asarray(clusterer.cluster(segments, speakers and min(speakers, len(segments))))
        if labels.shape != (len(segments),) or labels.dtype.kind not in "iu":
            raise TypeError("it must return a whole number for each segment")
    return numbered(labels.tolist())
