"""The `neural` detector: the shipped network, run on a clip of any length and rate."""

import zlib
from functools import cache
from pathlib import Path
from typing import Annotated, ClassVar

import jax.numpy as jnp
import numpy as np
import soxr
from jaxtyping import Array, Float

from fewvox import Detector, NoSpeechError, compiled, marked_runs, setting
from fewvox_plugins.detectors.network import (
    CONTEXT_FRAMES,
    HOP,
    OVERHANG,
    RATE,
    SpeechNetwork,
    analyse,
)
from fewvox_plugins.detectors.stretches import foreground, speech_frames, sums

WEIGHTS = Path(__file__).with_name("speech.safetensors")
OVERLAP_WEIGHTS = WEIGHTS.with_name("overlap.safetensors")
WINDOW_FRAMES = (64, 128, 512)
"""The lengths that are compiled. A longer clip is heard in overlapping windows."""
OVERLAP_FRAMES, OVERLAP_ODDS = 51, 0.5
"""Voices overlap where the log odds, averaged over so many frames, pass this."""


class NeuralDetector(Detector):
    """Finds the foreground voice with a trained network, and refuses music and other sounds."""

    foreground_db: Annotated[
        float,
        setting("Speech this far below the loudest second is left out; 0 keeps all speech", 0, 100),
    ] = 15.0

    in_processes: ClassVar[bool] = True
    POSSIBLE_ODDS: ClassVar[float] = -0.5

    def detect(
        self, samples: Float[np.ndarray, " samples"], sample_rate: int
    ) -> Float[np.ndarray, "spans 2"]:
        """The stretches of speech, to the nearest 20 ms."""
        odds, power = hear(samples, sample_rate)
        speech = speech_frames(odds, power, self.POSSIBLE_ODDS)
        if not speech.any():
            raise NoSpeechError.only("music or other sounds" if power.any() else "silence")
        if self.foreground_db:
            speech = foreground(speech, power, self.foreground_db)
        return np.minimum(marked_runs(speech) * (HOP / RATE), len(samples) / sample_rate)

    def detect_overlap(
        self, samples: Float[np.ndarray, " samples"], sample_rate: int
    ) -> Float[np.ndarray, "spans 2"]:
        """By a second network of the same shape."""
        odds, _ = hear(samples, sample_rate, OVERLAP_WEIGHTS)
        return marked_runs(sums(odds - OVERLAP_ODDS, OVERLAP_FRAMES) > 0) * (HOP / RATE)

    def for_conversation(self) -> Detector:
        """It hears twice as many decibels down, and follows speech further into doubt."""
        return _Conversation(2 * self.foreground_db)


class _Conversation(NeuralDetector):
    POSSIBLE_ODDS: ClassVar[float] = -1.5


def hear(
    samples: np.ndarray, sample_rate: int, weights: Path = WEIGHTS
) -> tuple[np.ndarray, np.ndarray]:
    """The network's log odds for each 20 ms, and its power."""
    samples = np.asarray(samples, np.float32)
    if sample_rate != RATE:
        samples = soxr.resample(samples, sample_rate, RATE)
    peak = max(samples.max(initial=1e-30), -samples.min(initial=0))
    frames = (len(samples) + HOP // 2) // HOP
    heard, done = np.zeros((2, frames), np.float32), 0
    while done < frames:
        first = max(done - CONTEXT_FRAMES, 0)
        size = next((size for size in WINDOW_FRAMES if first + size >= frames), WINDOW_FRAMES[-1])
        stop = frames if first + size >= frames else first + size - CONTEXT_FRAMES
        window = _window(samples, first * HOP - OVERHANG, size * HOP + 2 * OVERHANG) / peak
        answers = compiled(_run, weights.name, _version(weights))(
            window, np.arange(first, first + size) < frames
        )
        heard[:, done:stop] = np.asarray(answers)[:, done - first : stop - first]
        done = stop
    return heard[0], heard[1]


def _window(samples: np.ndarray, start: int, length: int) -> np.ndarray:
    window, inside = np.zeros(length, np.float32), samples[max(start, 0) : start + length]
    window[max(-start, 0) :][: len(inside)] = inside
    return window


def _run(name: str, _: int, samples: Array, valid: Array) -> Array:
    """The weights are constants of the program, which makes a short clip's call cheaper."""
    features, power = analyse(samples, valid)
    return jnp.stack([SpeechNetwork.load(WEIGHTS.with_name(name))(features, valid), power])


@cache
def _version(weights: Path) -> int:
    """Keeps a stored program from outliving the weights that it was compiled with."""
    return zlib.crc32(weights.read_bytes())
