"""What happens to speech on its way to a file: rooms, microphones, noise and telephone lines."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np
import soxr

from fewvox.audio.loading import check_clips, decode_audio
from fewvox.core.bands import TELEPHONE_RATE
from fewvox.core.clips import Clip
from fewvox.core.errors import InputError
from fewvox.core.parallel import on_threads
from fewvox.core.stft import overlap_add, stft, synthesis_frames

TONE_KNOTS = 7
EQUALISER_BINS = 8
"""So many neighbouring bins, a few hertz, share a gain."""
NOISE_TONE_DB = 3.0
NOISE_SLOPES = (-0.15, 1.0)
"""The noise's amplitude falls as frequency to this power: from slightly blue to brown."""
LOWEST_NOISE_HZ = 50.0
REVERBERATION_SECONDS, FIRST_ECHO_SECONDS = (0.1, 0.7), (0.001, 0.01)
LONGEST_ROOM_SECONDS = 1.0
LINE_LOW_HZ, LINE_HIGH_HZ, LINE_ORDERS = (100, 400), (3200, 4000), (2, 6)
ENVELOPE_HOP_SECONDS, ENVELOPE_FLOOR, HARMONIC_BINS = 0.016, 1e-3, 5
ENVELOPE_SECONDS = 0.0018
"""The cepstra that make the envelope end here, short of the period of a high voice."""
CHECKING_RATE = 16_000


@dataclass(frozen=True)
class Sounds:
    """Recorded impulse responses and noises, which are decoded as they are drawn."""

    rooms: tuple[Clip, ...] = ()
    noises: tuple[Clip, ...] = ()
    """Each has its `end`."""
    checksums: tuple[int, ...] = ()
    """Of the samples of each room, and then of each noise."""

    @classmethod
    def of(cls, rooms: Sequence[Clip] = (), noises: Sequence[Clip] = ()) -> Self:
        """Decodes each once, so that a bad file stops a long job before it starts."""
        clips = [*rooms, *noises]
        if problems := check_clips(clips):
            raise InputError(*problems)
        found = list(on_threads(_measured, clips))
        measured, checksums = tuple(clip for clip, _ in found), tuple(crc for _, crc in found)
        return cls(measured[: len(rooms)], measured[len(rooms) :], checksums)

    def some(self, most: int, random: np.random.Generator) -> Self:
        """At most so many of each kind."""
        rooms, noises = (
            tuple(kind[index] for index in random.choice(len(kind), min(most, len(kind)), False))
            for kind in (self.rooms, self.noises)
        )
        return type(self)(rooms, noises)

    def room(self, rate: int, random: np.random.Generator) -> np.ndarray:
        """One of the impulse responses, from its direct sound on, with unit energy."""
        return _response(self.rooms[random.integers(len(self.rooms))], rate)

    def noise(self, length: int, rate: int, random: np.random.Generator) -> np.ndarray:
        """That many samples of one of the noises, which is repeated if it is shorter."""
        clip = self.noises[random.integers(len(self.noises))]
        if (spare := clip.guess_seconds() - length / rate) > 0:
            start = clip.start + random.uniform(0, spare)
            clip = replace(clip, start=start, end=start + length / rate)
        return np.resize(decode_audio(clip, rate), length)


def at_speed(samples: np.ndarray, rate: int, speed: float) -> np.ndarray:
    """The samples played that many times as fast, which raises pitch and formants alike."""
    return soxr.resample(samples, rate * speed, rate)


def with_formants(samples: np.ndarray, rate: int, factor: float) -> np.ndarray:
    """The samples with their spectral envelope stretched by that factor, at the same pitch."""
    from scipy import fft, ndimage

    hop = round(ENVELOPE_HOP_SECONDS * rate)
    spectra = stft(np.pad(samples, (hop, hop + -len(samples) % hop)), hop)
    # The envelope follows the harmonics, since the valleys between them hold only leakage.
    levels = ndimage.maximum_filter1d(np.abs(spectra), HARMONIC_BINS)
    cepstra = fft.irfft(np.log(levels + ENVELOPE_FLOOR * levels.mean() + 1e-20))
    quefrencies = np.arange(round(ENVELOPE_SECONDS * rate), dtype=np.float32)[:, None]
    angles = np.linspace(0, np.pi, hop + 1, dtype=np.float32)
    change = np.cos(quefrencies * np.minimum(angles / factor, np.pi)) - np.cos(quefrencies * angles)
    gains = np.exp(np.einsum("fq,qb->fb", 2 * cepstra[:, : len(change)], change))
    return overlap_add(synthesis_frames(spectra * gains))[hop : hop + len(samples)]


