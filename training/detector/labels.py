"""Labels for clean speech: the energy detector's blocks, less the breaths and clicks among them."""

import numpy as np
from banks import BLOCK
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from fewvox import NoSpeechError
from fewvox.audio.speech import find_speech
from fewvox_plugins.detectors.network import RATE

LEAST_PEAK_DB = 24
CONSONANT_BLOCKS, PAUSE_BLOCKS = 20, 18


def label(samples: np.ndarray) -> np.ndarray | None:
    """Whether each block is speech. None if the recording is too noisy to tell by energy."""
    try:
        activity, _ = find_speech(samples, RATE)
    except NoSpeechError:
        return None
    if activity.peak < activity.floor * 10 ** (LEAST_PEAK_DB / 10):
        return None
    active = np.zeros(len(activity.energies), bool)
    active[activity.blocks] = True
    vowels = active & voiced(samples, len(active)) & (activity.energies > activity.peak / 200)
    vowels = ndimage.binary_opening(vowels, np.ones(4))
    speech = active & ndimage.binary_dilation(vowels, np.ones(2 * CONSONANT_BLOCKS + 1))
    speech = ndimage.binary_opening(speech, np.ones(3))
    speech |= ndimage.binary_closing(speech, np.ones(PAUSE_BLOCKS))
    # Much loud sound that has no pitch may be a whisper, or a creaky voice.
    is_explained = activity.energies[speech].sum() > 0.9 * activity.energies[active].sum()
    return speech if is_explained else None


def voiced(samples: np.ndarray, blocks: int, least: float = 0.55) -> np.ndarray:
    """Whether each block repeats at a voice's pitch, with at least that correlation."""
    windows = sliding_window_view(np.pad(samples, 240), 640)[::BLOCK][:blocks]
    power = np.abs(fft.rfft(windows - windows.mean(axis=1, keepdims=True), 1024)[:, :129]) ** 2
    power[:, :5] = 0
    correlation = fft.irfft(power)  # at 4 kHz
    lags = np.arange(7, 62)
    peaks = (correlation[:, lags] / (1 - lags / 160)).max(axis=1)
    return peaks > least * correlation[:, 0]
