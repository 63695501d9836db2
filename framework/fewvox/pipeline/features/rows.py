"""Clips as rows of equal length: whole clips by length bucket, or tiles cut from any clip."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fewvox.core.sequences import equal_pieces, ranks_within
from fewvox.execution.programs import Program, plan_calls
from fewvox.interfaces.frames import Frames
from fewvox.pipeline.features.frames import ClipFrames, pad, with_mask
from fewvox.registry.recipes.recipe import Branch

FRAME_BUCKETS = (128, 256, 512, 1024, 4096, 16384, 65536)
EMBEDDING_BUCKETS = (1, 8, *FRAME_BUCKETS)
LONGEST_ROW = 4096
"""A longer clip is cut into equal pieces, which bounds memory."""


class Rows(NamedTuple):
    """One call's stretches of the clips in `frames`. A clip's rows are adjacent and in order."""

    program: Program
    frames: Sequence[ClipFrames]
    clips: np.ndarray
    offsets: np.ndarray
    lengths: np.ndarray
    weights: np.ndarray
    """Each row's share of its clip."""

    @property
    def width(self) -> int:
        """The dimension of a frame."""
        return self.frames[self.clips[0]].shape[1]

    def padded(self) -> Frames:
        """The frames, with empty rows added to fill the call."""
        rows, row_frames = self.program.rows(len(self.clips)), self.program.row_frames
        # A run of full rows of one clip is copied at once.
        breaks = (np.diff(self.clips) != 0) | (self.lengths[:-1] < row_frames)
        firsts = np.flatnonzero(np.r_[True, breaks])
        runs = self.clips[firsts], self.offsets[firsts], np.add.reduceat(self.lengths, firsts)
        stretches = [self.frames[clip][at : at + size] for clip, at, size in np.c_[runs].tolist()]
        values = pad(stretches, (firsts * row_frames).tolist(), (rows, row_frames))
        return with_mask(values, np.r_[self.lengths, np.zeros(rows - len(self.clips), int)])


def buckets_of(branch: Branch) -> tuple[int, ...]:
    """The lengths to which a branch's clips are padded. Short ones are added where a clip may be
    a single embedding."""
    may_pool = branch.transforms or branch.feature.frame_seconds() is None
    return EMBEDDING_BUCKETS if may_pool else FRAME_BUCKETS


def whole_rows(
    frames: Sequence[ClipFrames],
    clips: Iterable[int],
    buckets: Sequence[int],
    program_for: Callable[[int], Program],
) -> Iterator[Rows]:
    """A row for each of those clips, or each equal piece of a long one, in calls by length."""
    totals = np.array([len(clip) for clip in frames])
    pieces = [
        (clip, piece.start, len(piece))
        for clip in clips
        for piece in equal_pieces(range(len(frames[clip])), LONGEST_ROW)
        if piece
    ]
    table, sizes = np.array(pieces), [size for *_, size in pieces]
    for program, places in plan_calls(sizes, buckets, int(totals.sum()), program_for):
        owners, offsets, lengths = table[places].T
        weights = (lengths / totals[owners]).astype(np.float32)
        yield Rows(program, frames, owners, offsets, lengths, weights)


def tiled_rows(
    frames: Sequence[ClipFrames], clips: Sequence[int], program: Program
) -> Iterator[Rows]:
    """Those clips in tiles of the program's row length, in calls."""
    sizes, tile = np.array([len(frames[clip]) for clip in clips], int), program.row_frames
    counts = -(-sizes // tile)
    offsets, totals = ranks_within(counts) * tile, sizes.repeat(counts)
    lengths = np.minimum(totals - offsets, tile)
    fields = np.repeat(clips, counts), offsets, lengths, (lengths / totals).astype(np.float32)
    for start in range(0, len(lengths), program.most_rows):
        yield Rows(program, frames, *(field[start : start + program.most_rows] for field in fields))
