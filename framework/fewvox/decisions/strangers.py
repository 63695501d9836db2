"""How high strangers stand, estimated without one: from the enrolled and from their disguises."""

from typing import NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from fewvox.decisions import curves
from fewvox.decisions.normalisation import Spread

FEWEST_SCORES = 4
SPEAKERS_FOR_SPREAD = 4
"""With fewer, a clip has too few rivals to show its own share of the variance."""
FALSE_TWINS, FALSE_OUTLIERS = 0.05, 0.3
"""How many ordinary pairs in a gallery may be reported as one person, or left out as outliers."""
FEWEST_COMPARISONS = 40


class Evidence(NamedTuple):
    """Scores as clips × speakers, where minus infinity is no score."""

    enrolled: np.ndarray
    owners: np.ndarray
    """The column of each enrolled clip's own speaker."""
    disguised: np.ndarray
    disguisers: np.ndarray
    fewest_speakers: int = 0
    """How many must have met each other before there is an estimate."""
    seconds: float = 0.0


class Strangers(msgspec.Struct, frozen=True):
    """What is expected of strangers, for one kind of clip."""

    seconds: float
    """The speech in a typical probe."""
    spread: Spread
    curve: list[float]
    independence: float
    """The share of a clip's speakers that count as separate chances of a false alarm."""
    twin_standing: float
    """Two names seem to be one person if most of their clips stand this high with each other."""

    @classmethod
    def estimate(cls, evidence: Evidence) -> Self | None:
        """None if there is too little evidence. Pairs who may be one person are left out."""
        rivals = without_owners(evidence.enrolled, evidence.owners)
        if not (first := cls._fit(rivals, evidence, FALSE_OUTLIERS)):
            return None
        for one, other in first.twins(evidence.enrolled, evidence.owners):
            rivals[evidence.owners == one, other] = rivals[evidence.owners == other, one] = -np.inf
        return cls._fit(rivals, evidence, FALSE_TWINS) or first

    def thresholds(self, scores: np.ndarray, places: np.ndarray, rates: ArrayLike) -> np.ndarray:
        """What each clip's score at its place must exceed, for that rate with one speaker."""
        expected, deviation = (at(part, places) for part in self.spread.predict(scores))
        return expected + deviation * curves.standing_at(self.curve, rates)

    def twins(self, scores: np.ndarray, owners: np.ndarray) -> list[tuple[int, int]]:
        """The pairs of speakers who seem to be one person, from their own clips' scores."""
        standings = self.spread.standings(without_owners(scores, owners))
        votes = np.sign(standings - self.twin_standing) * np.isfinite(standings)
        tallies = {owner: votes[owners == owner].sum(0) for owner in np.unique(owners).tolist()}
        return sorted(
            {
                (min(owner, twin), max(owner, twin))
                for owner, tally in tallies.items()
                for twin in np.flatnonzero(tally > 0).tolist()
                if twin not in tallies or tally[twin] + tallies[twin][owner] > 0
            }
        )

    @classmethod
    def _fit(cls, rivals: np.ndarray, evidence: Evidence, false_twins: float) -> Self | None:
        enrolled, owners, disguised, disguisers, fewest_speakers, seconds = evidence
        met = np.isfinite(rivals)
        speakers = int(met.any(0).sum()) if met.sum() >= FEWEST_SCORES else 0
        has_disguises = np.isfinite(at(disguised, disguisers)).sum() >= FEWEST_SCORES
        if speakers < max(fewest_speakers, not has_disguises):
            return None
        few = has_disguises and speakers < SPEAKERS_FOR_SPREAD
        if not (spread := Spread.of(_levelled(disguised, disguisers) if few else rivals)):
            return None
        standings = spread.standings(rivals)
        real = _finite(standings)
        if has_disguises:
            own = _finite(at(spread.standings(enrolled), owners))
            guess = curves.from_disguises(
                _finite(at(spread.standings(disguised), disguisers)), own, real
            )
            if guess is None or not (speakers or curves.admits(guess, own)):
                return None
            curve = (
                curves.blend(guess, curves.measured(real, speakers), speakers)
                if speakers
                else guess
            )
        else:
            guess, curve = curves.from_body(real), curves.measured(real, speakers)
        comparisons = max(len(np.unique(owners)) * speakers, FEWEST_COMPARISONS)
        twin_standing = float(curves.standing_at(guess, false_twins / comparisons))
        return cls(seconds, spread, curve.tolist(), _independence(standings), twin_standing)


def at(scores: np.ndarray, places: np.ndarray) -> np.ndarray:
    """One score of each clip."""
    return scores[np.arange(len(scores)), places]


def without_owners(scores: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """The scores that each clip would have had if its speaker were a stranger."""
    return np.where(np.arange(scores.shape[1]) == owners[:, None], -np.inf, scores)


def _finite(values: np.ndarray) -> np.ndarray:
    return values[np.isfinite(values)]


def _levelled(scores: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """With the owners' scores lowered to the level of the others', so as to compare clips."""
    own, others = _finite(at(scores, owners)), _finite(without_owners(scores, owners))
    levelled = scores.astype(float)
    levelled[np.arange(len(scores)), owners] -= own.mean() - others.mean() if len(others) else 0
    return levelled


def _independence(standings: np.ndarray) -> float:
    """A stranger who is like one speaker is often like another too, and is named only once."""
    real, clips = _finite(standings), int(np.isfinite(standings).any(1).sum())
    if (count := clips // 10) < 10:
        return 1.0
    high = standings >= np.partition(real, -count)[-count]
    return float(high.any(1).sum() / high.sum())
