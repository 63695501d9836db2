"""What the spectra of a few frames tell of a clip."""

import numpy as np

from fewvox.audio.activity import Activity
from fewvox.errors import InputError


def analyse(samples: np.ndarray, rate: int, activity: Activity) -> bool:
    """Whether the clip is narrowband. Raises `InputError` if it is a steady sound."""
    if activity.peak < 2 * activity.floor:
        raise InputError("holds no speech, only a steady sound")
    block, size = round(rate / 100), round(rate * 0.032)
    chosen = activity.blocks[np.arange(12) * len(activity.blocks) // 12] * block
    frames = samples[np.minimum(chosen, len(samples) - size)[:, None] + np.arange(size)]
    power = np.square(np.abs(np.fft.rfft(frames * np.hanning(size)))).sum(axis=0)
    return bool(power[144:224].sum() < 1e-3 * power[80:110].sum())
