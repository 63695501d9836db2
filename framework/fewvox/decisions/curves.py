"""Curves from a false-alarm rate to a threshold on the normalised score, for a single trial.

For each z in `DEVIATES`, a curve holds the score that impostors exceed as often as a standard
normal variable exceeds z. Normally distributed scores thus give a straight line.
"""

from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

DEVIATES = np.linspace(-3, 7, 41)

TAIL_SHARE, MOST_IN_TAIL = 0.1, 200
BODY_WEIGHT = 10
"""The tail's slope is shrunk towards the spread of all scores, with the weight of this many."""
SLOPE_MARGIN = 1.5
"""A few speakers may be dissimilar by chance, so the slope grows by this / (this + pairs)."""

PSEUDO_IMPOSTOR_RATE = 0.09
"""The share of real impostors assumed to score above the median pseudo-impostor."""
PSEUDO_IMPOSTOR_WIDENING = 1.1
LEAST_SLOPE = 0.13
"""As a share of the separation between the median target and pseudo-impostor scores."""
FULL_SEPARATION = 2.5
"""The separation, in standard deviations, from which `PSEUDO_IMPOSTOR_RATE` applies in full."""

EQUAL_WEIGHT_PAIRS = 3
"""With this many pairs of enrolled speakers, real and pseudo-impostors weigh the same."""
LEAST_UPWARD_WEIGHT = 0.5
"""The least weight of real impostors where they give the higher threshold."""


def score_at(curve: ArrayLike, rates: ArrayLike) -> np.ndarray:
    """The normalised score that impostors exceed at each rate."""
    return np.interp(_deviates(rates), DEVIATES, np.asarray(curve))


def empirical(impostors: np.ndarray, speakers: int) -> np.ndarray:
    """The quantiles of the impostor scores, extrapolated by a normal tail fitted to the highest."""
    ranked, spread = np.sort(impostors)[::-1], _upper_spread(impostors)
    count = int(np.clip(TAIL_SHARE * len(ranked), 1, MOST_IN_TAIL))
    top = _deviates((np.arange(count + 1) + 0.5) / len(ranked))
    slope = (ranked[:count].mean() - ranked[count]) / (top[:count].mean() - top[count])
    slope = (count * slope + BODY_WEIGHT * spread) / (count + BODY_WEIGHT)
    body = np.quantile(impostors, list(map(NormalDist().cdf, DEVIATES)), method="hazen")
    curve = np.where(top[count] > DEVIATES, body, ranked[count] + slope * (DEVIATES - top[count]))
    return curve + spread * DEVIATES.clip(0) * SLOPE_MARGIN / (SLOPE_MARGIN + _pairs(speakers))


def robust_line(impostors: np.ndarray) -> np.ndarray:
    """A normal fit through the 84th and 98th percentiles, which higher outliers cannot move."""
    low, high = np.quantile(impostors, [NormalDist().cdf(1), NormalDist().cdf(2)])
    return low + (high - low) * (DEVIATES - 1)


def from_pseudo_impostors(
    pseudo: np.ndarray, targets: np.ndarray, impostors: np.ndarray
) -> np.ndarray | None:
    """A normal fit that puts the median pseudo-impostor score at `PSEUDO_IMPOSTOR_RATE`."""
    if not len(targets) or not (spread := pseudo.std()):
        return None
    median = np.median(pseudo)
    separation = np.median(targets) - median
    slope = max(
        PSEUDO_IMPOSTOR_WIDENING * spread, _upper_spread(impostors), LEAST_SLOPE * separation
    )
    # If pseudo-impostors score almost as high as targets, the score reflects the recording more
    # than the voice, so their median is taken as that of real impostors.
    reliability = np.clip(separation / (FULL_SEPARATION * spread), 0, 1) ** 2
    return median + slope * (DEVIATES - reliability * _deviates(PSEUDO_IMPOSTOR_RATE))


def accepts_targets(curve: np.ndarray, targets: np.ndarray) -> bool:
    """Whether the median target score passes the threshold at `PSEUDO_IMPOSTOR_RATE`."""
    return bool(score_at(curve, PSEUDO_IMPOSTOR_RATE) < np.median(targets))


def blend(prior: np.ndarray, observed: np.ndarray, speakers: int) -> np.ndarray:
    """A weighted mean of two curves, in which `observed` gains weight with more speakers."""
    weight, gap = _pairs(speakers) / (_pairs(speakers) + EQUAL_WEIGHT_PAIRS), observed - prior
    return prior + np.maximum(weight * gap, max(weight, LEAST_UPWARD_WEIGHT) * gap)


def _pairs(speakers: int) -> float:
    return speakers * max(speakers - 1, 1) / 2


def _deviates(rates: ArrayLike) -> np.ndarray:
    return -np.vectorize(NormalDist().inv_cdf, otypes=[float])(rates)


def _upper_spread(values: np.ndarray) -> float:
    """The standard deviation, estimated from the values above the median only."""
    if not len(values):
        return 0.0
    return float(np.sqrt(2 * np.mean(np.square(np.maximum(values - np.median(values), 0)))))
