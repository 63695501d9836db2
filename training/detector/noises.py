"""Synthetic sounds that are not speech: chimes, sirens, machines, noises and knocks."""

from collections.abc import Callable

import numpy as np
from scipy import signal
from signals import TIME, Random, between, partials, wander

from fewvox_plugins.detectors.network import RATE


def _timbre(rng: Random) -> tuple[np.ndarray, np.ndarray]:
    """The ratios and gains of a pure tone, a chord, a bell or a buzz."""
    ratios = [
        np.ones(1),
        np.r_[1, rng.uniform(1.05, 2, rng.integers(1, 3))],
        np.r_[1, np.sort(rng.uniform(1.2, 9, rng.integers(2, 9)))],
        np.arange(1.0, rng.integers(3, 40), rng.integers(1, 3)),
    ][rng.integers(4)]
    unevenness = np.exp(rng.normal(0, rng.choice([0, 0.7]), len(ratios)))
    return ratios, ratios ** -rng.uniform(0, 2) * unevenness


def _envelope(time: np.ndarray, rng: Random) -> np.ndarray:
    ramps = np.minimum(time, time[-1] - time) / between(1e-4, 0.05, rng)
    return ramps.clip(0, 1) * np.exp(-time * between(1, 40, rng) * (rng.random() < 0.6))


def _events(make: Callable[[np.ndarray], np.ndarray], longest: float, rng: Random) -> np.ndarray:
    """Sounds of one kind, in rhythm or not, that may ring into each other."""
    sound, start = np.zeros(2 * len(TIME)), 0.0
    time = TIME[: round(RATE * between(longest / 15, longest, rng))]
    period, jitter = max(time[-1] * between(0.4, 4, rng), 0.04), rng.choice([0, 0.5])
    envelope = _envelope(time, rng)
    while start < TIME[-1]:
        gain = np.exp(jitter * rng.normal())
        sound[round(start * RATE) :][: len(time)] += gain * make(time) * envelope
        start += period * np.exp(jitter * rng.normal())
    return sound[: len(TIME)]


def _noise(length: int, rng: Random) -> np.ndarray:
    octaves = np.log2(np.fft.rfftfreq(length, 1 / RATE).clip(20))
    bumps = np.interp(octaves, np.linspace(4, 13, 24), rng.normal(0, rng.choice([0, 0.5, 1.2]), 24))
    gains = np.exp(bumps + octaves * rng.uniform(-0.8, 0.4))
    noise = np.fft.irfft(np.fft.rfft(rng.standard_normal(length)) * gains, length)
    return noise / noise.std()


def chimes(rng: Random) -> np.ndarray:
    timbre, base, spread = _timbre(rng), between(110, 3000, rng), rng.choice([0, 4, 8])
    glide = rng.normal(0, 2) * (rng.random() < 0.15)

    def note(time: np.ndarray) -> np.ndarray:
        pitch = base * 2 ** (rng.integers(-spread, spread + 1) / 12)
        return partials(pitch * np.exp(glide * time), *timbre)

    return _events(note, 1.2, rng)


def sirens(rng: Random) -> np.ndarray:
    phase = 2 * np.pi * TIME * between(0.15, 8, rng)
    shape = [np.sin(phase), signal.sawtooth(phase), -signal.sawtooth(phase), wander(TIME, 6, rng)]
    octaves = shape[rng.integers(4)] * between(0.1, 2, rng)
    if rng.random() < 0.5:
        return partials(between(200, 4000, rng) * 2**octaves, np.ones(1), np.ones(1))
    return partials(between(500, 2500, rng) * 2 ** (octaves / 3), *_timbre(rng))


def machines(rng: Random) -> np.ndarray:
    pitch = between(45, 900, rng) * (1 + rng.choice([0, 0.003, 0.02]) * wander(TIME, 2, rng))
    sound = partials(pitch, *_timbre(rng))
    sound = sound / sound.std() + between(1e-3, 2, rng) * _noise(len(TIME), rng)
    return sound * (1 + rng.choice([0, 0, 1]) * np.sin(TIME * between(5, 150, rng)))


def noises(rng: Random) -> np.ndarray:
    noise = _noise(len(TIME), rng)
    if rng.random() < 0.3:
        noise = signal.lfilter(*signal.iirpeak(between(100, 4000, rng), 3, RATE), noise)
    return noise * np.exp(rng.choice([0, 0.3, 1]) * wander(TIME, between(1, 30, rng), rng))


def bursts(rng: Random) -> np.ndarray:
    noise = _noise(2 * len(TIME), rng)
    return _events(lambda time: noise[rng.integers(len(TIME)) :][: len(time)], 0.9, rng)


def knocks(rng: Random) -> np.ndarray:
    time, clicks = TIME[: RATE // 4], np.zeros(len(TIME))
    places = rng.integers(len(TIME), size=round(between(2, 200, rng)))
    clicks[places] = np.exp(rng.normal(0, 0.7, len(places)))
    ring = partials(np.full(len(time), between(70, 3000, rng)), *_timbre(rng))
    body = ring * rng.integers(2) + _noise(len(time), rng) * between(0.05, 2, rng)
    return signal.fftconvolve(clicks, body * np.exp(-time * between(20, 5000, rng)), "same")


def sound(seed: int) -> np.ndarray:
    kinds = chimes, chimes, chimes, sirens, machines, noises, noises, bursts, knocks
    return kinds[seed % len(kinds)](np.random.default_rng(seed)).astype(np.float32)
