"""Audio → frames: clips are gathered by length into compiled calls as they are decoded."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import numpy as np

from fewvox.core.sequences import equal_pieces
from fewvox.execution.batching import current_batching
from fewvox.execution.compiled import computing
from fewvox.execution.devices import Resident
from fewvox.execution.programs import Program, run_calls
from fewvox.interfaces.feature import Feature, has_weights
from fewvox.interfaces.plugin import calling
from fewvox.pipeline.features.frames import Checked, ClipFrames, checked, join, unpad

FRAME_RATE = 100
"""Calls are sized in frames, so audio counts as this many a second, whatever the feature."""
BUCKETS = (100, 200, 400, 1000)
"""Longer clips are analysed in equal pieces, which bounds memory and the number of programs."""
BLOCK_FRAMES = 400


class Request(NamedTuple):
    """Samples at a feature's rate. `slot` is the caller's name for the frames."""

    slot: Any
    feature: Feature
    samples: np.ndarray


class _Call(NamedTuple):
    program: Program
    weights: Any
    length: int
    most_pieces: int
    places: list[tuple[Any, int]]
    """The slot and the number of each piece."""
    pieces: list[np.ndarray]


def extract(requests: Iterable[Request], seconds: float = 0) -> dict[Any, ClipFrames]:
    """The real frames of each request, by slot. `seconds` is roughly the size of the job."""
    found: dict[int, dict[Any, dict]] = defaultdict(lambda: defaultdict(dict))
    for feature, pieces in run_calls(_run, _calls(requests, round(seconds * FRAME_RATE))):
        for (slot, number), frames in pieces:
            found[id(feature)][slot][number] = frames
    joined: dict[Any, ClipFrames] = {}
    for slots in found.values():
        clips = [[pieces[number] for number in range(len(pieces))] for pieces in slots.values()]
        joined.update(zip(slots, join(clips), strict=True))
    return joined


def _calls(requests: Iterable[Request], job_frames: int) -> Iterator[_Call]:
    batching = current_batching()
    filling: dict[tuple[int, int], _Call] = {}
    for slot, feature, samples in requests:
        rate = feature.sample_rate
        for number, piece in enumerate(equal_pieces(samples, BUCKETS[-1] * rate // FRAME_RATE)):
            frames = batching.padded(-(-len(piece) * FRAME_RATE // rate), BUCKETS, job_frames)
            if (key := (id(feature), frames)) not in filling:
                program = Program(feature, "extract", _extract_rows, frames, BLOCK_FRAMES)
                length = -(-frames * rate // FRAME_RATE)
                most = program.most_rows if feature.traceable else 1
                filling[key] = _Call(program, _weights(feature), length, most, [], [])
            call = filling[key]
            call.places.append((slot, number))
            call.pieces.append(piece)
            if len(call.pieces) == call.most_pieces:
                filling[key] = call._replace(places=[], pieces=[])
                yield call
    yield from (call for call in filling.values() if call.pieces)


def _run(call: _Call) -> tuple[Feature, Iterable[tuple]]:
    program, weights, length, _, places, pieces = call
    feature: Any = program.plugin
    if feature.traceable:
        rows = program.rows(len(pieces))
        samples, lengths = np.zeros((rows, length), np.float32), np.zeros(rows, np.int32)
        for row, piece in enumerate(pieces):
            samples[row, : len(piece)], lengths[row] = piece, len(piece)
        results = program(weights, (samples, lengths), len(pieces))
    else:
        with computing(), calling(feature, "extract"):
            one = checked(feature.extract(pieces[0], np.int32(len(pieces[0])), *weights))
        results = tuple(np.asarray(part)[None] for part in one)
    return feature, zip(places, unpad(results, len(pieces), feature, "extract"), strict=True)


def _extract_rows(feature: Feature, weights: tuple, rows: tuple[jax.Array, jax.Array]) -> Checked:
    return jax.vmap(lambda *clip: checked(feature.extract(*clip, *weights)))(*rows)


def _weights(feature: Feature) -> tuple:
    """The arguments of `extract` that follow the clip."""
    if not has_weights(feature):
        return ()
    with computing(), calling(feature, "load"):
        loaded = _loaded(feature, feature.fingerprint())
        return (loaded.placed if feature.traceable else loaded.tree,)


@lru_cache(maxsize=8)
def _loaded(feature: Feature, fingerprint: str | None) -> Resident:
    return Resident(feature.load())
