"""Pseudo-impostors: a speaker's recording, speed-perturbed into another voice on the same channel.

A change of speed moves the pitch and the formants, but also the spectrum of the channel and the
noise. Histogram equalisation undoes the latter: in each band, the k-th loudest frame is given the
level of the original's k-th loudest.
"""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fewvox.core.clips import Clip
from fewvox.core.stft import overlap_add, stft, synthesis_frames

SPEEDS = (0.75, 1.33)
HOP_SECONDS = 0.016
BAND_BINS = 9
"""280 Hz: wide enough to leave the pitch alone, and narrow enough to follow a microphone."""
LEAST_POWER = 1e-12


def pseudo_impostors(clip: Clip) -> list[Clip]:
    """One clip for each of `SPEEDS`, from a clip that holds mono samples."""
    assert clip.samples is not None
    assert clip.sample_rate
    hop = round(HOP_SECONDS * clip.sample_rate)
    ranked = np.sort(_band_powers(stft(np.pad(clip.samples, hop), hop)), axis=0)
    return [replace(clip, samples=_perturb(clip.samples, speed, ranked, hop)) for speed in SPEEDS]


def _perturb(samples: np.ndarray, speed: float, ranked: np.ndarray, hop: int) -> np.ndarray:
    # The images that linear interpolation leaves fill the top band, which slowing would empty.
    played = np.interp(np.arange(0, len(samples), speed), np.arange(len(samples)), samples)
    spectra = stft(np.pad(played.astype(np.float32), hop), hop)
    powers = _band_powers(spectra)
    ranks = powers.argsort(0).argsort(0) * len(ranked) // len(powers)
    gains = np.sqrt(np.take_along_axis(ranked, ranks, 0) / powers)
    return overlap_add(synthesis_frames(spectra * gains))[hop:-hop].astype(np.float32)


def _band_powers(spectra: np.ndarray) -> np.ndarray:
    powers = np.pad(np.square(np.abs(spectra)), ((0, 0), (BAND_BINS // 2,) * 2), "symmetric")
    return sliding_window_view(powers, spectra.shape[1], axis=1).sum(1) + LEAST_POWER
