"""Queues, in which pieces of audio wait until they fill a call of a feature."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from fewvox.execution.batching import current_batching
from fewvox.execution.compiled import computing
from fewvox.execution.programs import Program
from fewvox.interfaces.feature import Feature
from fewvox.interfaces.plugin import calling
from fewvox.pipeline.features.frames import Checked, ClipFrames, checked, unpad

FRAME_RATE = 100
"""Calls are sized in frames, so audio counts as this many a second, whatever the feature."""
LONGEST_SECONDS = 10
"""Longer clips are analysed in equal pieces, which bounds memory and the number of programs."""
BUCKETS = (100, 200, 400, LONGEST_SECONDS * FRAME_RATE)
BLOCK_FRAMES = 400


class Piece(NamedTuple):
    name: Hashable
    samples: np.ndarray


Extracted = Iterable[tuple[Any, ClipFrames]]
"""Each piece's name with its frames."""
Call = Callable[[], Extracted]


class Queue(ABC):
    """The pieces that wait for one feature."""

    def __init__(self, feature: Any, weights: tuple) -> None:
        self.feature, self.weights = feature, weights
        self.rate: int = feature.sample_rate

    @abstractmethod
    def add(self, piece: Piece) -> Iterator[Call]:
        """Yields a call if this piece fills one."""

    @abstractmethod
    def flush(self) -> Iterator[Call]:
        """The calls for all that still waits."""

    def samples_in(self, frames: int) -> int:
        return -(-frames * self.rate // FRAME_RATE)


class BucketQueue(Queue):
    """Gives each piece a row of its own, padded to one of a few lengths that suit a job of
    roughly `job_frames` frames."""

    def __init__(self, feature: Feature, weights: tuple, job_frames: int) -> None:
        super().__init__(feature, weights)
        self._job_frames = job_frames
        self._batching, self._is_traced = current_batching(), feature.traceable
        self._buckets: dict[int, tuple[Program, list[Piece]]] = {}

    def add(self, piece: Piece) -> Iterator[Call]:
        if not self._is_traced:
            yield partial(self._run_untraced, piece)
            return
        frames = -(-len(piece.samples) * FRAME_RATE // self.rate)
        frames = self._batching.padded(frames, BUCKETS, self._job_frames)
        if frames not in self._buckets:
            program = Program(self.feature, "extract", _extract_rows, frames, BLOCK_FRAMES)
            self._buckets[frames] = program, []
        program, pieces = self._buckets[frames]
        pieces.append(piece)
        if len(pieces) == program.most_rows:
            self._buckets[frames] = program, []
            yield partial(self._run, program, pieces)

    def flush(self) -> Iterator[Call]:
        return (partial(self._run, *bucket) for bucket in self._buckets.values() if bucket[1])

    def _run(self, program: Program, pieces: list[Piece]) -> Extracted:
        rows = program.rows(len(pieces))
        samples = np.zeros((rows, self.samples_in(program.row_frames)), np.float32)
        lengths = np.zeros(rows, np.int32)
        for row, (_, own) in enumerate(pieces):
            samples[row, : len(own)], lengths[row] = own, len(own)
        return self._named(pieces, program(self.weights, (samples, lengths), len(pieces)))

    def _run_untraced(self, piece: Piece) -> Extracted:
        with computing(), calling(self.feature, "extract"):
            length = np.int32(len(piece.samples))
            found = checked(self.feature.extract(piece.samples, length, *self.weights))
        return self._named([piece], tuple(np.asarray(part)[None] for part in found))

    def _named(self, pieces: list[Piece], results: Any) -> Extracted:
        frames = unpad(results, len(pieces), self.feature, "extract")
        return zip((piece.name for piece in pieces), frames, strict=True)


def _extract_rows(feature: Feature, weights: tuple, rows: tuple[jax.Array, jax.Array]) -> Checked:
    return jax.vmap(lambda *clip: checked(feature.extract(*clip, *weights)))(*rows)
