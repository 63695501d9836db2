"""Audio → frames: clips are decoded on threads, and gathered by length into compiled calls."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from fewvox.core.errors import PluginError
from fewvox.core.sequences import equal_pieces
from fewvox.execution.context import on_threads
from fewvox.execution.devices import computing
from fewvox.execution.programs import Program, Work, fetch
from fewvox.interfaces.feature import Feature
from fewvox.interfaces.frames import Frames
from fewvox.interfaces.plugin import blaming
from fewvox.pipeline.features.padding import pad_rows

BUCKET_SECONDS = (1, 2, 4, 10)
"""Longer clips are analysed in equal pieces, which bounds memory and the number of programs."""
NOMINAL_FRAME_RATE = 100
BLOCK_SECONDS = 4


class Request(NamedTuple):
    """Samples at a feature's rate. `slot` is the caller's name for the frames."""

    slot: Any
    feature: Feature
    samples: np.ndarray


class _Piece(NamedTuple):
    slot: Any
    order: int
    samples: np.ndarray


class _Batch(NamedTuple):
    feature: Feature
    program: Program | None
    length: int
    pieces: list[_Piece]


def extract(requests: Iterable[Request]) -> dict[Any, np.ndarray]:
    """The real frames of each request, by slot."""
    found: dict[Any, dict[int, np.ndarray]] = defaultdict(dict)
    for results in on_threads(_run, _batches(requests)):
        for slot, order, values in results:
            found[slot][order] = values
    return {
        slot: np.concatenate([parts[order] for order in sorted(parts)])
        if parts.keys() - {0}
        else parts[0]
        for slot, parts in found.items()
    }


def extraction_work(feature: Feature, seconds: int) -> Work:
    """Extracting clips that are padded to that length."""
    frames = seconds * NOMINAL_FRAME_RATE
    return Work(extract_rows, feature, "extract", frames, BLOCK_SECONDS * NOMINAL_FRAME_RATE)


def extract_rows(feature: Feature, _: None, rows: tuple[jax.Array, jax.Array]) -> Frames:
    return jax.vmap(lambda samples, length: _checked(feature.extract(samples, length)))(*rows)


def _checked(frames: Frames) -> Frames:
    if not isinstance(frames, Frames) or frames.values.ndim != 2:
        raise TypeError("it must return Frames whose values are [frames, dim]")
    if frames.mask.shape != frames.values.shape[:1] or frames.mask.dtype != bool:
        raise TypeError("its mask must be one bool for each frame")
    return frames


def _batches(requests: Iterable[Request]) -> Iterator[_Batch]:
    filling: dict[tuple[int, int], _Batch] = {}
    for slot, feature, samples in requests:
        rate = feature.sample_rate
        for order, piece in enumerate(equal_pieces(samples, BUCKET_SECONDS[-1] * rate)):
            seconds = next(size for size in BUCKET_SECONDS if size * rate >= len(piece))
            key = id(feature), seconds
            if key not in filling:
                program = Program(extraction_work(feature, seconds)) if feature.traceable else None
                filling[key] = _Batch(feature, program, seconds * rate, [])
            batch = filling[key]
            batch.pieces.append(_Piece(slot, order, piece))
            if not batch.program or len(batch.pieces) == batch.program.rows:
                filling[key] = batch._replace(pieces=[])
                yield batch
    yield from (batch for batch in filling.values() if batch.pieces)


def _run(batch: _Batch) -> list[tuple[Any, int, np.ndarray]]:
    feature, program, length, pieces = batch
    samples: list[Any] = [piece.samples for piece in pieces]
    if program:
        frames = fetch(
            program(None, pad_rows(samples, program.rows, length), len(pieces)), len(pieces)
        )
        real = [values[mask] for values, mask in zip(frames.values, frames.mask, strict=True)]
    else:
        with computing(), blaming(feature, "extract"):
            whole: Any = np.int32(len(samples[0]))
            frames = _checked(feature.extract(samples[0], whole))
        real = [np.asarray(frames.values)[np.asarray(frames.mask)]]
    if not np.isfinite(np.concatenate(real)).all():
        raise PluginError(f"{type(feature).__name__}.extract returned NaN or infinite frames")
    return [
        (piece.slot, piece.order, values.astype(np.float32, copy=False))
        for piece, values in zip(pieces, real, strict=True)
    ]
