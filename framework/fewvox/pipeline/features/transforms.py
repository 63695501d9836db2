"""Frames → a model's input, through its branch's fitted transforms."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

from fewvox.execution.devices import Resident
from fewvox.execution.programs import Program, run_calls
from fewvox.interfaces.frames import Frames
from fewvox.interfaces.transform import Transform
from fewvox.pipeline.features.frames import Checked, ClipFrames, checked, join, unpad
from fewvox.pipeline.features.rows import EMBEDDING_BUCKETS, Rows, whole_rows

BLOCK_FRAMES = 2048

FittedTransforms = Sequence[tuple[Transform, Resident]]
"""Transforms in order, each with its state."""


def transformed(transforms: FittedTransforms, frames: Sequence[ClipFrames]) -> Sequence[ClipFrames]:
    """Each clip's frames after the transforms. A clip with no frames gets none."""
    for transform, state in transforms:
        program_for = partial(Program, transform, "apply", _apply_rows, block_frames=BLOCK_FRAMES)
        calls = list(whole_rows(frames, range(len(frames)), EMBEDDING_BUCKETS, program_for))
        pieces: list[dict[int, ClipFrames]] = [{} for _ in frames]
        width = 0
        for rows, found in zip(calls, run_calls(partial(_run, state), calls), strict=True):
            for clip, offset, piece in zip(rows.clips, rows.offsets, found, strict=True):
                pieces[clip][offset], width = piece, piece.shape[1]
        frames = join(own or {0: np.zeros((0, width), np.float32)} for own in pieces)
    return frames


def _run(state: Resident, rows: Rows) -> list[ClipFrames]:
    results = rows.program(state.placed, rows.padded(), len(rows.clips))
    return unpad(results, len(rows.clips), rows.program.plugin, "apply")


def _apply_rows(transform: Transform, state: Any, rows: Frames) -> Checked:
    return jax.vmap(lambda frames: checked(transform.apply(state, frames)))(rows)
