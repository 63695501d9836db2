"""The distribution of strangers' scores, estimated from impostor and pseudo-impostor trials."""

from typing import NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from fewvox.decisions import curves
from fewvox.decisions.normalisation import ScoreModel

FEWEST_SCORES = 4
SPEAKERS_FOR_CLIP_VARIANCE = 4
"""With fewer speakers, the score model is fitted to the pseudo-impostor trials."""
FALSE_TWINS, FALSE_OUTLIERS = 0.05, 0.3
"""The expected number of distinct pairs in a gallery that are reported as twins (one person under
two names), or dropped from the fit as outliers."""
FEWEST_COMPARISONS = 40


class Evidence(NamedTuple):
    """Scores of the probes and their pseudo-impostors: clips × speakers, minus infinity if none."""

    enrolled: np.ndarray
    owners: np.ndarray
    """The column of each probe's own speaker."""
    pseudo: np.ndarray
    pseudo_owners: np.ndarray
    """The column of the speaker from whom each pseudo-impostor was made."""
    fewest_speakers: int = 0
    """How many speakers must have impostor trials for there to be an estimate."""
    seconds: float = 0.0


class Strangers(msgspec.Struct, frozen=True):
    """The estimated distribution of strangers' scores in one condition."""

    seconds: float
    """The median speech duration of the probes."""
    model: ScoreModel = msgspec.field(name="spread")
    curve: list[float]
    independence: float
    """The effective number of independent trials of a clip, as a share of its trials."""
    twin_threshold: float = msgspec.field(name="twin_standing")
    """Two speakers are twins if most of their normalised scores against each other exceed this."""

    @classmethod
    def estimate(cls, evidence: Evidence) -> Self | None:
        """Fits twice, the second time without trials between twins. None if there are too few."""
        impostors = without_owners(evidence.enrolled, evidence.owners)
        if not (first := cls._fit(impostors, evidence, FALSE_OUTLIERS)):
            return None
        for one, other in first.twins(evidence.enrolled, evidence.owners):
            impostors[evidence.owners == one, other] = -np.inf
            impostors[evidence.owners == other, one] = -np.inf
        return cls._fit(impostors, evidence, FALSE_TWINS) or first

    def thresholds(self, scores: np.ndarray, places: np.ndarray, rates: ArrayLike) -> np.ndarray:
        """Each clip's raw-score threshold for the speaker at `places`, at a rate per trial."""
        expected, deviation = (at(part, places) for part in self.model.predict(scores))
        return expected + deviation * curves.score_at(self.curve, rates)

    def twins(self, scores: np.ndarray, owners: np.ndarray) -> list[tuple[int, int]]:
        """The pairs of speakers who seem to be one person, from the scores of their probes."""
        normalised = self.model.normalise(without_owners(scores, owners))
        votes = np.sign(normalised - self.twin_threshold) * np.isfinite(normalised)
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
    def _fit(cls, impostors: np.ndarray, evidence: Evidence, false_twins: float) -> Self | None:
        enrolled, owners, pseudo, pseudo_owners, fewest_speakers, seconds = evidence
        scored = np.isfinite(impostors)
        speakers = int(scored.any(0).sum()) if scored.sum() >= FEWEST_SCORES else 0
        has_pseudo = np.isfinite(at(pseudo, pseudo_owners)).sum() >= FEWEST_SCORES
        if speakers < max(fewest_speakers, not has_pseudo):
            return None
        few = has_pseudo and speakers < SPEAKERS_FOR_CLIP_VARIANCE
        if not (model := ScoreModel.of(_levelled(pseudo, pseudo_owners) if few else impostors)):
            return None
        normalised = model.normalise(impostors)
        real = _finite(normalised)
        if has_pseudo:
            own = _finite(at(model.normalise(enrolled), owners))
            prior = curves.from_pseudo_impostors(
                _finite(at(model.normalise(pseudo), pseudo_owners)), own, real
            )
            if prior is None or not (speakers or curves.accepts_targets(prior, own)):
                return None
            curve = prior
            if speakers:
                curve = curves.blend(prior, curves.empirical(real, speakers), speakers)
        else:
            prior, curve = curves.robust_line(real), curves.empirical(real, speakers)
        comparisons = max(len(np.unique(owners)) * speakers, FEWEST_COMPARISONS)
        twin_threshold = float(curves.score_at(prior, false_twins / comparisons))
        return cls(seconds, model, curve.tolist(), _independence(normalised), twin_threshold)


def at(scores: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Each row's score in the column that `places` gives."""
    return scores[np.arange(len(scores)), places]


def without_owners(scores: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """The impostor scores: each clip's target score is replaced by minus infinity."""
    return np.where(np.arange(scores.shape[1]) == owners[:, None], -np.inf, scores)


def _finite(values: np.ndarray) -> np.ndarray:
    return values[np.isfinite(values)]


def _levelled(scores: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Shifts the scores in the `owners` columns to the mean of the rest."""
    own, others = _finite(at(scores, owners)), _finite(without_owners(scores, owners))
    levelled = scores.astype(float)
    levelled[np.arange(len(scores)), owners] -= own.mean() - others.mean() if len(others) else 0
    return levelled


def _independence(normalised: np.ndarray) -> float:
    """Distinct clips per trial among the highest scores: a clip is falsely named only once."""
    real, clips = _finite(normalised), int(np.isfinite(normalised).any(1).sum())
    if (count := clips // 10) < 10:
        return 1.0
    high = normalised >= np.partition(real, -count)[-count]
    return float(high.any(1).sum() / high.sum())
