"""Audio → frames: clips are gathered into compiled calls as they are decoded."""

import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from fewvox.core.sequences import equal_pieces
from fewvox.execution.compiled import computing
from fewvox.execution.devices import Resident
from fewvox.execution.programs import run_calls
from fewvox.interfaces.feature import Feature, PackedFeature, has_weights
from fewvox.interfaces.plugin import calling
from fewvox.pipeline.features.frames import ClipFrames, join
from fewvox.pipeline.features.packing import PackingQueue
from fewvox.pipeline.features.queues import (
    FRAME_RATE,
    LONGEST_SECONDS,
    BucketQueue,
    Call,
    Piece,
    Queue,
)


class Request(NamedTuple):
    """Samples at a feature's rate. `slot` is the caller's name for the frames."""

    slot: Any
    feature: Feature
    samples: np.ndarray


def extract(requests: Iterable[Request], seconds: float = 0) -> dict[Any, ClipFrames]:
    """The real frames of each request, by slot. `seconds` is roughly the size of the job."""
    found: dict[int, dict[Any, dict]] = defaultdict(partial(defaultdict, dict))
    for pieces in run_calls(operator.call, _calls(requests, round(seconds * FRAME_RATE))):
        for (feature, slot, number), frames in pieces:
            found[feature][slot][number] = frames
    joined: dict[Any, ClipFrames] = {}
    for slots in found.values():
        joined.update(zip(slots, join(slots.values()), strict=True))
    return joined


def _calls(requests: Iterable[Request], job_frames: int) -> Iterator[Call]:
    queues: dict[int, Queue] = {}
    for slot, feature, samples in requests:
        if id(feature) not in queues:
            queues[id(feature)] = _queue_for(feature, job_frames)
        queue = queues[id(feature)]
        for number, piece in enumerate(equal_pieces(samples, LONGEST_SECONDS * queue.rate)):
            yield from queue.add(Piece((id(feature), slot, number), piece))
    for queue in queues.values():
        yield from queue.flush()


def _queue_for(feature: Feature, job_frames: int) -> Queue:
    if isinstance(feature, PackedFeature) and feature.traceable:
        return PackingQueue(feature, _weights(feature))
    return BucketQueue(feature, _weights(feature), job_frames)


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
