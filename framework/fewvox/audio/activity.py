"""Finding where a clip is active, from the energies of short blocks."""

from typing import NamedTuple

import numpy as np

from fewvox.core.errors import InputError

BLOCK_SECONDS = 0.01

NO_SPEECH = "holds no speech"
"""The words in every message about a clip that was read but is not speech."""

_FEWEST_BLOCKS = 6
# These are ratios of energy.
_DIGITAL_SILENCE = 1e-9
_ROUNDING = 1e-12
_ABOVE_FLOOR = 4.0
_WIDEST_RANGE = 10**-3.2
_NARROWEST_RANGE = 0.25


class Activity(NamedTuple):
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


def find_activity(samples: np.ndarray, block: int) -> Activity:
    """Blocks are active when they stand above the background and are not far below the peak."""
    blocks = samples[: len(samples) // block * block].reshape(-1, block)
    if len(blocks) < _FEWEST_BLOCKS:
        raise no_speech("a click" if len(samples) else "silence")
    # Taking out each block's own mean discounts rumble and a drifting offset.
    energies = np.vecdot(blocks, blocks) / block - np.square(np.einsum("ij->i", blocks) / block)
    ranked = np.sort(energies)
    silence = max(ranked[-_FEWEST_BLOCKS] * _DIGITAL_SILENCE, ranked[-1] * _ROUNDING, 1e-20)
    ranked = ranked[ranked.searchsorted(silence) :]
    if len(ranked) < _FEWEST_BLOCKS:
        raise no_speech("a click" if len(ranked) else "silence")
    floor = float(ranked[len(ranked) // 20])
    raised = len(ranked) - int(ranked.searchsorted(np.float32(floor * _ABOVE_FLOOR)))
    peak = float(ranked[-max(raised // 20, _FEWEST_BLOCKS)])
    threshold = min(max(floor * _ABOVE_FLOOR, peak * _WIDEST_RANGE), peak * _NARROWEST_RANGE)
    active = (energies >= threshold).nonzero()[0]
    sustained = active[2:-2][active[4:] - active[:-4] <= 5]
    if len(sustained) < 2:
        raise no_speech("clicks")
    level = float(np.add.reduce(np.minimum(energies[active], 4 * peak)) / len(active)) ** 0.5
    return Activity(energies, active, sustained, level, floor, peak)


def no_speech(heard: str) -> InputError:
    return InputError(f"{NO_SPEECH}, only {heard}")
