"""The checks of a clusterer, on made-up embeddings that lie as a network's do."""

import numpy as np

from fewvox.diarization.diarizer import cluster
from fewvox.interfaces.clusterer import Clusterer
from fewvox.interfaces.segments import Segments
from fewvox.testing.suite import Checks, Suite, require, require_same_again

DIMENSIONS, TURNS, SEGMENTS_IN_TURN = 128, 6, 3


class ClustererSuite(Suite):
    def __init__(self, clusterer: Clusterer) -> None:
        self.clusterer, self.method = clusterer, f"{type(clusterer).__name__}.cluster"

    def checks(self) -> Checks:
        return {
            "shapes": self.shapes,
            "voices": self.voices,
            "speakers": self.speakers,
            "repeatable": self.repeatable,
        }

    def shapes(self) -> None:
        for count in (2, 3, 20):
            self._labels(np.arange(count) % 2)

    def voices(self) -> None:
        for count in (1, 4):
            found = self._labels(truth := _taking_turns(count))
            require(
                np.mean(found == truth) > 0.95,
                f"{self.method} mixed up {count} clear voices, and found {found.max() + 1}",
            )

    def speakers(self) -> None:
        for asked in (2, 4, 6):
            found = self._labels(_taking_turns(4), asked).max() + 1
            require(found == asked, f"{self.method} found {found} speakers, not the {asked} given")

    def repeatable(self) -> None:
        first, second = (self._labels(_taking_turns(4), 6) for _ in range(2))
        require_same_again(first, second, self.method)

    def _labels(self, truth: np.ndarray, speakers: int | None = None) -> np.ndarray:
        return cluster(self.clusterer, made_up_segments(truth), speakers)


def made_up_segments(speakers: np.ndarray, seed: int = 0) -> Segments:
    """Segments of 1 to 2.5 s, end to end, of those speakers."""
    rng = np.random.default_rng(seed)
    seconds = rng.uniform(1, 2.5, len(speakers))
    vectors = rng.normal(size=(speakers.max() + 1, DIMENSIONS))[speakers]
    vectors += rng.normal(size=vectors.shape) / np.sqrt(seconds)[:, None]
    edges = np.cumulative_sum(seconds, include_initial=True)
    embeddings = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return Segments(embeddings, np.column_stack([edges[:-1], edges[1:]]), seconds)


def _taking_turns(voices: int) -> np.ndarray:
    return np.tile(np.arange(voices), TURNS).repeat(SEGMENTS_IN_TURN)
