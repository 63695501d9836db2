"""Recordings with a reference of who speaks when: real meetings, and conversations that are cut
from single speakers' audio. A turn of the reference includes the pauses within it."""

from functools import cache
from typing import NamedTuple

import numpy as np
import soundfile
from degradations import RATE, add_noise, equalise, reverberate, telephone
from harness import SHARED, SPEECH
from scipy import signal


class Conversation(NamedTuple):
    name: str
    samples: np.ndarray
    turns: list[tuple[float, float, str]]


class Kind(NamedTuple):
    corpus: str = "read"
    voices: int = 5
    seconds: float = 90
    turn: tuple[float, float] = (1, 4)
    gap: tuple[float, float] = (0, 0)
    channel: str = "clean"
    count: int = 6
    skew: float = 0
    """Each voice is this much less likely to speak than the one before, as a log ratio."""


KINDS = {
    "Five voices, no gaps": Kind(),
    "Five voices, gaps": Kind(gap=(0.1, 0.8)),
    "Three voices in 20 s": Kind(voices=3, seconds=20, gap=(0, 0.3), count=20),
    "Five children": Kind("children", seconds=60, gap=(0, 0.3)),
    "Five voices in a noisy room": Kind(gap=(0, 0.5), channel="room"),
    "Two on the telephone": Kind(
        voices=2, seconds=45, turn=(0.6, 6), gap=(-0.3, 0.6), channel="telephone", count=12
    ),
    "One voice": Kind(voices=1, seconds=30, turn=(4, 10), gap=(0, 1.5), count=12),
    "One voice, over changing sounds": Kind(
        voices=1, seconds=60, turn=(4, 10), gap=(0, 0.8), channel="changing", count=8
    ),
    "Six unequal voices, over changing sounds": Kind(
        voices=6, seconds=150, turn=(1, 10), gap=(-0.4, 0.6), channel="changing", count=4, skew=0.7
    ),
    "Twenty voices": Kind(voices=20, seconds=300, turn=(1, 6), gap=(0, 0.5), count=1),
}


def conversations(title, split):
    """`split` is `enrol`, to tune on, or `test`."""
    rng = np.random.default_rng([*map(ord, title + split)])
    kind = KINDS[title]
    return [conversation(kind, split, rng, f"{title} {n}") for n in range(kind.count)]


def conversation(kind, split, rng, name="conversation"):
    """Each voice goes on from where it stopped, and starts again when it has run out."""
    audio = _voices(kind.corpus, split)
    names = rng.choice(list(audio), kind.voices, replace=False).tolist()
    tracks = {own: _heard(audio[own], kind.channel, rng) for own in names}
    samples = np.zeros(round((kind.seconds + kind.turn[1]) * RATE), np.float32)
    used, turns, start = dict.fromkeys(names, 0), [], 0
    while start < kind.seconds * RATE:
        others = [own for own in names if not turns or own != turns[-1][2]] or names
        others = [own for own in others if not used[own]] or others
        odds = np.exp([-kind.skew * names.index(own) for own in others])
        speaker = rng.choice(others, p=odds / odds.sum()).item()
        length = round(rng.uniform(*kind.turn) * RATE)
        places = used[speaker] + np.arange(length)
        spoken = tracks[speaker].take(places, mode="wrap")
        samples[start:][:length] += _changed(spoken, rng) if kind.channel == "changing" else spoken
        used[speaker] += length
        turns.append((start / RATE, (start + length) / RATE, speaker))
        start += length + round(rng.uniform(*kind.gap) * RATE)
    samples += 1e-4 * rng.standard_normal(len(samples), np.float32)
    if spoil := {"room": add_noise, "telephone": telephone}.get(kind.channel):
        samples = spoil(samples, rng).astype(np.float32)
    return Conversation(name, samples, turns)


def meetings(pattern="*"):
    found = []
    for path in sorted((SPEECH / "meetings").glob(f"{pattern}.flac")):
        rows = map(str.split, path.with_suffix(".rttm").read_text("utf-8").splitlines())
        turns = [(float(row[3]), float(row[3]) + float(row[4]), row[7]) for row in rows]
        found.append(Conversation(path.stem, soundfile.read(path, dtype="float32")[0], turns))
    return found


@cache
def _voices(corpus, split):
    paths = sorted((SPEECH / corpus / split).glob("*.flac"))
    return {path.stem: soundfile.read(path, dtype="float32")[0] for path in paths}


def _heard(samples, channel, rng):
    """At a level of its own, and perhaps from a place of its own in someone's home."""
    if channel == "room":
        response = soundfile.read(rng.choice(sorted((SHARED / "sounds/rooms").iterdir())))[0]
        response = response[np.abs(response).argmax() :]
        samples = signal.fftconvolve(samples, response)[: len(samples)]
    return samples * 0.04 / samples.std() * 10 ** (rng.uniform(-3, 3) / 20)


def _changed(samples, rng):
    """As in a broadcast, where one person is heard in several places."""
    spoil = rng.choice([equalise, reverberate, lambda samples, _: samples])
    sound = soundfile.read(rng.choice(sorted((SHARED / "sounds/ambience").iterdir())))[0]
    sound = np.resize(sound, len(samples)) / sound.std() * samples.std()
    return spoil(samples, rng) + sound * 10 ** (-rng.uniform(5, 30) / 20)
