"""Filling in what is known of each clip: its facts or its problem, and its frames."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fewvox.audio import Audio, load_audio
from fewvox.core.clips import Clip
from fewvox.execution.context import stage
from fewvox.interfaces.feature import Feature
from fewvox.pipeline.features.extraction import Request, extract

DECODING_RATE = 16_000
TELEPHONE_RATE = 8_000
KEPT_AUDIO_BYTES = 64 * 2**20
"""Enough that a small corpus is not decoded again for another feature or the telephone band."""


class Facts(NamedTuple):
    """What decoding showed; see `fewvox.audio.Audio`."""

    duration: float
    speech_seconds: float
    narrowband: bool
    clipped: float
    digest: str
    signature: int


@dataclass(slots=True)
class Entry:
    """A clip, and what has been computed from it. Frames are kept by feature and band."""

    clip: Clip
    facts: Facts | None = None
    problem: str | None = None
    frames: dict[tuple[str, bool], np.ndarray] | None = None
    audio: Audio | None = None

    @property
    def kept_bytes(self) -> int:
        arrays = [*(self.frames or {}).values(), *([self.audio.samples] if self.audio else [])]
        return sum(array.nbytes for array in arrays)

    def __reduce__(self) -> tuple:
        # A worker has another working folder, and decodes faster than frames travel.
        path = self.clip.path and os.path.abspath(self.clip.path)  # noqa: PTH100
        return Entry, (replace(self.clip, path=path), self.facts, self.problem)


def decoding_rate(features: Sequence[Feature]) -> int:
    """The rate at which audio is decoded for these features."""
    return max([DECODING_RATE, *(feature.sample_rate for feature in features)])


def decode(entries: list[Entry], features: Sequence[Feature], telephone: bool | None) -> None:
    """Computes the frames that are missing; None means each clip's own band."""
    names = feature_keys(features)
    missing = [entry for entry in entries if _lacks(entry, names, telephone)]
    if not missing:
        return
    variants = {
        name: {False: feature, True: feature.telephone()}
        for name, feature in zip(names, features, strict=True)
    }
    rate = decoding_rate(features)

    def requests(advance: Callable[[int], None]) -> Iterator[Request]:
        for index, audio in _audio_of(missing, rate, advance):
            entry = missing[index]
            narrow = audio.narrowband if telephone is None else telephone
            audio = audio.resampled(TELEPHONE_RATE) if narrow and names else audio
            for name, variant in variants.items():
                if (name, narrow) not in (entry.frames or ()):
                    samples = audio.resampled(variant[narrow].sample_rate).samples
                    yield Request((index, name, narrow), variant[narrow], samples)

    with stage("features", len(missing)) as advance:
        for (index, name, narrow), values in extract(requests(advance)).items():
            missing[index].frames = (missing[index].frames or {}) | {(name, narrow): values}


def _audio_of(
    entries: list[Entry], rate: int, advance: Callable[[int], None]
) -> Iterator[tuple[int, Audio]]:
    """The audio of each usable entry, by position. Notes the facts and problems on the way."""
    undecoded = []
    for index, entry in enumerate(entries):
        if entry.audio and entry.audio.sample_rate == rate:
            advance(1)
            yield index, entry.audio
        else:
            undecoded.append(index)
    room = KEPT_AUDIO_BYTES
    for place, audio in load_audio([entries[index].clip for index in undecoded], rate):
        entry = entries[undecoded[place]]
        advance(1)
        if isinstance(audio, str):
            entry.problem = audio
            continue
        entry.facts = Facts(
            _shared(audio.duration),
            _shared(audio.speech_seconds),
            audio.narrowband,
            _shared(audio.clipped),
            audio.digest,
            audio.signature,
        )
        if (room := room - audio.samples.nbytes) >= 0:
            entry.audio = audio
        yield undecoded[place], audio


@lru_cache(maxsize=4096)
def _shared(number: float) -> float:
    """A million clips have few distinct lengths, so they need few float objects."""
    return number


def feature_keys(features: Sequence[Feature]) -> list[str]:
    """Equal for equal features, and far cheaper to hash."""
    return [f"{type(f).__qualname__}@{id(type(f))}{astuple(f)}" for f in features]


def _lacks(entry: Entry, names: list[str], telephone: bool | None) -> bool:
    if entry.facts is None:
        return entry.problem is None
    narrow = entry.facts.narrowband if telephone is None else telephone
    return any((name, narrow) not in (entry.frames or ()) for name in names)
