"""Test clips as rows of equal length: whole clips by length bucket, or tiles cut from any clip."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fewvox.core.sequences import equal_pieces, indices_by
from fewvox.interfaces.frames import Frames
from fewvox.pipeline.features.padding import as_frames, frame_bucket

LONGEST_ROW = 4096
"""A longer clip is scored in equal pieces and gets their mean, which bounds memory."""
LOT_FRAMES = 2**16
"""About how many padded frames are laid out at a time."""


class Rows(NamedTuple):
    """A clip's score is the weighted sum of its rows' scores. Its rows are adjacent."""

    values: np.ndarray
    lengths: np.ndarray
    clips: np.ndarray
    weights: np.ndarray

    @property
    def row_frames(self) -> int:
        return self.values.shape[1]

    def calls(self, rows: int) -> Iterator["Rows"]:
        """At most `rows` at a time."""
        for start in range(0, len(self.clips), rows):
            yield Rows(*(field[start : start + rows] for field in self))

    def padded(self, rows: int) -> Frames:
        """With empty rows added, to fill a call."""
        values, lengths = self.values, self.lengths
        if len(lengths) < rows:
            values, lengths = np.zeros((rows, *values.shape[1:]), np.float32), np.zeros(rows, int)
            values[: len(self.lengths)], lengths[: len(self.lengths)] = self.values, self.lengths
        return as_frames(values, lengths)


def lay_out(frames: Sequence[np.ndarray], clips: Sequence[int], tile: int | None) -> Iterator[Rows]:
    """The rows of the given clips, cut into tiles of that many frames if `tile` is given."""
    pieces = [
        (clip, piece)
        for clip in clips
        for piece in ([frames[clip]] if tile else equal_pieces(frames[clip], LONGEST_ROW))
    ]
    buckets = indices_by(tile or frame_bucket(len(piece)) for _, piece in pieces)
    totals = np.array([len(clip) for clip in frames], np.float32)
    for length, places in buckets.items():
        ends = np.cumsum([max(length, len(pieces[place][1])) for place in places])
        for lot in indices_by(((ends - 1) // LOT_FRAMES).tolist()).values():
            yield _fill([pieces[places[index]] for index in lot], length, totals)


def _fill(pieces: list[tuple[int, np.ndarray]], length: int, totals: np.ndarray) -> Rows:
    sizes = np.array([len(piece) for _, piece in pieces])
    counts = -(-sizes // length)
    firsts = counts.cumsum() - counts
    values = np.zeros((counts.sum() * length, pieces[0][1].shape[1]), np.float32)
    for start, (_, piece) in zip((firsts * length).tolist(), pieces, strict=True):
        values[start : start + len(piece)] = piece
    before = (np.arange(counts.sum()) - firsts.repeat(counts)) * length
    lengths = np.minimum(sizes.repeat(counts) - before, length)
    clips = np.repeat([clip for clip, _ in pieces], counts)
    weights = (lengths / totals[clips]).astype(np.float32)
    return Rows(values.reshape(len(clips), length, -1), lengths, clips, weights)
