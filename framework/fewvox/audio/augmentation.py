"""More training speech from the same recordings: other voices, rooms, microphones, noise."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated

import msgspec
import numpy as np

from fewvox.audio import acoustics
from fewvox.audio.acoustics import TONE_KNOTS, Sounds, at_speed
from fewvox.core.bands import Band
from fewvox.core.clips import Clip
from fewvox.core.sequences import equal_pieces

RIPPLE_KNOTS = 50
RECORDED_ROOMS, RECORDED_NOISES = 0.5, 0.7
"""Where there are recorded ones, their share. The synthetic ones keep the variety endless."""

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
"""A number from 0 to 1."""
Decibels = Annotated[float, msgspec.Meta(ge=0, le=60)]
"""A level from 0 to 60 dB."""
Ratio = Annotated[float, msgspec.Meta(ge=-30, le=60)]
"""A ratio from −30 to 60 dB."""
Speeds = Annotated[
    tuple[Annotated[float, msgspec.Meta(ge=0.5, le=2)], ...],
    msgspec.Meta(min_length=1, max_length=32),
]
"""Up to 32 factors, from 0.5 to 2."""
Copies = Annotated[int, msgspec.Meta(ge=0, le=16)]
"""A count up to 16."""


class Perturbation(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How speech is varied: the settings that backgrounds and networks share."""

    speeds: Speeds = (1.0,)
    """Speed perturbation factors. A speaker at each speed counts as a separate speaker."""
    copies: Copies = 1
    """Degraded copies at each speed, besides the clean one."""
    tone_db: Decibels = 6.0
    """The greatest deviation of broad equalisation, as between microphones."""
    ripple_db: Decibels = 2.5
    """The greatest deviation of fine equalisation, as between places in a room."""
    reverberant_share: Share = 0.25
    """The share of degraded pieces that get a room."""
    direct_db: tuple[Ratio, Ratio] = (0.0, 20.0)
    """The range of a synthetic room's direct-to-reverberant ratio."""
    noisy_share: Share = 0.6
    """The share that get noise, at a signal-to-noise ratio within `snr_db`."""
    snr_db: tuple[Decibels, Decibels] = (15.0, 35.0)
    line_share: Share = 0.4
    """In the telephone band only: the share that also passes through a line's band-pass filter."""

    def degrade(
        self,
        samples: np.ndarray,
        rate: int,
        random: np.random.Generator,
        band: Band = Band.WIDE,
        sounds: Sounds = Sounds(),  # noqa: B008 - it is immutable
    ) -> np.ndarray:
        """Internal: the samples through a random equaliser, perhaps in a room or in noise."""
        from scipy import fft

        if band == Band.TELEPHONE and random.random() < self.line_share:
            samples = acoustics.through_line(samples, rate, random)
        room = self._room(rate, random, sounds)
        size = fft.next_fast_len(len(samples) + len(room), real=True)
        hz = fft.rfftfreq(size, 1 / rate).astype(np.float32)
        spectrum = fft.rfft(samples, size)
        if len(room) > 1:
            spectrum *= fft.rfft(room, size)
        for knots, most_db in (TONE_KNOTS, self.tone_db), (RIPPLE_KNOTS, self.ripple_db):
            spectrum *= acoustics.equaliser(hz, knots, random.uniform(0, most_db), random)
        degraded = fft.irfft(spectrum, size)[: len(samples)]
        if random.random() >= self.noisy_share:
            return degraded
        if sounds.noises and random.random() < RECORDED_NOISES:
            noise = sounds.noise(len(samples), rate, random)
        else:
            noise = fft.irfft(acoustics.noise_spectrum(hz, random), size)[: len(samples)]
        snr_db = random.uniform(min(self.snr_db), max(self.snr_db))
        return acoustics.add_noise(degraded, noise, snr_db)

    def _room(self, rate: int, random: np.random.Generator, sounds: Sounds) -> np.ndarray:
        if random.random() >= self.reverberant_share:
            return np.ones(1)
        if sounds.rooms and random.random() < RECORDED_ROOMS:
            return sounds.room(rate, random)
        return acoustics.synthetic_room(rate, random, self.direct_db)


class CropAugmentation(Perturbation, frozen=True):
    """A recipe's `[training.augmentation]` table: how the crops that train a network are varied."""

    speeds: Speeds = (0.9, 1.0, 1.1)
    copies: Copies = 4
    reverberant_share: Share = 0.6
    direct_db: tuple[Ratio, Ratio] = (-8.0, 16.0)
    snr_db: tuple[Decibels, Decibels] = (5.0, 30.0)
    telephone_share: Share = 0.15
    """The share of degraded crops that are cut to the telephone band."""
    pitch_share: Share = 0.0
    """The share of crops whose pitch moves while the speaker stays the same, as moods move it."""
    semitones: Annotated[float, msgspec.Meta(ge=0, le=12)] = 3.0
    """The most that it moves, up or down."""

    def pitch(self, random: np.random.Generator) -> float:
        """Internal: the factor on one crop's pitch."""
        is_moved = random.random() < self.pitch_share
        return 2 ** (random.uniform(-1, 1) * self.semitones / 12) if is_moved else 1.0

    def vary(
        self, samples: np.ndarray, rate: int, random: np.random.Generator, sounds: Sounds
    ) -> np.ndarray:
        """Internal: a crop as it is, or as one of its degraded copies."""
        if not random.integers(1 + self.copies):
            return samples
        band = Band(random.random() < self.telephone_share)
        samples = self.degrade(samples, rate, random, band, sounds)
        return acoustics.narrowband(samples, rate) if band == Band.TELEPHONE else samples


class Augmentation(Perturbation, frozen=True):
    """A recipe's `[augmentation]` table: how the background's speech is varied for training."""

    piece_seconds: Annotated[float, msgspec.Meta(ge=0.5, le=600)] = 2.0
    """Longer clips are cut up, and each piece is degraded in its own way."""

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


def _cut(samples: np.ndarray, longest: int, random: np.random.Generator) -> list[np.ndarray]:
    """Equal pieces, from a random start, so that no two copies are cut alike."""
    if len(samples) <= longest:
        return [samples]
    return equal_pieces(np.roll(samples, random.integers(len(samples))), longest)
