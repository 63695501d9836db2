"""Training examples, mixed at random: speech, sounds or both, in a room, on a microphone."""

from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from banks import BLOCK, load_speech
from jaxtyping import Array

from fewvox_plugins.detectors.network import HOP, OVERHANG, RATE, analyse

SPEECH_SHARES = {
    "read": 0.13,
    "words": 0.2,
    "common-voice": 0.28,
    "speechocean": 0.12,
    "drawled": 0.11,
    "chanted": 0.1,
    "synthetic-voices": 0.06,
}
SOUND_SHARES = {
    "effects": 0.16,
    "music": 0.23,
    "tunes": 0.3,
    "synthetic-sounds": 0.29,
    "babble": 0.02,
}
RANDOM_FILTERS = 25
STARTS = 500_000
WITH_SPEECH = 0.6


class Material(NamedTuple):
    speech: Array
    labels: Array
    speech_starts: Array
    """Places to read from, drawn in the banks' shares."""
    onsets: Array
    """The same, where a stretch of speech starts."""
    sounds: Array
    sound_starts: Array
    rooms: Array


class Scene(NamedTuple):
    features: Array
    valid: Array
    is_speech: Array


def load(folder: Path) -> Material:
    rng = np.random.default_rng(0)
    speech, labels = zip(*(load_speech(folder, name) for name in SPEECH_SHARES), strict=True)
    sounds = [np.load(folder / f"{name}.npz")["samples"] for name in SOUND_SHARES]

    def draw(marks: list[np.ndarray], shares: dict[str, float]) -> Array:
        firsts = np.cumsum([0, *map(len, marks)])
        places = [
            first + rng.choice(marked[: -6 * RATE // BLOCK].nonzero()[0], round(share * STARTS))
            for first, marked, share in zip(firsts, marks, shares.values(), strict=False)
        ]
        return jnp.asarray(BLOCK * np.concatenate(places))

    rooms = np.load(folder / "rooms.npy")
    filters = rng.normal(0, 0.1, (RANDOM_FILTERS, rooms.shape[1]))
    filters *= np.arange(rooms.shape[1]) < rng.integers(20, 250, (RANDOM_FILTERS, 1))
    return Material(
        speech=jnp.concatenate(speech),
        labels=jnp.concatenate(labels),
        speech_starts=draw([np.ones_like(marked) for marked in labels], SPEECH_SHARES),
        onsets=draw([marked & ~np.roll(marked, 1) for marked in labels], SPEECH_SHARES),
        sounds=jnp.concatenate(sounds),
        sound_starts=draw([np.ones(len(bank) // BLOCK) for bank in sounds], SOUND_SHARES),
        rooms=jnp.concatenate([rooms, filters], dtype=np.float32),
    )


class Dice:
    """Random numbers from one draw, which compiles far faster than a draw for each."""

    def __init__(self, key: Array) -> None:
        self._numbers, self._used = jax.random.uniform(key, (256,)), count()

    def uniform(self, low: float = 0, high: float = 1) -> Array:
        return low + (high - low) * self._numbers[next(self._used)]

    def chance(self, probability: float | Array) -> Array:
        return self.uniform() < probability

    def scale(self, low: float, high: float) -> Array:
        return jnp.exp(self.uniform(np.log(low), np.log(high)))

    def gain(self, low_db: float, high_db: float) -> Array:
        return 10 ** (self.uniform(low_db, high_db) / 20)

    def pick(self, choices: Array) -> Array:
        return choices[self.uniform(0, len(choices)).astype(int)]


def scene(length: int, material: Material, key: Array) -> Scene:
    """A clip of at most `length` frames."""
    dice_key, noise_key = jax.random.split(key)
    dice, time = Dice(dice_key), jnp.arange(length * HOP)
    frames = jnp.where(dice.chance(0.6), length, dice.scale(length / 5, length).astype(int))
    inside = time < frames * HOP
    speech, is_speech = _talkers(material, length, frames, dice)
    has_speech = is_speech.any()

    near = _maybe(jnp.where(has_speech, 0.55, 0.95), _sound, material, length, frames, dice)
    far = _maybe(0.25, _sound, material, length, frames, dice)
    # Sound that overlaps speech lies below it. Before or after, it can be louder.
    spoken = jnp.cumsum(is_speech)
    aside = ((spoken == 0) | (spoken == spoken[-1]) & ~is_speech).repeat(HOP)
    gain = jnp.where(dice.chance(0.3), aside * dice.gain(-20, 10), dice.gain(-28, 2))
    near *= jnp.where(has_speech, gain, 1)
    far *= jnp.where(has_speech, dice.gain(-35, -5), dice.gain(-30, 0))

    size = 1 << (len(time) + material.rooms.shape[1]).bit_length()
    hertz = np.fft.rfftfreq(size, 1 / RATE).clip(1).astype(np.float32)
    slope = jnp.exp(np.log(hertz.clip(40)) * dice.uniform(-1, 0.2))
    hiss = jax.random.normal(noise_key, hertz.shape, jnp.complex64) * slope / _rms(slope)
    level = jnp.where(dice.chance(0.2), dice.gain(-20, 2), dice.gain(-70, -20))
    spectrum = hiss * level * size**0.5 * dice.chance(0.75)
    for source in speech, near + far:
        spectrum += _in_room(jnp.fft.rfft(source, size), material, dice)

    heard = jnp.fft.irfft(spectrum * _microphone(hertz, dice))[: len(time)] * inside
    heard /= jnp.abs(heard).max() + 1e-9
    ceiling = jnp.where(dice.chance(0.1), dice.gain(-20, 0), 1)
    steps = jnp.where(dice.chance(0.3), dice.scale(100, 30_000), 1e6)
    heard = jnp.round(heard.clip(-ceiling, ceiling) / ceiling * steps) / steps
    valid = jnp.arange(length) < frames
    features, _ = analyse(jnp.pad(heard, OVERHANG), valid)
    return Scene(features.astype(jnp.float16), valid, is_speech)


def _maybe(chance: float | Array, make: Callable[..., Any], *arguments: Any) -> Any:
    """What `make` returns, or else zeros. Its last argument is the dice."""
    return jax.lax.cond(
        arguments[-1].chance(chance),
        lambda: make(*arguments),
        lambda: jax.tree.map(jnp.zeros_like, make(*arguments)),
    )


def _talkers(material: Material, length: int, frames: Array, dice: Dice) -> tuple[Array, Array]:
    speech, is_speech = _maybe(WITH_SPEECH, _talker, material, length, frames, dice)
    other, also = _maybe(0.15 * is_speech.any(), _talker, material, length, frames, dice)
    return speech + other * dice.gain(-15, 0), is_speech | also


def _talker(material: Material, length: int, frames: Array, dice: Dice) -> tuple[Array, Array]:
    """A stretch of speech that fills the clip or lies within it, often from a word's start."""
    time, last = jnp.arange(length * HOP), frames * HOP
    speed = jnp.where(dice.chance(0.4), 1, dice.scale(0.8, 1.3))
    speed = jnp.where(dice.chance(0.1), dice.scale(1.3, 1.8), speed)
    is_whole = dice.chance(0.6) | (frames < 25)
    begin = jnp.where(is_whole, 0, dice.uniform(0, 0.7) * last).astype(int)
    end = jnp.where(is_whole | dice.chance(0.4), last, begin + dice.scale(0.3, 2) * RATE)
    lead = (dice.uniform(0, 0.3) * last * dice.chance(0.6)).astype(int)
    start = jnp.where(
        dice.chance(0.6), dice.pick(material.onsets) - lead, dice.pick(material.speech_starts)
    )
    offsets, heard = (time - begin) * speed, (time >= begin) & (time < jnp.minimum(end, last))
    middles = start + offsets[HOP // 2 :: HOP].astype(int)
    is_speech = material.labels[middles.clip(0) // BLOCK] & heard[HOP // 2 :: HOP]
    swell = jnp.sin(jnp.arange(length) * dice.uniform(0, 0.08) + dice.uniform(0, 2 * np.pi))
    gains = jnp.exp(dice.uniform(0, 0.8) * swell).repeat(HOP)
    samples = _read(material.speech, start, offsets) * heard * gains
    return jnp.where(is_speech.any(), _unit(samples, is_speech.repeat(HOP)), samples), is_speech


def _sound(material: Material, length: int, frames: Array, dice: Dice) -> Array:
    time, last = jnp.arange(length * HOP), frames * HOP
    speed = jnp.where(dice.chance(0.3), 1, dice.scale(0.6, 1.6))
    samples = _read(material.sounds, dice.pick(material.sound_starts), time * speed)
    begin = dice.uniform(0, 0.7) * last
    brief = (time >= begin) & (time < begin + dice.scale(0.1, 2) * RATE)
    heard = (brief | dice.chance(0.8)) & (time < last)
    return _unit(samples * heard, heard)


def _read(bank: Array, start: Array, offsets: Array) -> Array:
    """Cubic interpolation, at up to twice the speed."""
    stretch = jax.lax.dynamic_slice(bank, [start.clip(0)], [2 * len(offsets)]).astype(jnp.float32)
    whole = jnp.floor(offsets)
    a, b, c, d = (stretch.take(whole.astype(int) + i, mode="clip") for i in range(-1, 3))
    t = offsets - whole
    return b + t / 2 * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a)))


def _in_room(dry: Array, material: Material, dice: Dice) -> Array:
    """The spectrum, some of the time through a room or a loudspeaker, at the same level."""
    room, share = dice.pick(material.rooms), dice.uniform(0.2, 1.5).clip(max=1)

    def wet() -> Array:
        heard = dry * (1 - share + share * jnp.fft.rfft(room, 2 * len(dry) - 2))
        return heard * (_rms(dry) / _rms(heard))

    return jax.lax.cond(dice.chance(0.45), wet, lambda: dry)


def _microphone(hertz: np.ndarray, dice: Dice) -> Array:
    place = np.sqrt(hertz / hertz[-1])
    ripples = sum(dice.uniform(-1, 1) * np.cos(np.pi * k * place) / k**0.7 for k in range(1, 9))
    low = jnp.where(dice.chance(0.35), dice.scale(60, 500), 10)
    high = jnp.where(dice.chance(0.15), dice.scale(1500, 7000), 1e5)
    top = jnp.where(dice.chance(0.22), dice.uniform(3400, 3950), 1e5)
    top = jnp.where(dice.chance(0.06), dice.uniform(1900, 7000), top)
    gains = jnp.exp(dice.uniform(0, 1.1) * ripples) * jax.nn.sigmoid((top - hertz) / 30)
    return gains / jnp.sqrt((1 + (low / hertz) ** 6) * (1 + (hertz / high) ** 6))


def _rms(values: Array) -> Array:
    return jnp.sqrt(jnp.mean(values.real**2 + values.imag**2) + 1e-18)


def _unit(samples: Array, where: Array) -> Array:
    return samples / jnp.sqrt((samples**2 * where).sum() / where.sum().clip(1) + 1e-8)
