"""Telling whether speech once passed through a telephone, or any other 8 kHz channel."""

import numpy as np

from fewvox.audio.activity import Activity
from fewvox.audio.spectra import BIN_HZ, CLOSE_LOOK_FRAMES, power_spectra

_BELOW = slice(2600 // BIN_HZ, 3400 // BIN_HZ)
_ABOVE = slice(4700 // BIN_HZ, 7200 // BIN_HZ)  # clear of the images that resamplers leave
_BAND_BINS = 500 // BIN_HZ
# These are ratios of power.
_CLIFF, _SHEER_CLIFF = 10**3.0, 10**5.2
_EVEN = 3.0
_BLOCKS_WITH_A_FRICATIVE = 150


def is_narrowband(samples: np.ndarray, rate: int, activity: Activity, glance: np.ndarray) -> bool:
    """Whether the spectrum falls off a cliff at 4 kHz, to nothing or to rounding noise.

    One vowel of a dull voice may fall as far, but what is left above then comes and goes with the
    speech. Longer speech has fricatives, which fill the upper band if the channel lets them.
    """
    bands = glance[:, _ABOVE].shape[1] // _BAND_BINS
    if not bands:
        return True
    above = slice(_ABOVE.start, _ABOVE.start + bands * _BAND_BINS)
    spectrum = np.add.reduce(glance)
    if _mean(spectrum[_BELOW]) < _CLIFF / 4 * _mean(spectrum[above]):
        return False
    power = power_spectra(samples, rate, activity.sustained, CLOSE_LOOK_FRAMES)
    levels = power[:, above].reshape(len(power), bands, _BAND_BINS).mean(axis=2)
    drop = power[:, _BELOW].mean() / levels.mean(axis=0).max()
    if not _CLIFF < drop <= _SHEER_CLIFF:
        return bool(drop > _CLIFF)
    is_long = len(activity.blocks) >= _BLOCKS_WITH_A_FRICATIVE
    return is_long or bool(np.quantile(levels, 0.98) < _EVEN * np.median(levels))


def _mean(values: np.ndarray) -> float:
    return float(np.add.reduce(values)) / len(values)
