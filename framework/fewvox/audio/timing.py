"""Putting decoded sound at the times that its container states, with silence in the gaps."""

import math
from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from fewvox.core.errors import InputError
from fewvox.core.limits import MAX_CLIP_HOURS, MAX_CLIP_SECONDS

JITTER_SECONDS = 0.1
"""Timestamps are rounded, and ignore a codec's delay. Sound is not moved by this little."""

_RESTART_SECONDS = 1.0
"""A longer step back is the start of another recording, and a shorter one an overlap."""
_WITNESSES = 25
"""The blocks that must agree on a jump. One timestamp may be damaged, or a few packets delayed."""

TimedBlock = tuple[float | None, np.ndarray]
"""A timestamp in seconds, if there is one, and frames × channels."""


def fill_gaps(
    blocks: Iterable[TimedBlock], rate: int, origin: float, longest_gap: float = math.inf
) -> Iterator[np.ndarray]:
    """The blocks, and silence wherever their timestamps jump ahead. `origin` is time zero.

    No sound is dropped: an overlap is played in full, and shortens the next gap. After a restart,
    or a jump of more than `longest_gap`, the sound follows on from what came before.
    """
    # A block's offset is its timestamp less the sound before it, so it changes only at a jump.
    held: deque[tuple[float, np.ndarray]] = deque()
    settled = offset = origin
    frames = 0

    def release() -> Iterator[np.ndarray]:
        nonlocal settled
        offsets = [offset for offset, _ in held]
        gap = min(offsets) - settled
        if gap > longest_gap or max(offsets) < settled - _RESTART_SECONDS:
            settled = offsets[0]
        elif gap > JITTER_SECONDS:
            yield from _silence(gap, rate, held[0][1].shape[1])
            settled += gap
        yield held.popleft()[1]

    for time, block in blocks:
        if time is not None:
            offset = time - frames / rate
        frames += len(block)
        if -_RESTART_SECONDS <= offset - settled <= JITTER_SECONDS:
            while held:
                yield held.popleft()[1]
            yield block
            continue
        held.append((offset, block))
        if len(held) == _WITNESSES:
            yield from release()
    while held:
        yield from release()


def _silence(seconds: float, rate: int, channels: int) -> Iterator[np.ndarray]:
    if seconds > MAX_CLIP_SECONDS:
        raise InputError(
            f"has a gap of {seconds / 3600:,.1f} hours in its timestamps; "
            f"the limit is {MAX_CLIP_HOURS} hours"
        )
    for left in range(round(seconds * rate), 0, -rate):
        yield np.zeros((min(left, rate), channels), np.float32)
