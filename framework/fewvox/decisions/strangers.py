"""How high strangers stand, estimated without one: from the enrolled, a cohort and disguises.

The estimate is a curve, from a normal deviate z to the standing that a stranger exceeds with one
speaker as often as a normal variable exceeds z.
"""

from statistics import NormalDist
from typing import NamedTuple, Self

import msgspec
import numpy as np

from fewvox.decisions.standing import Spread

DEVIATES = np.linspace(-3, 7, 41)

TAIL_SHARE, MOST_IN_TAIL = 0.1, 60
BODY_WEIGHT = 10
"""The slope of a tail is drawn towards the spread of the body, as if by this many scores."""
FEWEST_SCORES = 4
EVEN_PAIRS = 8
"""With this many pairs of enrolled speakers, they count as much as the other evidence."""
DISGUISE_RATE = 0.05
"""A speaker's typical disguise scores about as well as the best 5% of real strangers."""
COHORT_WIDENING = 1.3
"""Strangers in the gallery's own surroundings vary more than the cohort does."""
TWIN_DEVIATE = 4.0


class Evidence(NamedTuple):
    """Scores as clips × speakers, where minus infinity is no score."""

    enrolled: np.ndarray
    owners: np.ndarray
    """The column of each enrolled clip's own speaker."""
    cohort: np.ndarray
    disguised: np.ndarray
    disguised_owners: np.ndarray


class Strangers(msgspec.Struct, frozen=True):
    """What is expected of strangers, for one band and for clips with or without a text."""

    spread: Spread
    curve: list[float]
    """The standing at each of `DEVIATES`."""
    independence: float
    """The share of a clip's speakers that count as separate chances of a false alarm."""
    twin_standing: float
    """Two names seem to be one person if most clips of one stand this high with the other."""

    @classmethod
    def estimate(cls, evidence: Evidence) -> Self | None:
        """None if there is too little evidence."""
        rivals = without_owners(evidence.enrolled, evidence.owners)
        if not (first := cls._fit(rivals, evidence)):
            return None
        pairs = first.twins(evidence.enrolled, evidence.owners)
        for one, other in pairs:
            rivals[evidence.owners == one, other] = rivals[evidence.owners == other, one] = -np.inf
        second = cls._fit(rivals, evidence) if pairs else None
        return msgspec.structs.replace(second or first, twin_standing=first.twin_standing)

    def thresholds(self, scores: np.ndarray, places: np.ndarray, rates: np.ndarray) -> np.ndarray:
        """What each clip's score at its place must exceed, for that rate with one speaker."""
        expected, deviation = (
            np.take_along_axis(part, places[:, None], 1)[:, 0]
            for part in self.spread.predict(scores)
        )
        return expected + deviation * np.interp(_deviates(rates), DEVIATES, self.curve)

    def twins(self, scores: np.ndarray, owners: np.ndarray) -> list[tuple[int, int]]:
        """The pairs of speakers who seem to be one person, from their own clips' scores."""
        standings = self.spread.standings(without_owners(scores, owners))
        pairs = set()
        for owner in np.unique(owners).tolist():
            own = standings[owners == owner]
            is_twin = 2 * (own > self.twin_standing).sum(0) > np.isfinite(own).sum(0)
            pairs |= {(min(owner, t), max(owner, t)) for t in np.flatnonzero(is_twin).tolist()}
        return sorted(pairs)

    @classmethod
    def _fit(cls, rivals: np.ndarray, evidence: Evidence) -> Self | None:
        met = np.isfinite(rivals)
        speakers = int(met.any(0).sum()) if met.sum() >= FEWEST_SCORES else 0
        has_cohort = np.isfinite(evidence.cohort).sum() >= FEWEST_SCORES
        if not has_cohort and not speakers:
            return None
        if not (spread := Spread.of(evidence.cohort if has_cohort and speakers < 4 else rivals)):
            return None
        standings = spread.standings(rivals)
        real, cohort = _finite(standings), _finite(spread.standings(evidence.cohort))
        disguised = spread.standings(evidence.disguised)
        disguised = _finite(disguised[np.arange(len(disguised)), evidence.disguised_owners])

        guesses = [_tail(cohort)] if has_cohort else []
        if len(disguised):
            slope = max(_upper_spread(real), COHORT_WIDENING * _upper_spread(cohort))
            guesses.append(np.median(disguised) + slope * (DEVIATES - _deviates(DISGUISE_RATE)))
        if speakers:
            # A few speakers may by luck be unusually unlike each other.
            caution = _upper_spread(real) * np.maximum(DEVIATES, 0) / max(speakers - 1, 1)
            measured = _tail(real) + caution
            guesses += [] if has_cohort else [measured]
        curve = np.max(guesses, axis=0) if guesses else measured
        twin_standing = float(np.interp(TWIN_DEVIATE, DEVIATES, curve))
        if speakers:
            pairs = speakers * max(speakers - 1, 1) / 2
            curve += pairs / (pairs + EVEN_PAIRS) * (measured - curve)
        if speakers > 4:
            middle, high = np.quantile(real, [0.5, 0.84])
            twin_standing = float(middle + TWIN_DEVIATE * (high - middle))
        return cls(spread, curve.tolist(), _independence(standings), twin_standing)


def without_owners(scores: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """The scores that each clip would have had if its speaker were a stranger."""
    return np.where(np.arange(scores.shape[1]) == owners[:, None], -np.inf, scores)


def _finite(values: np.ndarray) -> np.ndarray:
    return values[np.isfinite(values)]


def _deviates(rates: np.ndarray | float) -> np.ndarray:
    return -np.vectorize(NormalDist().inv_cdf, otypes=[float])(rates)


def _upper_spread(values: np.ndarray) -> float:
    """The deviation of a normal variable with the same upper half. The lower never matters."""
    if not len(values):
        return 0.0
    return float(np.sqrt(2 * np.mean(np.square(np.maximum(values - np.median(values), 0)))))


def _tail(values: np.ndarray) -> np.ndarray:
    """The quantiles at `DEVIATES`; beyond the few highest values, a normal tail fitted to them."""
    ranked = np.sort(values)[::-1]
    count = int(np.clip(TAIL_SHARE * len(ranked), 1, MOST_IN_TAIL))
    top = _deviates((np.arange(count + 1) + 0.5) / len(ranked))
    slope = (ranked[:count].mean() - ranked[count]) / (top[:count].mean() - top[count])
    slope = (count * slope + BODY_WEIGHT * _upper_spread(values)) / (count + BODY_WEIGHT)
    shares = [NormalDist().cdf(deviate) for deviate in DEVIATES]
    body = np.quantile(values, shares, method="hazen")
    return np.where(top[count] > DEVIATES, body, ranked[count] + slope * (DEVIATES - top[count]))


def _independence(standings: np.ndarray) -> float:
    """A stranger who is like one speaker is often like another too, and is named only once."""
    real, clips = _finite(standings), int(np.isfinite(standings).any(1).sum())
    if (count := clips // 10) < 10:
        return 1.0
    high = standings >= np.partition(real, -count)[-count]
    return float(high.any(1).sum() / high.sum())
