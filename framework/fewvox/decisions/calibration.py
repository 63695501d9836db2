"""Calibration: from a recipe's scores to thresholds and likelihood ratios.

A stranger's score against a voice is μ + a + e, where the offset a belongs to the clip and e to the
pair, with variances A and E. Given the clip's m other scores, whose deviations from μ sum to S, it
is normal with

    mean      = μ + k·S,   k = A / (m·A + E)
    deviation = √((1 + k)·E) · width · scale

`scale` allows for the seconds of speech on each side, and `width` for a tail that is heavier than
the normal's. A prior gives μ, A and E, and the gallery's impostor trials move μ and the width.

A recipe that hears the room also faces a stranger in the voice's own room, whose mean follows from
the voice's pseudo-impostors. A score must beat both. Owners lie `separation` deviations higher, so
a score z deviations up has the log likelihood ratio separation · (z − separation / 2).
"""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple, Self

import msgspec
import numpy as np

USUAL_CLIP_SECONDS, USUAL_VOICE_SECONDS = 2.0, 10.0
QUIET_DB, NOISY_DB = 30.0, 10.0
PRIOR_SPEAKERS, GUESS_SPEAKERS = 8, 1
"""With this many other speakers, the gallery's own trials count as much as the prior."""
GUESS_SCORES = 12
"""With this many other scores, a clip's own scatter counts as much as a guessed one."""
TAIL_SHARE, MOST_IN_TAIL, LEAST_WIDTH = 0.05, 16, 0.3
"""A large gallery's threshold lies far out in the tail, so only its very highest trials count."""
TAIL_MARGIN = 1.18
"""Strangers include closer sound-alikes than the enrolled speakers are to each other."""
FALSE_TWINS, FEWEST_COMPARISONS = 0.05, 40
"""The expected number of distinct pairs in a gallery that are taken for one person."""
FEWEST_SCORES = 4

# SciPy's takes longer to import than a loaded gallery takes to answer.
_quantile = np.vectorize(NormalDist().inv_cdf, otypes=[float])


