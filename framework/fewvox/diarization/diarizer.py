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
        rate, hop, clips = self.sample_rate, hop_of(self.sample_rate), []
        for start, stop in spans.tolist():
            early, late = max(start - MARGIN_FRAMES, 0), stop + MARGIN_FRAMES
            first = start if speech[early:start].any() else early
            last = stop if speech[stop:late].any() else late
            clips.append(
                Clip("segment", samples=samples[first * hop : last * hop], sample_rate=rate)
            )
        corpus = Corpus(clips, _AllSpeech())
        if not (found := self.embedder.of_usable(corpus)):
            return spans, None
        spans, facts = spans[list(found)], filter(None, corpus.facts)
        narrowband = 2 * sum(each.narrowband for each in facts) > len(found)
        return spans, Segments(
            np.array(list(found.values())), spans / FRAME_RATE, spread_of(self.embedder, narrowband)
        )


def cluster(clusterer: Clusterer, segments: Segments, speakers: int | None) -> np.ndarray:
    """What the clusterer returns, validated and numbered in order of appearance."""
    if speakers == 1 or len(segments) == 1:
        return np.zeros(len(segments), int)
    with calling(clusterer, "cluster"):
        labels = np.asarray(clusterer.cluster(segments, speakers and min(speakers, len(segments))))
        if labels.shape != (len(segments),) or labels.dtype.kind not in "iu":
            raise TypeError("it must return a whole number for each segment")
    return numbered(labels.tolist())
