"""Curves from a false-alarm rate to a standing, for a stranger who meets one speaker.

A curve holds, for each z of `DEVIATES`, the standing that is exceeded as often as a standard normal
variable exceeds z. Normal standings thus give a straight line.
"""

from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

DEVIATES = np.linspace(-3, 7, 41)

TAIL_SHARE, MOST_IN_TAIL = 0.1, 200
BODY_WEIGHT = 10
"""The slope of a tail is drawn towards the spread of the body, as if by this many scores."""
CAUTION = 1.5
"""A few speakers may by luck be unlike each other: the slope gains this / (this + their pairs)."""

DISGUISE_RATE = 0.09
"""The share of real strangers taken to score better than a speaker's typical disguise."""
DISGUISE_WIDENING = 1.1
LEAST_SLOPE = 0.13
"""As a share of the owners' lead, for when there are too few disguises to show their spread."""
CLEAR_LEAD = 2.5
"""The owners' lead over their disguises, in deviations, from which `DISGUISE_RATE` holds."""

EVEN_PAIRS = 3
"""With this many pairs of enrolled speakers, they count as much as the disguises."""
WARY_TRUST = 0.5
"""Their least weight where they ask for a higher threshold than the disguises do."""


def standing_at(curve: ArrayLike, rates: ArrayLike) -> np.ndarray:
    """The standing that strangers exceed at each rate."""
    return np.interp(_deviates(rates), DEVIATES, np.asarray(curve))


def measured(real: np.ndarray, speakers: int) -> np.ndarray:
    """The quantiles of real standings; beyond the few highest, a normal tail fitted to those."""
    ranked, spread = np.sort(real)[::-1], _upper_spread(real)
    count = int(np.clip(TAIL_SHARE * len(ranked), 1, MOST_IN_TAIL))
    top = _deviates((np.arange(count + 1) + 0.5) / len(ranked))
    slope = (ranked[:count].mean() - ranked[count]) / (top[:count].mean() - top[count])
    slope = (count * slope + BODY_WEIGHT * spread) / (count + BODY_WEIGHT)
    body = np.quantile(real, list(map(NormalDist().cdf, DEVIATES)), method="hazen")
    curve = np.where(top[count] > DEVIATES, body, ranked[count] + slope * (DEVIATES - top[count]))
    return curve + spread * DEVIATES.clip(0) * CAUTION / (CAUTION + _pairs(speakers))


def from_body(real: np.ndarray) -> np.ndarray:
    """A straight line that the highest two per cent of the standings cannot move."""
    low, high = np.quantile(real, [NormalDist().cdf(1), NormalDist().cdf(2)])
    return low + (high - low) * (DEVIATES - 1)


def from_disguises(disguised: np.ndarray, own: np.ndarray, real: np.ndarray) -> np.ndarray | None:
    """A straight line through the typical disguise. `own` is the standings without disguise."""
    if not len(own) or not (spread := disguised.std()):
        return None
    middle = np.median(disguised)
    lead = np.median(own) - middle
    slope = max(DISGUISE_WIDENING * spread, _upper_spread(real), LEAST_SLOPE * lead)
    # Where a disguise hardly lowers a score, the score says more of the clip than of the voice,
    # and the typical disguise is then no more than a typical stranger.
    clarity = np.clip(lead / (CLEAR_LEAD * spread), 0, 1) ** 2
    return middle + slope * (DEVIATES - clarity * _deviates(DISGUISE_RATE))


def admits(curve: np.ndarray, own: np.ndarray) -> bool:
    """Whether at least the enrolment speech itself would usually be accepted."""
    return bool(standing_at(curve, DISGUISE_RATE) < np.median(own))


def blend(guess: np.ndarray, measurement: np.ndarray, speakers: int) -> np.ndarray:
    """From the guess towards the measurement, as there are more speakers behind it."""
    trust, gap = _pairs(speakers) / (_pairs(speakers) + EVEN_PAIRS), measurement - guess
    return guess + np.maximum(trust * gap, max(trust, WARY_TRUST) * gap)


def _pairs(speakers: int) -> float:
    return speakers * max(speakers - 1, 1) / 2


def _deviates(rates: ArrayLike) -> np.ndarray:
    return -np.vectorize(NormalDist().inv_cdf, otypes=[float])(rates)


def _upper_spread(values: np.ndarray) -> float:
    """The deviation of a normal variable with the same upper half. The lower never matters."""
    if not len(values):
        return 0.0
    return float(np.sqrt(2 * np.mean(np.square(np.maximum(values - np.median(values), 0)))))
