"""Verification measures: the detection curve, EER, minDCF and Cllr."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np

from fewvox.core.errors import InputError
from fewvox.measures.resampling import (
    Interval,
    at_least_wilsons,
    percentile_interval,
    resampled_totals,
)

TARGET_PRIOR = 0.01
_INTERVAL_THRESHOLDS = 41
_BLOCK_TRIALS = 2**20


@dataclass(frozen=True, eq=False)
class DetectionCurve:
    """A DET curve: the miss and false-alarm rates at each of the increasing `thresholds`.

    A trial is accepted if its score is above the threshold.
    """

    thresholds: np.ndarray
    misses: np.ndarray
    false_alarms: np.ndarray

    @classmethod
    def from_scores(cls, targets: np.ndarray, nontargets: np.ndarray) -> Self:
        """The curve of these scores, with a threshold at and just below each target score."""
        targets, nontargets = np.sort(targets), np.sort(nontargets)
        distinct = targets[np.append(True, targets[1:] != targets[:-1]) & np.isfinite(targets)]
        corners = np.stack([np.nextafter(distinct, -np.inf), distinct], axis=1).ravel()
        ends = np.array([-np.inf, np.inf], dtype=corners.dtype)
        thresholds = np.concatenate([ends[:1], corners, ends[1:]])
        misses = np.searchsorted(targets, thresholds, side="right") / len(targets)
        rejected = np.searchsorted(nontargets, thresholds, side="right")
        return cls(thresholds, misses, (len(nontargets) - rejected) / len(nontargets))

    @property
    def eer(self) -> float:
        """The equal error rate, interpolated linearly between thresholds."""
        return float(_crossing(self.misses[None], self.false_alarms[None])[0])

    def min_dcf(self, target_prior: float = TARGET_PRIOR) -> float:
        """The minimum detection cost with equal costs, normalised so that a fixed answer costs
        1."""
        cost = target_prior * self.misses + (1 - target_prior) * self.false_alarms
        return min(1.0, float(cost.min()) / min(target_prior, 1 - target_prior))

    @property
    def min_cllr(self) -> float:
        """The `cllr` after the best monotonic calibration, by pooling adjacent violators."""
        from scipy.optimize import isotonic_regression
        from scipy.special import entr

        targets, nontargets = np.diff(self.misses), -np.diff(self.false_alarms)
        held = (weights := targets + nontargets) > 0
        weights = weights[held]
        pooled = isotonic_regression(targets[held] / weights, weights=weights).x.clip(0, 1)
        bits = weights @ (entr(pooled) + entr(1 - pooled)) / math.log(2)
        unscored = self.misses[0] + 1 - self.false_alarms[0]  # A bit each, as in `cllr`.
        return float(bits + unscored) / 2


def check_target_prior(prior: float) -> None:
    if not (isinstance(prior, Real) and 0 < prior < 1):
        raise InputError(f"the target prior cannot be {prior!r}: expected a number between 0 and 1")


def cllr(targets: np.ndarray, nontargets: np.ndarray) -> float:
    """The log-likelihood-ratio cost in bits, for natural-log scores. All-zero scores cost 1.

    A trial with no score counts as a score of zero.
    """

    def nats(evidence_against: np.ndarray) -> float:
        known = np.where(np.isfinite(evidence_against), evidence_against, 0)
        return float(np.sum(np.maximum(known, 0) + np.log1p(np.exp(-np.abs(known))), dtype=float))

    def bits(against: np.ndarray) -> float:
        return sum(nats(against[block]) for block in _blocks(against)) / len(against) / math.log(2)

    return (bits(-targets) + bits(nontargets)) / 2


def eer_interval(
    curve: DetectionCurve,
    scores: np.ndarray,
    is_target: np.ndarray,
    speaker: np.ndarray,
    seed: int = 0,
) -> Interval:
    """A 95% interval for the EER. `speaker` numbers who is speaking in each trial's test clip.

    Each speaker's trials are counted once, between a few thresholds that crowd around the EER,
    so that a resample costs the same however many trials there are.
    """
    wanted_gaps = np.linspace(-1, 1, _INTERVAL_THRESHOLDS) ** 5
    corners = np.searchsorted(curve.misses - curve.false_alarms, wanted_gaps)
    corners = np.clip([corners - 1, corners], 0, len(curve.thresholds) - 1)
    thresholds = curve.thresholds[sorted({0, *corners.ravel(), len(curve.thresholds) - 1})]

    counts = np.zeros((int(speaker.max()) + 1, 2 * len(thresholds)), np.intp)
    for block in _blocks(scores):
        kinds = 2 * speaker[block].astype(np.intp) + is_target[block]
        cells = kinds * len(thresholds) + np.searchsorted(thresholds, scores[block])
        counts += np.bincount(cells, minlength=counts.size).reshape(counts.shape)
    counts = counts[counts.any(axis=1)]
    rejected = counts.reshape(len(counts), 2, -1).cumsum(axis=2).reshape(len(counts), -1)

    drawn = resampled_totals(rejected, seed).reshape(-1, 2, len(thresholds))
    drawn = drawn[(drawn[:, :, -1] > 0).all(axis=1)]
    shares = drawn / drawn[:, :, -1:]
    resampled = percentile_interval(_crossing(shares[:, 1], 1 - shares[:, 0]), len(counts))
    # The mean of two rates varies as much as one rate among this many trials.
    targets = int(np.count_nonzero(is_target))
    return at_least_wilsons(resampled, curve.eer, 4 * targets * (1 - targets / len(is_target)))


def _blocks(trials: np.ndarray) -> list[slice]:
    return [slice(at, at + _BLOCK_TRIALS) for at in range(0, len(trials), _BLOCK_TRIALS)]


def _crossing(misses: np.ndarray, false_alarms: np.ndarray) -> np.ndarray:
    """Where each row's two rates meet, by a straight line between the corners on either side."""
    gap = misses - false_alarms
    rows = np.arange(len(gap))
    after = np.argmax(gap >= 0, axis=1)
    before = np.maximum(after - 1, 0)
    rise = gap[rows, after] - gap[rows, before]
    back = np.divide(gap[rows, after], rise, out=np.zeros_like(rise), where=rise > 0)
    return misses[rows, after] - back * (misses[rows, after] - misses[rows, before])
