"""Synthetic voices from a source-filter model, for demonstrations and tests.

`speakers` and `takes` are counts or lists of numbers, and the same numbers and seed always give the
same audio. So `takes=range(2)` and `takes=range(2, 5)` are an enrolment and a test of the same
speakers, and `speakers=range(100, 120)` are strangers. Accuracy on these voices says nothing about
real speech.
"""

import zlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from fewvox.core.clips import Clip
from fewvox.core.stft import overlap_add, stft, synthesis_frames

SAMPLE_RATE = 16000
WORDS = ("sila", "noma", "resu")
"""The default texts. Any other text is pronounced too, a letter at a time."""

_HOP = 160
_HERTZ = np.fft.rfftfreq(2 * _HOP, 1 / SAMPLE_RATE)
_SOUND_SECONDS = 0.14
_PAUSE = SAMPLE_RATE // 10
_BANDWIDTHS = np.array([90.0, 120.0, 170.0, 260.0])
_VOWELS, _CONSONANTS = "aeiou", "lmnrs"
_LETTERS = _VOWELS + _CONSONANTS
# Four formants in hertz, the loudness, and the share of the source that is noise.
_SOUNDS = np.array(
    [
        [720, 1200, 2500, 3600, 1.0, 0.02],
        [480, 1900, 2550, 3650, 0.9, 0.02],
        [300, 2250, 2950, 3750, 0.7, 0.02],
        [500, 880, 2450, 3450, 0.9, 0.02],
        [330, 800, 2300, 3400, 0.7, 0.02],
        [380, 1250, 2800, 3600, 0.5, 0.02],
        [260, 1000, 2150, 3300, 0.4, 0.01],
        [270, 1550, 2500, 3500, 0.4, 0.01],
        [420, 1150, 1650, 3250, 0.5, 0.04],
        [2700, 4200, 5200, 6400, 0.3, 1.0],
    ]
)


class _Voice(NamedTuple):
    pitch_hertz: float
    sounds: np.ndarray
    """`_SOUNDS` as this vocal tract and accent make them."""
    timbre: np.ndarray
    """A gain at each of `_HERTZ`."""


def word_clips(
    speakers: int | Iterable[int] = 8,
    takes: int | Iterable[int] = 2,
    *,
    words: Sequence[str] = WORDS,
    variation: float = 1.0,
    seed: int = 0,
) -> list[Clip]:
    """Text-dependent clips: one for each speaker, word and take, with a `speaker` and a `text`.

    `variation` scales how much one take differs from the next; less makes an easier task.
    """
    take_numbers = _numbers(takes)
    return [
        _clip(speaker, take, word, _pronounce(word), seed, variation=variation)
        for speaker in _numbers(speakers)
        for word in words
        for take in take_numbers
    ]


def speech_clips(
    speakers: int | Iterable[int] = 8,
    takes: int | Iterable[int] = 1,
    *,
    seconds: float = 3.0,
    seed: int = 0,
) -> list[Clip]:
    """Text-independent clips: `seconds` of random syllables for each speaker and take."""
    count = max(2, round(seconds / _SOUND_SECONDS))

    def babble(speaker: int, take: int) -> Clip:
        sounds = _random(seed, speaker, take, count).integers(len(_VOWELS), size=count)
        sounds[::2] += len(_VOWELS)
        return _clip(speaker, take, None, sounds.tolist(), seed, seconds)

    take_numbers = _numbers(takes)
    return [babble(speaker, take) for speaker in _numbers(speakers) for take in take_numbers]


def _numbers(count_or_numbers: int | Iterable[int]) -> list[int]:
    return list(range(count_or_numbers) if isinstance(count_or_numbers, int) else count_or_numbers)


def _random(seed: int, *numbers: int) -> np.random.Generator:
    return np.random.default_rng([seed % 2**64, *numbers])


def _pronounce(word: str) -> list[int]:
    return [_LETTERS.find(c) if c in _LETTERS else ord(c) % len(_LETTERS) for c in word]


def _clip(
    speaker: int,
    take: int,
    text: str | None,
    sounds: list[int],
    seed: int,
    seconds: float | None = None,
    variation: float = 1.0,
) -> Clip:
    rng = _random(seed, speaker, take, zlib.crc32(bytes(sounds)), 1)
    seconds = seconds or len(sounds) * _SOUND_SECONDS * rng.uniform(0.85, 1.15)
    hops = round(seconds * SAMPLE_RATE / _HOP)
    speech = _speak(_voice(speaker, seed), sounds, hops, variation, rng)
    samples = np.pad(0.5 * speech / np.abs(speech).max(), _PAUSE)
    samples += 5e-4 * rng.standard_normal(len(samples))
    name = f"synthetic-{speaker:02d}"
    return Clip(
        id=f"{name}/{text or 'speech'}-{take}",
        speaker=name,
        text=text,
        samples=samples.astype(np.float32),
        sample_rate=SAMPLE_RATE,
    )


def _voice(speaker: int, seed: int) -> _Voice:
    rng = _random(seed, speaker)
    size = rng.uniform()
    sounds = _SOUNDS.copy()
    sounds[:, :4] *= (0.9 + 0.25 * size) * np.exp(0.04 * rng.standard_normal((len(sounds), 4)))
    pitch_hertz = 95 * 2 ** (size + 0.15 * rng.standard_normal())
    return _Voice(pitch_hertz, sounds, _colour(0.25, rng))


def _colour(depth: float, rng: np.random.Generator) -> np.ndarray:
    """A smooth random frequency response."""
    ripples = np.arange(1, 9)
    shapes = np.cos(np.pi * np.outer(np.sqrt(_HERTZ / _HERTZ[-1]), ripples)) / np.sqrt(ripples)
    return np.exp(depth * shapes @ rng.standard_normal(len(ripples)))


def _speak(
    voice: _Voice, sounds: list[int], hops: int, variation: float, rng: np.random.Generator
) -> np.ndarray:
    """Filters pulses and breath through moving formants, by overlapping short spectra."""
    count = len(sounds)
    targets = voice.sounds[sounds] * np.exp(0.035 * variation * rng.standard_normal((count, 6)))
    intonation = 0.06 * variation * (rng.normal() + rng.standard_normal(count))
    pitches = voice.pitch_hertz * np.exp(intonation)
    # Each sound is held for the middle half of its time, and glides into the next.
    edges = np.cumsum(np.r_[0, rng.uniform(0.7, 1.3, count)])
    held = (edges[:-1, None] + np.diff(edges)[:, None] * [0.25, 0.75]).ravel() / edges[-1]
    now = np.linspace(0, 1, hops)
    *formants, loudness, breath, pitch = (
        np.interp(now, held, track.repeat(2))[:, None] for track in (*targets.T, pitches)
    )

    phase = np.cumsum(np.pad(pitch.ravel(), (0, 1), "edge").repeat(_HOP)) / SAMPLE_RATE
    pulses = np.diff(np.floor(phase), prepend=0) * np.sqrt(SAMPLE_RATE / voice.pitch_hertz)
    source = (1 - breath) * stft(pulses, _HOP) / (1 + _HERTZ / 700)
    source += 0.5 * breath * stft(rng.standard_normal(len(phase)), _HOP)
    tract = sum(
        1 / np.hypot(1, 2 * (_HERTZ - formant) / bandwidth) ** 1.5
        for formant, bandwidth in zip(formants, _BANDWIDTHS, strict=True)
    )
    room = _colour(0.12 * variation, rng)
    pieces = synthesis_frames(source * tract * voice.timbre * room)
    pieces *= loudness / pieces.std(axis=1, keepdims=True)
    return overlap_add(pieces)
