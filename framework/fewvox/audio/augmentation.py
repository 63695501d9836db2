"""More background speech from the same recordings: other voices, rooms, microphones, noise."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated

import msgspec
import numpy as np
import soxr

from fewvox.core.bands import Band
from fewvox.core.clips import Clip
from fewvox.core.sequences import equal_pieces

TONE_KNOTS, RIPPLE_KNOTS = 7, 50
NOISE_TONE_DB = 3.0
NOISE_SLOPES = (-0.15, 1.0)
"""The noise's amplitude falls as frequency to this power: from slightly blue to brown."""
LOWEST_NOISE_HZ = 50.0
REVERBERATION_SECONDS, FIRST_ECHO_SECONDS, DIRECT_DB = (0.1, 0.7), (0.001, 0.01), (0.0, 20.0)
LINE_LOW_HZ, LINE_HIGH_HZ, LINE_ORDERS = (100, 400), (3200, 4000), (2, 6)

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
"""A number from 0 to 1."""
Decibels = Annotated[float, msgspec.Meta(ge=0, le=60)]
"""A level from 0 to 60 dB."""


class Augmentation(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A recipe's `[augmentation]` table: how the background's speech is varied for training."""

    speeds: Annotated[
        tuple[Annotated[float, msgspec.Meta(ge=0.5, le=2)], ...],
        msgspec.Meta(min_length=1, max_length=32),
    ] = (1.0,)
    """Speed perturbation factors. A speaker at each speed counts as a separate speaker."""
    copies: Annotated[int, msgspec.Meta(ge=0, le=16)] = 1
    """Degraded copies at each speed, besides the clean one."""
    piece_seconds: Annotated[float, msgspec.Meta(ge=0.5, le=600)] = 2.0
    """Longer clips are cut up, and each piece is degraded in its own way."""
    tone_db: Decibels = 6.0
    """The greatest deviation of broad equalisation, as between microphones."""
    ripple_db: Decibels = 2.5
    """The greatest deviation of fine equalisation, as between places in a room."""
    reverberant_share: Share = 0.25
    """The share of degraded pieces that get a synthetic room."""
    noisy_share: Share = 0.6
    """The share that get coloured noise, at a signal-to-noise ratio within `snr_db`."""
    snr_db: tuple[Decibels, Decibels] = (15.0, 35.0)
    line_share: Share = 0.4
    """In the telephone band only: the share that also passes through a line's band-pass filter."""

    def variants(
        self, clips: Sequence[Clip], seed: int, band: Band = Band.WIDE
    ) -> Iterator[list[Clip]]:
        """Internal: pieces of the clips, which must hold samples, for each speed and copy."""
        random = np.random.default_rng(np.frombuffer(repr(seed).encode(), np.uint8))
        for speed in self.speeds:
            played = []
            for clip in clips:
                assert clip.samples is not None
                assert clip.sample_rate
                samples = at_speed(clip.samples, clip.sample_rate, speed)
                speaker = f"{clip.speaker or clip.id} at {speed:g}"
                played.append((replace(clip, speaker=speaker), samples, clip.sample_rate))
            for copy in range(1 + self.copies):
                yield [
                    replace(
                        clip, samples=self.degrade(piece, rate, random, band) if copy else piece
                    )
                    for clip, samples, rate in played
                    for piece in _cut(samples, round(self.piece_seconds * rate), random)
                ]

    def degrade(
        self, samples: np.ndarray, rate: int, random: np.random.Generator, band: Band = Band.WIDE
    ) -> np.ndarray:
        """Internal: the samples through a random equaliser, perhaps in a room or in noise."""
        from scipy import fft

        if band == Band.TELEPHONE and random.random() < self.line_share:
            samples = _through_line(samples, rate, random)
        room = _room(rate, random) if random.random() < self.reverberant_share else np.ones(1)
        size = fft.next_fast_len(len(samples) + len(room), real=True)
        hz = fft.rfftfreq(size, 1 / rate).astype(np.float32)
        mels = np.log1p(hz / 700)

        def curve(knots: int, deviation_db: float) -> np.ndarray:
            gains = 10 ** (random.normal(0, deviation_db, knots) / 20)
            return np.interp(mels, np.linspace(0, mels[-1], knots), gains).astype(np.float32)

        spectrum = fft.rfft(samples, size)
        if len(room) > 1:
            spectrum *= fft.rfft(room, size)
        spectrum *= curve(TONE_KNOTS, random.uniform(0, self.tone_db))
        spectrum *= curve(RIPPLE_KNOTS, random.uniform(0, self.ripple_db))
        if random.random() < self.noisy_share:
            noise = random.standard_normal(2 * len(hz), np.float32).view(np.complex64)
            noise *= np.maximum(hz, LOWEST_NOISE_HZ) ** -random.uniform(*NOISE_SLOPES)
            noise *= curve(TONE_KNOTS, NOISE_TONE_DB)
            ratio = 10 ** (-random.uniform(min(self.snr_db), max(self.snr_db)) / 20)
            ratio *= (size / len(samples)) ** 0.5
            spectrum += noise * (ratio * np.linalg.norm(spectrum) / np.linalg.norm(noise))
        return fft.irfft(spectrum, size)[: len(samples)]


def at_speed(samples: np.ndarray, rate: int, speed: float) -> np.ndarray:
    """The samples played that many times as fast, which raises pitch and formants alike."""
    return soxr.resample(samples, rate * speed, rate)


def _through_line(samples: np.ndarray, rate: int, random: np.random.Generator) -> np.ndarray:
    from scipy import signal

    edges = random.uniform(*LINE_LOW_HZ), random.uniform(*LINE_HIGH_HZ)
    sections = signal.butter(random.integers(*LINE_ORDERS), edges, "band", fs=rate, output="sos")
    return signal.sosfilt(sections, samples).astype(np.float32)


def _room(rate: int, random: np.random.Generator) -> np.ndarray:
    """An impulse response: the direct sound, then noise that falls by 60 dB."""
    length = round(random.uniform(*REVERBERATION_SECONDS) * rate)
    response = random.standard_normal(length, np.float32)
    response *= np.logspace(0, -3, length, dtype=np.float32)
    response[: round(random.uniform(*FIRST_ECHO_SECONDS) * rate)] = 0
    response *= 10 ** (-random.uniform(*DIRECT_DB) / 20) / np.linalg.norm(response)
    response[0] = 1
    return response


def _cut(samples: np.ndarray, longest: int, random: np.random.Generator) -> list[np.ndarray]:
    """Equal pieces, from a random start, so that no two copies are cut alike."""
    if len(samples) <= longest:
        return [samples]
    return equal_pieces(np.roll(samples, random.integers(len(samples))), longest)
