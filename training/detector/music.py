"""Random tunes and sound effects, played on a General MIDI sound font."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soxr
from tinysoundfont import Synth  # type: ignore[import-untyped]

from fewvox_plugins.detectors.network import RATE

VOICES = (52, 53, 54, 85)
PROGRAMS = [program for program in range(128) if program not in VOICES]
# Strings, brass, reeds, pipes and leads are the most like a voice.
SINGING = [program for program in (21, 22, *range(40, 44), *range(56, 88)) if program in PROGRAMS]
SCALES = ((0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 10), (0, 3, 5, 7, 10), tuple(range(12)))
DRUMS, DRUM_KITS = 9, (0, 8, 16, 24, 25, 32, 40, 48)
TICK = RATE // 50


def tunes(font: Path, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    synth = Synth(samplerate=2 * RATE)
    loaded = synth.sfload(str(font))
    for _ in range(count):
        synth.sounds_off()
        yield _tune(synth, loaded, rng)


def _tune(synth: Synth, font: int, rng: np.random.Generator) -> np.ndarray:
    ticks, beat = 200, int(rng.integers(5, 16))
    scale = np.array(SCALES[rng.integers(len(SCALES))]) + rng.integers(12)
    keys = (scale + 12 * np.arange(1, 9)[:, None]).ravel()
    channels = list(range(rng.choice([1, 1, 2, 3, 4, 6])))
    notes = []
    for channel in channels:
        synth.program_select(
            channel, font, 0, rng.choice(SINGING if rng.random() < 0.3 else PROGRAMS)
        )
        notes += [(channel, *note) for note in _part(keys, ticks, beat, rng)]
    if rng.random() < 0.4:
        synth.program_select(DRUMS, font, 0, rng.choice(DRUM_KITS), is_drums=True)
        kit = rng.choice([*range(35, 82), *[36, 38, 42] * 8], 5)
        hits = [tick for tick in range(0, ticks, beat) for _ in range(rng.integers(3))]
        notes += [(DRUMS, rng.choice(kit), tick, tick + beat) for tick in hits]
    vibrato = np.sin(np.arange(ticks) * rng.uniform(0.4, 0.9)) * rng.uniform(0, 0.25)
    slides = np.interp(range(ticks), np.linspace(0, ticks, 25), rng.uniform(-0.7, 0.7, 25))
    bends = 8192 * (1 + vibrato * (rng.random() < 0.4) + slides * (rng.random() < 0.2))
    pieces = []
    for tick in range(ticks):
        synth.pitchbend(0, int(bends[tick]))
        for channel, key, start, stop in notes:
            if tick == stop:
                synth.noteoff(channel, int(key))
            elif tick == start:
                synth.noteon(channel, int(key), int(rng.integers(60, 127)))
        pieces.append(np.frombuffer(synth.generate_simple(2 * TICK), np.float32)[::2])
    return soxr.resample(np.concatenate(pieces), 2 * RATE, RATE)


def _part(
    keys: np.ndarray, ticks: int, beat: int, rng: np.random.Generator
) -> Iterator[tuple[int, int, int]]:
    """Each note's key, start and stop."""
    place = int(keys.searchsorted(rng.normal(60, 12)))
    chord = (0, 2, 4) if rng.random() < 0.25 else (0,)
    pace, held, rests = rng.choice([1, 1, 2, 4]), rng.uniform(0.4, 1), rng.uniform(0, 0.4)
    tick = 0
    while tick < ticks:
        length = int(beat * pace * rng.choice([1, 1, 1, 2, 3]))
        place = int(np.clip(place + rng.integers(-3, 4), 0, len(keys) - 5))
        if not tick or rng.random() > rests:
            yield from ((keys[place + step], tick, tick + int(held * length)) for step in chord)
        tick += length
