"""Training crops: stretches of speech, decoded, augmented and levelled."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fewvox.audio.acoustics import Sounds, at_speed, with_formants
from fewvox.audio.augmentation import CropAugmentation
from fewvox.audio.conditioning import SPEECH_LEVEL
from fewvox.audio.loading import decode_audio
from fewvox.core.clips import Clip


class Crop(NamedTuple):
    """Clips to join end to end, the speed at which to play them, and a further factor on pitch
    and tempo that leaves the formants alone."""

    clips: list[Clip]
    speed: float = 1.0
    pitch: float = 1.0


def render_crops(
    crops: Sequence[Crop],
    length: int,
    rate: int,
    augmentation: CropAugmentation | None = None,
    sounds: Sounds = Sounds(),  # noqa: B008 - it is immutable
    random: np.random.Generator | None = None,
) -> np.ndarray:
    """A row of `length` samples for each crop, at the level of conditioned audio."""
    rows = np.empty((len(crops), length), np.float32)
    for row, (clips, speed, pitch) in zip(rows, crops, strict=True):
        samples = np.concatenate([decode_audio(clip, rate) for clip in clips])
        samples -= samples.mean()
        if speed * pitch != 1:
            samples = at_speed(samples, rate, speed * pitch)
        samples = np.resize(samples, length)
        if pitch != 1:
            samples = with_formants(samples, rate, 1 / pitch)
        if augmentation and random:
            samples = augmentation.vary(samples, rate, random, sounds)
        np.multiply(samples, SPEECH_LEVEL / max(samples.std(), 1e-9), out=row)
    return rows
