"""What the synthetic voices and sounds are both made from."""

import numpy as np

from fewvox_plugins.detectors.network import RATE

Random = np.random.Generator
TIME = np.arange(3 * RATE) / RATE


def between(low: float, high: float, rng: Random) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def wander(time: np.ndarray, hertz: float, rng: Random) -> np.ndarray:
    return np.interp(time * hertz, np.arange(200), rng.standard_normal(200))


def partials(pitch: np.ndarray, ratios: np.ndarray, gains: np.ndarray) -> np.ndarray:
    phase = np.cumsum(pitch) * 2 * np.pi / RATE
    sound = np.zeros(len(pitch), np.float32)
    for ratio, gain in zip(ratios, gains, strict=True):
        if ratio * pitch.min() < RATE / 2:
            sound += gain * np.sin((ratio * phase).astype(np.float32)) * (ratio * pitch < RATE / 2)
    return sound
