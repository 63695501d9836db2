"""A stand-in prior for a recipe that nobody has measured, from the gallery's own trials."""

import numpy as np

from fewvox.decisions.calibration import FEWEST_SCORES, Prior

WIDENING = 1.25
"""A few enrolled speakers may be unlike each other by chance."""
PSEUDO_IMPOSTOR_LEAD, CAUTIOUS_LEAD = 1.5, 0.4
"""How many deviations a voice's pseudo-impostors are taken to score above strangers in its room:
with other speakers' trials as a check, and without."""
LEAST_PAIR_SHARE = 1e-4


def from_impostors(scores: np.ndarray, hears_room: bool) -> Prior | None:
    """From clips × speakers, by analysis of variance. None if the scores never vary."""
    masked = np.ma.masked_invalid(scores.astype(float))
    if masked.count() < FEWEST_SCORES or not (total := float(masked.var())):
        return None
    freedom = int((masked.count(1) - 1).clip(0).sum())
    squares = float(np.square(masked - masked.mean(1)[:, None]).sum())
    within = (
        float(np.clip(squares / freedom, LEAST_PAIR_SHARE * total, total)) if freedom else total
    )
    deviations = WIDENING * (total - within) ** 0.5, WIDENING * within**0.5
    offset = -PSEUDO_IMPOSTOR_LEAD * WIDENING * total**0.5
    mean, slope = float(masked.mean()), float(hears_room)
    return Prior(mean, *deviations, room_slope=slope, room_offset=offset, is_guess=True)


def from_pseudo_impostors(scores: np.ndarray) -> Prior | None:
    """From their scores against the voices that they were made from."""
    if len(scores) < FEWEST_SCORES or not (deviation := WIDENING * float(scores.std())):
        return None
    offset = -CAUTIOUS_LEAD * deviation
    mean = float(scores.mean()) + offset
    return Prior(mean, 0, deviation, room_slope=1, room_offset=offset, is_guess=True)
