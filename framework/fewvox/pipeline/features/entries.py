"""What a corpus knows of each clip: its measurements or its problem, and its frames."""

import os
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from fewvox.audio import Audio, Facts
from fewvox.core.bands import Band
from fewvox.core.clips import Clip
from fewvox.core.tags import stored_as
from fewvox.interfaces.feature import Feature
from fewvox.pipeline.features.frames import ClipFrames

CLEAN = {"snr_db": 30.0, "clipped": 0.0, "narrowband": 0.0}
"""The names of the qualities, with the values that stand in where a file has not stored them."""


@stored_as("fewvox.utterance", formerly="fewvox.pipeline.corpus:Utterance")
class Utterance(NamedTuple):
    """A clip's labels, its seconds of speech, and its `[frames, dim]` array for each feature."""

    speaker: str | None
    text: str | None
    seconds: float
    frames: tuple[np.ndarray, ...]
    qualities: dict[str, float] = CLEAN

    def on_host(self) -> Self:
        """Internal: a copy whose frames have been fetched, if they were left on an accelerator."""
        return self._replace(frames=tuple(map(np.asarray, self.frames)))


@dataclass(slots=True)
class Entry:
    """A clip, and what has been computed from it."""

    clip: Clip
    facts: Facts | None = None
    problem: str | None = None
    frames: dict[tuple[str, Band], ClipFrames] | None = None
    """By `feature_key` and band."""
    audio: Audio | None = None

    @property
    def kept_bytes(self) -> int:
        numbers = sum(len(frames) * frames.shape[1] for frames in (self.frames or {}).values())
        return 4 * (numbers + (len(self.audio.samples) if self.audio else 0))

    def lacks(self, keys: Sequence[str], band: Band | None) -> bool:
        """Whether it has to be decoded for those features, in that band or else in its own."""
        if self.facts is None:
            return self.problem is None
        band = self.facts.band if band is None else band
        return any((key, band) not in (self.frames or ()) for key in keys)

    def __reduce__(self) -> tuple:
        # A worker has another working folder, and decodes faster than frames travel.
        path = self.clip.path and os.path.abspath(self.clip.path)  # noqa: PTH100
        return Entry, (replace(self.clip, path=path), self.facts, self.problem)


def feature_key(feature: Feature) -> str:
    """Equal for equal features, and far cheaper to hash."""
    return f"{type(feature).__qualname__}@{id(type(feature))}{astuple(feature)}"


def facts_of(audio: Audio) -> Facts:
    """Its measurements alone. A million clips have few distinct lengths, so they share floats."""
    duration, speech, clipped, snr_db = map(
        _shared, (audio.duration, audio.speech_seconds, audio.clipped, audio.snr_db)
    )
    return Facts(duration, speech, audio.narrowband, clipped, audio.digest, audio.signature, snr_db)


_shared = lru_cache(4096)(float)