class Prior(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How strangers and owners score with one recipe in one band, for 2 s clips and 10 s voices."""

    mean: float
    clip_deviation: float
    pair_deviation: float
    half_seconds: float = 1.0
    """The spread of scores grows with t seconds of speech as √(t / (t + this))."""
    separation: float = 3.0
    noise_loss: float = 0.3
    """The share of the separation that is lost in a noisy clip."""
    room_slope: float = 0.0
    """A stranger in a voice's room scores `room_slope` times its pseudo-impostors' score, plus
    `room_offset`. It is 0 for a recipe that does not hear the room."""
    room_offset: float = 0.0
    room_noise: float = 0.0
    """What is added to that for a noisy clip, since pseudo-impostors understate a shared noise."""
    voice_gap: float = 0.0
    """Two groups of a take's windows are two voices if they score this much higher within than
    across. It is 0 for a recipe that cannot tell."""
    is_guess: bool = False
    """Estimated from one gallery. Its spread then gives way to a few speakers' trials and to each
    clip's own scatter, and is not narrowed for short speech."""

    def scale(self, clip_seconds: np.ndarray, voice_seconds: np.ndarray) -> np.ndarray:
        """The spread of scores, as a multiple of the usual."""

        def reliability(seconds: np.ndarray | float) -> np.ndarray:
            return np.sqrt(np.maximum(seconds, 0.05) / (seconds + self.half_seconds))

        usual = reliability(USUAL_CLIP_SECONDS) * reliability(USUAL_VOICE_SECONDS)
        scale = reliability(clip_seconds) * reliability(voice_seconds) / usual
        return np.maximum(scale, 1) if self.is_guess else scale

    @property
    def deviation(self) -> float:
        """Of a stranger's score, when the clip has no other."""
        return float(np.hypot(self.clip_deviation, self.pair_deviation))


@dataclass(frozen=True)
class Trials:
    """Clips against a gallery's speakers. Minus infinity marks a pair with no score."""

    scores: np.ndarray
    clip_seconds: np.ndarray
    snr_db: np.ndarray
    voice_seconds: np.ndarray

    @property
    def noise(self) -> np.ndarray:
        """Clips × 1: from 0 for a quiet clip to 1 for a noisy one."""
        return np.interp(self.snr_db, [NOISY_DB, QUIET_DB], [1, 0])[:, None]


class Normal(NamedTuple):
    mean: np.ndarray
    deviation: np.ndarray

    def exceeded_at(self, rate: np.ndarray | float) -> np.ndarray:
        return self.mean - self.deviation * _quantile(rate)

    def deviates(self, scores: np.ndarray) -> np.ndarray:
        return (scores - self.mean) / self.deviation


class Calibration(msgspec.Struct, frozen=True):
    """A prior, moved by one gallery's trials. In its methods, `rooms` holds the pseudo-impostor
    score of each speaker, or minus infinity, and results are clips × speakers."""

    prior: Prior
    mean: float
    width: float = 1.0

    @classmethod
    def fit(
        cls, prior: Prior, probes: Trials, owners: np.ndarray, margin: float = TAIL_MARGIN
    ) -> Self:
        """`owners` is the column of each probe's own speaker. Trials between twins are left out."""
        start = cls(prior, prior.mean)
        impostors = replace(probes, scores=without_owners(probes.scores, owners))
        for pair in start.twins(probes, owners, np.array(-np.inf)):
            for one, other in (pair, pair[::-1]):
                impostors.scores[owners == one, other] = -np.inf
        if (scored := np.isfinite(impostors.scores)).sum() < FEWEST_SCORES:
            return start
        others = int(scored.any(0).sum()) - 1
        weight = others / (others + (GUESS_SPEAKERS if prior.is_guess else PRIOR_SPEAKERS))
        mean = _moved(prior.mean, float(impostors.scores[scored].mean()), weight)
        deviates = cls(prior, mean).strangers(impostors).deviates(impostors.scores)[scored]
        return cls(prior, mean, _moved(1, margin * _tail_width(deviates), weight))

    def thresholds(
        self, trials: Trials, rooms: np.ndarray, rate: float, *, among_all: bool = False
    ) -> np.ndarray:
        """What strangers exceed at that rate: for one claim, or for the best of all speakers."""
        chances = np.isfinite(trials.scores).sum(1, keepdims=True).clip(1) if among_all else 1
        each = -np.expm1(np.log1p(-rate) / chances)
        anywhere, nearby = self.strangers(trials), self.strangers_in_room(trials, rooms)
        return np.maximum(anywhere.exceeded_at(each), nearby.exceeded_at(rate))

    def log_ratios(self, trials: Trials, rooms: np.ndarray) -> np.ndarray:
        """The natural log of how much likelier each score is of the owner than of a stranger."""
        separation = self.prior.separation * (1 - self.prior.noise_loss * trials.noise)
        separation = separation * self._scale(trials)
        rivals = self.strangers(trials), self.strangers_in_room(trials, rooms)
        scores = np.nan_to_num(trials.scores, neginf=0)
        deviates = np.minimum(*(each.deviates(scores) for each in rivals))
        ratios = separation * (deviates - separation / 2)
        return np.where(np.isfinite(trials.scores), ratios, -np.inf)

    def twins(self, probes: Trials, owners: np.ndarray, rooms: np.ndarray) -> set[tuple[int, int]]:
        """The pairs of speakers most of whose probes pass as each other's."""
        impostors = replace(probes, scores=without_owners(probes.scores, owners))
        probed = np.unique(owners).tolist()
        rate = FALSE_TWINS / max(len(probed) * probes.scores.shape[1], FEWEST_COMPARISONS)
        # Twins would widen the tail that is to show them up.
        plain = type(self)(self.prior, self.mean)
        votes = np.sign(impostors.scores - plain.thresholds(impostors, rooms, rate))
        votes *= np.isfinite(impostors.scores)
        tallies = {owner: votes[owners == owner].sum(0) for owner in probed}
        return {
            (min(owner, twin), max(owner, twin))
            for owner, tally in tallies.items()
            for twin in np.flatnonzero(tally > 0).tolist()
            if twin not in tallies or tally[twin] + tallies[twin][owner] > 0
        }

    def strangers(self, trials: Trials) -> Normal:
        """Each trial's score if the clip is a stranger's, given the clip's other scores."""
        clip_variance, pair_variance = self.prior.clip_deviation**2, self.prior.pair_deviation**2
        scored = np.isfinite(trials.scores)
        deviations = np.where(scored, trials.scores.astype(float) - self.mean, 0)
        others = (scored.sum(1, keepdims=True) - 1).clip(0)
        shrinkage = clip_variance / (others * clip_variance + pair_variance)
        sums = deviations.sum(1, keepdims=True) - deviations
        mean, variance = self.mean + shrinkage * sums, pair_variance
        if self.prior.is_guess:
            squares = np.square(deviations).sum(1, keepdims=True) - np.square(deviations)
            scatter = (squares - np.square(sums) / others.clip(1)).clip(0)
            variance = (GUESS_SCORES * variance + scatter) / (GUESS_SCORES + (others - 1).clip(0))
        deviation = np.sqrt((1 + shrinkage) * variance) * self.width
        return Normal(mean, deviation * self._scale(trials))

    def strangers_in_room(self, trials: Trials, rooms: np.ndarray) -> Normal:
        """The same for a stranger who is recorded where the voice was enrolled."""
        prior, scale = self.prior, self._scale(trials)
        levels = prior.room_slope * np.nan_to_num(rooms, neginf=0) + prior.room_offset
        levels = levels + prior.room_noise * trials.noise
        mean = np.where(np.isfinite(rooms), prior.mean + (levels - prior.mean) * scale, -np.inf)
        return Normal(mean, prior.deviation * scale)

    def _scale(self, trials: Trials) -> np.ndarray:
        return self.prior.scale(trials.clip_seconds[:, None], trials.voice_seconds)


def at(scores: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Each row's value in the column that `places` gives."""
    return scores[np.arange(len(scores)), places]


def without_owners(scores: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """The impostor scores: each clip's target score is replaced by minus infinity."""
    return np.where(np.arange(scores.shape[1]) == owners[:, None], -np.inf, scores)


def _moved(prior: float, seen: float, weight: float) -> float:
    """A few speakers may be unlike by chance, so it takes more evidence to lower a threshold."""
    return prior + (seen - prior) * (weight if seen > prior else weight**2)


def _tail_width(deviates: np.ndarray) -> float:
    """How far out the highest lie, relative to those of as many standard normal values."""
    count = min(max(round(TAIL_SHARE * len(deviates)), 1), MOST_IN_TAIL)
    expected = -_quantile((np.arange(count) + 0.5) / len(deviates))
    return max(float(np.sort(deviates)[-count:].mean() / expected.mean()), LEAST_WIDTH)
