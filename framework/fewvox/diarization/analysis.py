"""A recording as frames of 20 ms: where there is speech, where voices overlap, and its cepstra."""

from contextlib import suppress
from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from fewvox import kernels
from fewvox.audio import SPEECH_LEVEL
from fewvox.core.errors import NoSpeechError
from fewvox.core.parallel import on_threads
from fewvox.core.sequences import equal_pieces
from fewvox.core.spans import covered
from fewvox.execution.compiled import compiled
from fewvox.execution.context import stage
from fewvox.interfaces.detector import Detector
from fewvox.pipeline.features.decoding import detected_spans

FRAME_RATE = 50
PIECE_FRAMES, CALL_FRAMES = 3000, 500
"""The detector hears a minute at a time, so a loud moment hides no quiet talker far from it."""
WINDOW_HOPS, FILTERS, CEPSTRA, POWER_FLOOR = 1.6, 64, 32, 1e-7
SYLLABLES_FRAMES, RIDGE = 40, 1e-3


class Analysis(NamedTuple):
    speech: Bool[np.ndarray, " frames"]
    overlap: Bool[np.ndarray, " frames"]
    cepstra: Float[np.ndarray, "frames cepstra"]
    """Zero outside speech, and whitened so that what varies within a second counts for little."""


def analyse(samples: np.ndarray, rate: int, detector: Detector) -> Analysis:
    hop = hop_of(rate)
    pieces = equal_pieces(samples[: len(samples) // hop * hop].reshape(-1, hop), PIECE_FRAMES)
    gain = SPEECH_LEVEL / max(float(np.mean([piece.var() for piece in pieces])) ** 0.5, 1e-12)
    parts = []
    with stage("speech", len(pieces)) as advance:
        for part in on_threads(partial(_analyse, detector, rate, gain), pieces):
            parts.append(part)
            advance(1)
    speech, overlap, cepstra = map(np.concatenate, zip(*parts, strict=True))
    if speech.any():
        cepstra[speech] = _whitened(cepstra[speech])
    cepstra[~speech] = 0
    return Analysis(speech, overlap, cepstra)


def hop_of(rate: int) -> int:
    """The samples in a frame."""
    return rate // FRAME_RATE


def _analyse(detector: Detector, rate: int, gain: float, hops: np.ndarray) -> Analysis:
    samples, (frames, hop) = gain * (hops.ravel() - hops.mean()), hops.shape

    def marked(method: str) -> np.ndarray:
        with suppress(NoSpeechError):
            spans = detected_spans(detector, samples, rate, method)
            return covered(spans, (np.arange(frames) + 0.5) / FRAME_RATE)
        return np.zeros(frames, bool)

    if not (speech := marked("detect")).any():
        return Analysis(speech, speech, np.zeros((frames, CEPSTRA), np.float32))
    size = round(WINDOW_HOPS * hop)
    padded = np.pad(samples, ((size - hop) // 2, (-frames % CALL_FRAMES) * hop + size))
    firsts, length = range(0, len(samples), CALL_FRAMES * hop), (CALL_FRAMES - 1) * hop + size
    cepstra = [compiled(_cepstra, rate, size)(padded[first:][:length]) for first in firsts]
    return Analysis(speech, marked("detect_overlap"), np.concatenate(cepstra)[:frames])


def _cepstra(rate: int, size: int, samples: Array) -> Array:
    windows, _ = kernels.split_windows(samples, jnp.array(len(samples)), size, hop_of(rate))
    banks = kernels.log_filter_banks(windows, np.hamming(size), FILTERS, rate, POWER_FLOOR)
    return banks @ kernels.cosine_transform(FILTERS, CEPSTRA)


def _whitened(cepstra: np.ndarray) -> np.ndarray:
    """By the covariance within short blocks, which is that of the sounds and not of the voices."""
    size = min(SYLLABLES_FRAMES, len(cepstra))
    blocks = cepstra[: len(cepstra) // size * size].reshape(-1, size, CEPSTRA)
    departures = (blocks - blocks.mean(1, keepdims=True)).reshape(-1, CEPSTRA)
    covariance = (departures.T @ departures).astype(float) / len(departures)
    covariance += (RIDGE * covariance.trace() / CEPSTRA + 1e-9) * np.eye(CEPSTRA)
    return (cepstra - cepstra.mean(0)) @ np.float32(np.linalg.cholesky(np.linalg.inv(covariance)))