def synthetic_room(
    rate: int, random: np.random.Generator, direct_db: tuple[float, float]
) -> np.ndarray:
    """An impulse response: the direct sound, then noise that falls by 60 dB. The ratio of their
    energies is within `direct_db`."""
    length = round(random.uniform(*REVERBERATION_SECONDS) * rate)
    response = random.standard_normal(length, np.float32)
    response *= np.logspace(0, -3, length, dtype=np.float32)
    response[: round(random.uniform(*FIRST_ECHO_SECONDS) * rate)] = 0
    response *= 10 ** (-random.uniform(min(direct_db), max(direct_db)) / 20) / np.linalg.norm(
        response
    )
    response[0] = 1
    return response


def reverberate(samples: np.ndarray, room: np.ndarray) -> np.ndarray:
    """The samples convolved with an impulse response, at their own length."""
    from scipy import signal

    return signal.fftconvolve(samples, room)[: len(samples)]


def equaliser(
    hz: np.ndarray, knots: int, deviation_db: float, random: np.random.Generator
) -> np.ndarray:
    """Random gains at those frequencies, between knots that are evenly spaced in mels."""
    gains = 10 ** (random.normal(0, deviation_db, knots) / 20)
    mels = np.log1p(hz[::EQUALISER_BINS] / 700)
    curve = np.interp(mels, np.linspace(0, mels[-1], knots), gains).astype(np.float32)
    return curve.repeat(EQUALISER_BINS)[: len(hz)]


def noise_spectrum(hz: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The spectrum of noise of a random colour."""
    noise = random.standard_normal(2 * len(hz), np.float32).view(np.complex64)
    noise *= np.maximum(hz, LOWEST_NOISE_HZ) ** -random.uniform(*NOISE_SLOPES)
    return noise * equaliser(hz, TONE_KNOTS, NOISE_TONE_DB, random)


def coloured_noise(length: int, rate: int, random: np.random.Generator) -> np.ndarray:
    """That many samples of noise of a random colour."""
    from scipy import fft

    size = fft.next_fast_len(length, real=True)
    hz = fft.rfftfreq(size, 1 / rate).astype(np.float32)
    return fft.irfft(noise_spectrum(hz, random), size)[:length]


def add_noise(samples: np.ndarray, noise: np.ndarray, snr_db: float) -> np.ndarray:
    """The sum, with the noise that far below the samples' mean power."""
    gain = np.float32(10 ** (-snr_db / 20) * samples.std() / max(noise.std(), 1e-9))
    return samples + gain * noise


def through_line(samples: np.ndarray, rate: int, random: np.random.Generator) -> np.ndarray:
    """The samples through the band-pass filter of a random telephone line."""
    from scipy import signal

    edges = random.uniform(*LINE_LOW_HZ), random.uniform(*LINE_HIGH_HZ)
    sections = signal.butter(random.integers(*LINE_ORDERS), edges, "band", fs=rate, output="sos")
    return signal.sosfilt(sections, samples).astype(np.float32)


def narrowband(samples: np.ndarray, rate: int) -> np.ndarray:
    """The samples at their own rate and length, without what 8 kHz cannot hold."""
    narrow = soxr.resample(samples, rate, TELEPHONE_RATE)
    return np.resize(soxr.resample(narrow, TELEPHONE_RATE, rate), len(samples))


def _measured(clip: Clip) -> tuple[Clip, int]:
    if not (samples := decode_audio(clip, CHECKING_RATE)).any():
        raise InputError(clip.problem("is silent, so it cannot serve as a room or a noise"))
    return replace(clip, end=clip.start + len(samples) / CHECKING_RATE), zlib.crc32(samples.data)


@lru_cache(maxsize=256)
def _response(clip: Clip, rate: int) -> np.ndarray:
    samples = decode_audio(clip, rate)
    samples = samples[np.abs(samples).argmax() :][: round(LONGEST_ROOM_SECONDS * rate)]
    return samples / np.linalg.norm(samples)
