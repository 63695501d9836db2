"""The equal error rate among speakers who are held out of training."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fewvox.audio.crops import Crop, render_crops
from fewvox.core.errors import InputError
from fewvox.core.seeds import seed_bits
from fewvox.core.sequences import evenly
from fewvox.interfaces.network import Network, Weights
from fewvox.measures import DetectionCurve
from fewvox.trainer.speech import Speaker
from fewvox.trainer.step import embed

MOST_CROPS, SPEAKER_CROPS = 512, 12
HELD_OUT_SHARE, MOST_HELD_OUT, FEWEST_HELD_OUT = 0.1, 40, 2


@dataclass(frozen=True)
class Validation:
    """Crops that do not overlap, of which every pair is a trial."""

    samples: np.ndarray
    speakers: np.ndarray

    @classmethod
    def of(cls, speakers: Sequence[Speaker], seconds: float, rate: int) -> Self:
        able = _with_two_crops(speakers, seconds)[: MOST_CROPS // 2]
        if len(able) < FEWEST_HELD_OUT:
            raise InputError(
                f"validation needs two speakers with {2 * seconds:g} s of speech each; "
                "give more with --valid"
            )
        most = min(MOST_CROPS // len(able), SPEAKER_CROPS)
        owners, crops = [], []
        for owner, speaker in enumerate(able):
            for place in evenly(int(speaker.seconds / seconds), most).tolist():
                owners.append(owner)
                crops.append(Crop(speaker.cut(place * seconds, seconds)))
        return cls(render_crops(crops, round(seconds * rate), rate), np.array(owners))

    def eer(self, network: Network, weights: Weights, batch: int) -> float:
        """Of the cosines between the crops, which are embedded so many at a time."""
        count = len(self.samples)
        lots = np.resize(np.arange(count), (-(-count // batch), batch))
        vectors = np.vstack([embed(network, weights, self.samples[lot]) for lot in lots])[:count]
        first, second = np.triu_indices(count, 1)
        scores = (vectors @ vectors.T)[first, second]
        is_target = self.speakers[first] == self.speakers[second]
        return DetectionCurve.from_scores(scores[is_target], scores[~is_target]).eer


def hold_out(speakers: Sequence[Speaker], seconds: float) -> list[Speaker]:
    """A tenth of the speakers, up to a limit, or none if that would be too few."""
    count = min(int(HELD_OUT_SHARE * len(speakers)), MOST_HELD_OUT)
    chosen = _with_two_crops(speakers, seconds)[:count]
    return chosen if len(chosen) >= FEWEST_HELD_OUT else []


def _with_two_crops(speakers: Sequence[Speaker], seconds: float) -> list[Speaker]:
    """In a random order that no seed changes, so that runs are measured on the same people."""
    able = (speaker for speaker in speakers if speaker.seconds >= 2 * seconds)
    return sorted(able, key=lambda speaker: seed_bits(0, speaker.name).tolist())
