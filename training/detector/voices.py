"""Synthetic voices, and real speech altered into kinds that the corpora lack."""

from collections.abc import Iterator

import numpy as np
from banks import BLOCK, Labelled
from labels import voiced
from scipy import ndimage, signal
from signals import TIME, Random, between, partials, wander

from fewvox.synthetic import WORDS, speech_clips, word_clips
from fewvox_plugins.detectors.network import RATE

BABBLES, DRAWLS, CHANTS = 100, 250, 500
PAUSE_BLOCKS = 10  # that `fewvox.synthetic` puts at each end


def voice(speaker: int) -> list[Labelled]:
    rng = np.random.default_rng(speaker)
    texts = [str(rng.choice(WORDS)), "".join(rng.choice(list("aeioulmnrs"), rng.integers(2, 7)))]
    clips = word_clips([speaker], 1, words=texts, variation=rng.uniform(0.1, 1.5))
    clips += speech_clips([speaker], seconds=rng.uniform(0.5, 3))
    recordings = [np.asarray(clip.samples) for clip in clips]
    return [
        (samples, np.pad(np.ones(len(samples) // BLOCK - 2 * PAUSE_BLOCKS, bool), PAUSE_BLOCKS))
        for samples in recordings
    ]


def babbles(speech: np.ndarray, rng: Random) -> Iterator[np.ndarray]:
    """A crowd is nobody's voice."""
    for _ in range(BABBLES):
        starts = rng.integers(len(speech) - 6 * RATE, size=rng.integers(16, 50))
        yield np.array([speech[start : start + 6 * RATE] for start in starts], np.float32).sum(0)


def drawls(speech: np.ndarray, labels: np.ndarray, rng: Random) -> Iterator[Labelled]:
    """Speech with some vowels held at their own pitch, as in talk but seldom in reading."""
    window = signal.windows.hann(2 * BLOCK, sym=False)
    for first in rng.integers(10, len(labels) - 700, size=DRAWLS):
        samples = speech[(first - 10) * BLOCK :][: 700 * BLOCK].astype(np.float32)
        spoken = labels[first - 10 :][:700]
        is_loud = spoken & (samples.reshape(-1, BLOCK).std(axis=1) > 0.5)
        holds = np.interp(range(700), np.linspace(0, 700, 50), rng.exponential(1.2, 50) ** 1.5)
        times = np.cumsum(1 + is_loud * holds)
        places = BLOCK * np.interp(np.arange(times[10], times[-10]), times, range(700))
        drawl, place = np.zeros((len(places) + 1) * BLOCK), int(places[0])
        for index, wanted in enumerate(places.astype(int)):
            # Each piece is taken from where it best continues the last.
            nearby = samples[wanted - BLOCK : wanted + 3 * BLOCK]
            likeness = np.correlate(nearby, samples[place + BLOCK :][: 2 * BLOCK] * window)
            place = wanted - BLOCK + int(likeness.argmax())
            drawl[index * BLOCK :][: 2 * BLOCK] += samples[place:][: 2 * BLOCK] * window
        yield drawl, spoken[places.astype(int) // BLOCK]


def chants(speech: np.ndarray, labels: np.ndarray, rng: Random) -> Iterator[Labelled]:
    """Speech given a new pitch, often high and level, as in a wail, a shout or a call."""
    transform = signal.ShortTimeFFT(signal.windows.hann(480, sym=False), BLOCK, RATE)

    def envelope(spectra: np.ndarray, bins: float) -> np.ndarray:
        return ndimage.gaussian_filter1d(np.abs(spectra) ** 2, bins, axis=0) ** 0.5 + 1e-6

    for first in rng.integers(len(labels) - 300, size=CHANTS):
        samples = speech[first * BLOCK :][: len(TIME)].astype(np.float32)
        spoken, base = labels[first:][:300], rng.uniform(130, 520)
        tune = between(0.015, 0.15, rng) * wander(TIME, between(1, 7, rng), rng)
        pitch = base * np.exp(tune + between(0.003, 0.02, rng) * wander(TIME, 50, rng))
        harmonics = np.arange(1.0, RATE / 2 // base)
        source = partials(pitch, harmonics, np.ones_like(harmonics))
        breath = np.diff(rng.standard_normal(len(TIME) + 1)) * between(0.03, 0.5, rng)
        buzz, original = transform.stft(source + breath * source.std()), transform.stft(samples)
        sung = transform.istft(buzz / envelope(buzz, 20) * envelope(original, 3), k1=len(TIME))
        share = ndimage.uniform_filter1d(
            (spoken & voiced(samples, 300, 0.4)).repeat(BLOCK) * 1.0, 240
        )
        if share.mean() > 0.1:
            yield share * sung + (1 - share) * samples, spoken
