"""Frame energies, and the blocks of a clip that are active by them or by a detector's spans."""

from typing import NamedTuple

import numpy as np

from fewvox.core.errors import NoSpeechError

BLOCK_SECONDS = 0.01

_FEWEST_BLOCKS = 6
# These are ratios of energy.
_DIGITAL_SILENCE = 1e-9
_ROUNDING = 1e-12
_ABOVE_FLOOR = 4.0
_WIDEST_RANGE = 10**-3.2
_NARROWEST_RANGE = 0.25


class Activity(NamedTuple):
    """A clip's blocks of 10 ms."""

    energies: np.ndarray
    """The variance of every block."""
    blocks: np.ndarray
    """The indices of the active blocks, in order."""
    sustained: np.ndarray
    """The active blocks that are not at a click, a sudden onset or an end of the clip."""
    level: float
    """The RMS of the active blocks."""
    floor: float
    """The energy of the background."""
    peak: float
    """The energy of loud speech, which a click or a knock does not raise."""


def find_activity(samples: np.ndarray, rate: int, spans: np.ndarray | None = None) -> Activity:
    """The active blocks are those within `spans`, in seconds. Without spans, they are those that
    stand above the background and are not far below the peak."""
    block = round(BLOCK_SECONDS * rate)
    blocks = samples[: len(samples) // block * block].reshape(-1, block)
    if len(blocks) < _FEWEST_BLOCKS:
        raise NoSpeechError.only("a click" if len(samples) else "silence")
    # Taking out each block's own mean discounts rumble and a drifting offset.
    energies = np.vecdot(blocks, blocks) / block - np.square(np.einsum("ij->i", blocks) / block)
    ranked = np.sort(energies)
    silence = max(ranked[-_FEWEST_BLOCKS] * _DIGITAL_SILENCE, ranked[-1] * _ROUNDING, 1e-20)
    ranked = ranked[ranked.searchsorted(silence) :]
    if len(ranked) < _FEWEST_BLOCKS:
        raise NoSpeechError.only("a click" if len(ranked) else "silence")
    floor = float(ranked[len(ranked) // 20])
    raised = len(ranked) - int(ranked.searchsorted(np.float32(floor * _ABOVE_FLOOR)))
    peak = float(ranked[-max(raised // 20, _FEWEST_BLOCKS)])
    threshold = min(max(floor * _ABOVE_FLOOR, peak * _WIDEST_RANGE), peak * _NARROWEST_RANGE)
    if spans is None:
        active = (energies >= threshold).nonzero()[0]
    else:
        active = (within(spans, rate, len(energies)) & (energies >= silence)).nonzero()[0]
    sustained = active[2:-2][active[4:] - active[:-4] <= 5]
    if len(sustained) < 2:
        raise NoSpeechError.only("clicks" if len(active) else "other sounds")
    level = float(np.add.reduce(np.minimum(energies[active], 4 * peak)) / len(active)) ** 0.5
    return Activity(energies, active, sustained, level, floor, peak)


def within(spans: np.ndarray, rate: int, blocks: int) -> np.ndarray:
    """Whether each of a clip's blocks lies within one of the spans, which are in seconds."""
    marked = np.zeros(blocks, bool)
    for start, stop in (spans * rate / round(BLOCK_SECONDS * rate)).round().clip(0).astype(int):
        marked[start:stop] = True
    return marked


def spans_of(blocks: np.ndarray, rate: int) -> np.ndarray:
    """The start and end, in seconds, of each run of consecutive blocks."""
    last = np.flatnonzero(np.diff(blocks) > 1)
    starts, stops = blocks[np.r_[0, last + 1]], blocks[np.r_[last, -1]] + 1
    edges = np.stack([starts, stops], axis=1)
    return edges * round(BLOCK_SECONDS * rate) / rate
