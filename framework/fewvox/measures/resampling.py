"""Intervals and tests that treat the speaker as the unit, since one person's clips err together."""

from collections.abc import Iterator
from math import exp, sqrt

import numpy as np

Interval = tuple[float, float]
"""The lower and upper ends of a 95% confidence interval."""

CONFIDENCE = 0.95
RESAMPLES = 2000
SIGN_PATTERNS = 2**14
_BLOCK_CELLS = 2**21
_UPPER_QUANTILE = (1 + CONFIDENCE) / 2


def resampled_totals(counts: np.ndarray, seed: int) -> np.ndarray:
    """Totals of `counts` (speakers × columns), a row for each draw of speakers."""
    speakers = len(counts)
    generator = np.random.default_rng(seed)
    totals = []
    for rows in _block_sizes(RESAMPLES, speakers):
        drawn = generator.integers(speakers, size=(rows, speakers))
        drawn += np.arange(rows)[:, None] * speakers
        times_drawn = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
        totals.append(times_drawn @ counts.astype(np.float64))
    return np.concatenate(totals)


def percentile_interval(estimates: np.ndarray, speakers: int) -> Interval:
    """The percentile interval, widened as Student's t widens a normal one for a small sample."""
    from scipy.special import ndtr, stdtrit

    freedom = max(speakers - 1, 1)
    tail = ndtr(-stdtrit(freedom, _UPPER_QUANTILE) * sqrt(speakers / freedom))
    ordered = np.sort(estimates)
    outside = int(tail * len(ordered))
    return float(ordered[outside]), float(ordered[-1 - outside])


def rate_interval(events: np.ndarray, clips: np.ndarray, seed: int = 0) -> Interval:
    """A 95% interval for Σevents / Σclips, given both counts for each speaker."""
    total = int(clips.sum())
    resampled = difference_interval(events, clips, seed)  # A rate is its difference from no errors.
    return at_least_wilsons(resampled, int(events.sum()) / total, total)


def at_least_wilsons(interval: Interval, rate: float, total: float) -> Interval:
    """`interval`, widened to hold Wilson's for a rate among `total` independent trials.

    Resampling alone would claim certainty when there is one speaker, or no error.
    """
    from scipy.special import ndtri

    z = float(ndtri(_UPPER_QUANTILE))
    low, high = min(interval[0], rate), max(interval[1], rate)
    centre = (rate * total + z**2 / 2) / (total + z**2)
    reach = z * sqrt(rate * (1 - rate) * total + z**2 / 4) / (total + z**2)
    return max(0.0, min(low, centre - reach)), min(1.0, max(high, centre + reach))


def difference_interval(extra_errors: np.ndarray, clips: np.ndarray, seed: int = 0) -> Interval:
    """A 95% interval for the gap between two error rates measured on the same clips.

    `extra_errors` is, for each speaker, one system's errors minus the other's.
    """
    counts = np.stack([extra_errors, clips], axis=1)[clips > 0]
    totals = resampled_totals(counts, seed)
    return percentile_interval(totals[:, 0] / totals[:, 1], len(counts))


def sign_flip_p_value(extra_errors: np.ndarray, seed: int = 0) -> float:
    """The two-sided p-value of a paired permutation test that swaps the systems for each speaker.

    Exact when the systems differ on 14 speakers or fewer, and sampled otherwise.
    """
    gaps = extra_errors[extra_errors != 0].astype(np.float64)
    observed = abs(gaps.sum())

    def as_large(swapped: np.ndarray) -> int:
        return int(np.count_nonzero(np.abs(gaps.sum() - 2 * (swapped @ gaps)) >= observed))

    if 2 ** len(gaps) <= SIGN_PATTERNS:
        every_pattern = np.arange(2 ** len(gaps))[:, None] >> np.arange(len(gaps)) & 1
        return as_large(every_pattern) / len(every_pattern)
    generator = np.random.default_rng(seed)
    found = sum(
        as_large(generator.integers(2, size=(rows, len(gaps)), dtype=bool))
        for rows in _block_sizes(SIGN_PATTERNS, len(gaps))
    )
    # Hoeffding's bound goes lower than sampling can, which a large grid's correction needs.
    bound = 2 * exp(-(observed**2) / (2 * float(gaps @ gaps)))
    return min((found + 1) / (SIGN_PATTERNS + 1), bound)


def holm_adjusted(p_values: np.ndarray, family: int | None = None) -> np.ndarray:
    """P-values with Holm's correction, which controls the family-wise error rate.

    `family` is the total number of tests, if these are only some of them.
    """
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    remaining = (family or len(order)) - np.arange(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * remaining)
    return np.minimum(adjusted, 1.0)


def _block_sizes(rows: int, columns: int) -> Iterator[int]:
    step = max(1, _BLOCK_CELLS // columns)
    return (min(step, rows - start) for start in range(0, rows, step))
