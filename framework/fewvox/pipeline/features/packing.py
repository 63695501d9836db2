"""Packing clips end to end in rows, so that a network runs one program and little padding."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import jax
import numpy as np

from fewvox.core.errors import PluginError
from fewvox.execution.programs import Program
from fewvox.interfaces.feature import PackedFeature
from fewvox.interfaces.frames import Frames
from fewvox.interfaces.plugin import calling
from fewvox.pipeline.features.frames import Checked, checked, unpad
from fewvox.pipeline.features.queues import Call, Extracted, Piece, Queue

ROW_FRAMES = 4080
"""Long enough that a row of clips of any one length is four fifths full."""
SHORT_ROW_FRAMES = (340, 1020)
"""These answer a job of a few clips sooner. Each length is a program to compile."""
ROW_CLIPS = 96
SPARE_ROWS = 3
"""So many rows stay open after a call, for later clips to fill."""
FRAME_FLOATS = 8192
"""A guess at a network's activations, which bounds an accelerator's call."""


@dataclass
class _Row:
    pieces: list[Piece] = field(default_factory=list)
    starts: list[int] = field(default_factory=list)
    used: int = 0


class PackingQueue(Queue):
    """Lays pieces end to end, each in the first row that has room for it."""

    def __init__(self, feature: PackedFeature, weights: tuple) -> None:
        super().__init__(feature, weights)
        self._program = self._program_for(ROW_FRAMES)
        self._room = self.samples_in(ROW_FRAMES)
        self._rows: list[_Row] = []

    def add(self, piece: Piece) -> Iterator[Call]:
        self._place(piece, self._rows, ROW_FRAMES)
        if len(self._rows) == self._program.most_rows + SPARE_ROWS:
            yield self._next_call(self._program)

    def flush(self) -> Iterator[Call]:
        program = self._shorten() if len(self._rows) == 1 else self._program
        while self._rows:
            yield self._next_call(program)

    def _place(self, piece: Piece, rows: list[_Row], frames: int) -> None:
        needed = self._footprint(len(piece.samples))
        latest = self.samples_in(frames) - needed
        with_room = (row for row in rows if row.used <= latest and len(row.pieces) < ROW_CLIPS)
        if not (row := next(with_room, None)):
            rows.append(row := _Row())
        row.pieces.append(piece)
        row.starts.append(row.used)
        row.used += needed

    def _shorten(self) -> Program:
        """Moves a job of one row to short rows if that is less work, and returns its program."""
        layouts = {ROW_FRAMES: self._rows}
        for frames in SHORT_ROW_FRAMES:
            rows: list[_Row] = []
            for piece in self._rows[0].pieces:
                self._place(piece, rows, frames)
            if all(row.used <= self.samples_in(frames) for row in rows):
                layouts[frames] = rows
        best = min(sorted(layouts), key=lambda frames: frames * len(layouts[frames]))
        self._rows = layouts[best]
        return self._program_for(best)

    def _footprint(self, length: int) -> int:
        with calling(self.feature, "footprint"):
            needed = int(self.feature.footprint(length))
        if not length <= needed <= self._room:
            raise PluginError(
                f"{type(self.feature).__name__}.footprint gave {needed} for {length} samples; "
                f"it must hold the clip, and be at most {self._room}"
            )
        return needed

    def _program_for(self, frames: int) -> Program:
        floats = frames * FRAME_FLOATS
        return Program(
            self.feature, "extract_packed", _extract_rows, frames, frames, floats, heavy=True
        )

    def _next_call(self, program: Program) -> Call:
        rows, self._rows = self._rows[: program.most_rows], self._rows[program.most_rows :]
        return partial(self._run, program, rows)

    def _run(self, program: Program, rows: list[_Row]) -> Extracted:
        count = program.rows(len(rows))
        samples = np.zeros((count, self.samples_in(program.row_frames)), np.float32)
        starts, lengths = np.zeros((2, count, ROW_CLIPS), np.int32)
        for index, row in enumerate(rows):
            for place, (start, (_, own)) in enumerate(zip(row.starts, row.pieces, strict=True)):
                samples[index, start : start + len(own)] = own
                starts[index, place], lengths[index, place] = start, len(own)
        results = program(self.weights, (samples, starts, lengths), len(rows))
        found = unpad(results, len(rows), self.feature, program.method)
        return [
            (piece.name, frames[place : place + 1])
            for row, frames in zip(rows, found, strict=True)
            for place, piece in enumerate(row.pieces)
        ]


def _extract_rows(feature: PackedFeature, weights: tuple, rows: tuple[jax.Array, ...]) -> Checked:
    def of_row(samples: jax.Array, starts: jax.Array, lengths: jax.Array) -> Checked:
        vectors = feature.extract_packed(samples, starts, lengths, *weights)
        if getattr(vectors, "shape", ())[:-1] != lengths.shape:
            raise TypeError("it must return one vector for each clip, as [clips, dim]")
        return checked(Frames(vectors, lengths > 0))

    if len(rows[0]) > 1:
        return jax.vmap(of_row)(*rows)
    # A CPU takes one row at a time, and runs it faster than a batch of one.
    return jax.tree.map(lambda part: part[None], of_row(*(part[0] for part in rows)))
