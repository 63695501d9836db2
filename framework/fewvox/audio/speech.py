"""The energy detector: active blocks, unless their spectra show noise, tones or clicks.

The spectrum of speech changes shape as it goes, or at least has a pitch; it is more than a few
lines; and it never stands still. Most clips show this in a glance at a few frames. The rest get
a close look, and the benefit of the doubt: refusing speech costs more than scoring a noise.
"""

from functools import cache

import numpy as np

from fewvox.audio.activity import Activity, find_activity
from fewvox.audio.spectra import BIN_HZ, CLOSE_LOOK_FRAMES, GLANCE_FRAMES, power_spectra
from fewvox.core.errors import NoSpeechError

_BAND_EDGES = np.array([100, 400, 700, 1050, 1450, 1900, 2450, 3050, 3700]) // BIN_HZ
_PITCH_BINS = slice(75 // BIN_HZ, 1075 // BIN_HZ)
_PITCH_PERIODS = np.arange(2e-3, 15e-3, 1 / 8000)
_LINE_BINS = 12  # what two or three pure tones occupy

_STEADY_RANGE = 10**0.2
# Noise changes by about 1.4 dB and has a pitch strength of about 4.3, through chance alone.
_NOISE_CHANGE_DB, _CLEAR_CHANGE_DB = 2.0, 3.0
_NOISE_PITCH_STRENGTH = 5.3
_TONE_RICHNESS, _CLEAR_RICHNESS, _FLAT_RICHNESS = 10**-2.95, 10**-2.2, 10**-0.4
_FIXED_LIKENESS = 0.98
_KNOCK_PERSISTENCE = 0.2


def find_speech(
    samples: np.ndarray, rate: int, spans: np.ndarray | None = None
) -> tuple[Activity, np.ndarray]:
    """The blocks of speech, and the spectra of a few of them. `spans` are another detector's
    answer, which replaces this one's. Raises `NoSpeechError` if there is none."""
    activity = find_activity(samples, rate, spans)
    glance = power_spectra(samples, rate, activity.sustained, GLANCE_FRAMES)
    if spans is None:
        _check_speech(samples, rate, activity, glance)
    return activity, glance


def _check_speech(samples: np.ndarray, rate: int, activity: Activity, glance: np.ndarray) -> None:
    if activity.peak < _STEADY_RANGE * activity.floor:
        raise NoSpeechError.only("a steady sound")
    if _change_db(glance) > _CLEAR_CHANGE_DB and _richness(glance, 0.5) > _CLEAR_RICHNESS:
        return
    if _persistence(activity.energies) < _KNOCK_PERSISTENCE:
        raise NoSpeechError.only("clicks")
    power = power_spectra(samples, rate, activity.sustained, CLOSE_LOOK_FRAMES)
    richness = _richness(power, 0.75)
    if richness < _TONE_RICHNESS or _likeness(power) > _FIXED_LIKENESS:
        raise NoSpeechError.only("a tone")
    if _change_db(power) < _NOISE_CHANGE_DB and (
        richness > _FLAT_RICHNESS or _pitch_strength(power) < _NOISE_PITCH_STRENGTH
    ):
        raise NoSpeechError.only("noise")


def _change_db(power: np.ndarray) -> float:
    """How much the bands' levels vary between frames, apart from the overall loudness."""
    bands = power @ _band_means(power.shape[1])
    levels = np.log10(bands + 1e-4 * np.maximum.reduce(bands, axis=1, keepdims=True))
    changes = (_centring(len(levels)) @ levels @ _centring(levels.shape[1])).ravel()
    return 10 * float(changes @ changes / len(changes)) ** 0.5


def _richness(power: np.ndarray, quantile: float) -> float:
    """The power of the strongest bin beyond a few lines, relative to the strongest of all."""
    ranked = np.sort(power[:, 2:])
    ratios = sorted((ranked[:, -1 - _LINE_BINS] / ranked[:, -1]).tolist())
    return float(ratios[int(quantile * len(ratios))])


def _persistence(energies: np.ndarray) -> float:
    """The share of the energy that is still there two blocks later."""
    return float(np.minimum(energies[2:], energies[:-2]).sum() / energies.sum())


def _likeness(power: np.ndarray) -> float:
    """The mean cosine between two frames' spectra."""
    power = power[:, _PITCH_BINS.start :].astype(np.float64)
    total = (power / np.sqrt(np.vecdot(power, power))[:, None]).sum(axis=0)
    return float(total @ total - len(power)) / (len(power) * (len(power) - 1))


def _pitch_strength(power: np.ndarray) -> float:
    """The height of the cepstral peak in the most voiced quarter of the frames."""
    low = power[:, _PITCH_BINS]
    cepstra = np.log(low + 1e-4 * low.max(axis=1, keepdims=True)) @ _combs()
    return float(np.sort(cepstra.max(axis=1))[-1 - len(power) // 4 :].mean())


@cache
def _band_means(bins: int) -> np.ndarray:
    edges, index = _BAND_EDGES[bins >= _BAND_EDGES], np.arange(bins)[:, None]
    return (((index >= edges[:-1]) & (index < edges[1:])) / np.diff(edges)).astype(np.float32)


@cache
def _centring(size: int) -> np.ndarray:
    return np.eye(size, dtype=np.float32) - 1 / size


@cache
def _combs() -> np.ndarray:
    """Bins × periods: unit cosines, made blind to the smooth shape of the spectrum."""
    hertz = BIN_HZ * np.arange(_PITCH_BINS.start, _PITCH_BINS.stop)
    combs = np.cos(2 * np.pi * np.outer(hertz, _PITCH_PERIODS))
    smooth = np.linalg.qr(np.vander(np.linspace(-1, 1, len(hertz)), 5)).Q
    combs -= smooth @ (smooth.T @ combs)
    return (combs / np.linalg.norm(combs, axis=0)).astype(np.float32)
