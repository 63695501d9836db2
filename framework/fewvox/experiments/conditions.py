"""Test conditions: the same test clips in noise, in a room, on the telephone or through Opus."""

import hashlib
import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import soxr

from fewvox.audio import acoustics, decode_audio
from fewvox.audio.acoustics import Sounds
from fewvox.audio.codecs import through_mu_law, through_opus
from fewvox.core.bands import TELEPHONE_RATE
from fewvox.core.clips import Clip
from fewvox.core.errors import InputError, suggest
from fewvox.core.seeds import seed_bits
from fewvox.experiments.protocol import Protocol
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.features.decoding import DECODING_RATE
from fewvox.sources import Source, read_clips

TEST_CONDITION = "test.condition"
CLEAN, NOISE, ROOM, TELEPHONE, OPUS = CONDITIONS = "clean", "noise", "room", "telephone", "opus"
SNR_DB = 10
DIRECT_DB = (0.0, 10.0)
"""How far a synthetic room's direct sound is above its reverberation."""
OPUS_BITS_PER_SECOND = 12_000


def check_condition(value: Any) -> None:
    if value not in CONDITIONS:
        raise InputError(f"{TEST_CONDITION} cannot be {value!r}; {suggest(str(value), CONDITIONS)}")


def read_sounds(names: Collection[str], rooms: Source | None, noises: Source | None) -> Sounds:
    """The recordings for the conditions with those names. Any that none would use are refused."""
    if unused := [
        f"--{name}s has no effect without --vary {TEST_CONDITION}={CLEAN},{name}"
        for name, source in ((ROOM, rooms), (NOISE, noises))
        if source is not None and name not in names
    ]:
        raise InputError(*unused)
    return Sounds.of(*([] if each is None else _portable(each) for each in (rooms, noises)))


@dataclass(frozen=True)
class Condition:
    """One way to degrade clips. What a clip gets follows from the seed and its own samples."""

    name: str
    sounds: Sounds
    seed: int

    @property
    def description(self) -> str:
        noises, rooms = len(self.sounds.noises), len(self.sounds.rooms)
        noise, room = (f"{count:,} recorded" if count else "synthetic" for count in (noises, rooms))
        return {
            NOISE: f"{noise}, at an SNR of {SNR_DB} dB",
            ROOM: room,
            TELEPHONE: "band-pass filtered, G.711",
            OPUS: f"{OPUS_BITS_PER_SECOND // 1000} kbit/s",
        }[self.name]

    def degraded(self, clip: Clip, rate: int) -> np.ndarray:
        """The clip's samples under this condition, at that rate."""
        source_rate = DECODING_RATE if self.name == TELEPHONE else rate
        if not (samples := decode_audio(clip, source_rate)).any():
            return samples
        digest = hashlib.blake2b(samples.data).hexdigest()
        random, sounds = np.random.default_rng(seed_bits(self.seed, self.name, digest)), self.sounds
        if self.name == NOISE:
            draw = sounds.noise if sounds.noises else acoustics.coloured_noise
            return acoustics.add_noise(samples, draw(len(samples), rate, random), SNR_DB)
        if self.name == ROOM:
            if sounds.rooms:
                return acoustics.reverberate(samples, sounds.room(rate, random))
            return acoustics.reverberate(samples, acoustics.synthetic_room(rate, random, DIRECT_DB))
        if self.name == TELEPHONE:
            line = acoustics.through_line(samples, source_rate, random)
            return through_mu_law(soxr.resample(line, source_rate, rate), rate)
        return through_opus(samples, rate, OPUS_BITS_PER_SECOND)


def under_condition(protocol: Protocol, condition: Condition, narrow: Collection[Clip]) -> Protocol:
    """The protocol with its test and stranger clips degraded. The `narrow` clips stay at 8 kHz,
    since noise above their speech would make them pass for wideband."""
    if condition.name == CLEAN:
        return protocol

    def degraded(clip: Clip) -> Clip:
        rate = TELEPHONE_RATE if condition.name == TELEPHONE or clip in narrow else DECODING_RATE
        samples = cast("np.ndarray", _Degraded(_with_absolute_path(clip), condition, rate))
        labels: dict[str, Any] = {"speaker": clip.speaker, "text": clip.text}
        origin = f"{TEST_CONDITION}={condition.name}"
        return Clip(clip.id, samples=samples, sample_rate=rate, origin=origin, **labels)

    def of_corpus(corpus: Corpus) -> Corpus:
        (changed := Corpus(map(degraded, corpus.clips), corpus.detector)).analyse()
        return changed

    test, strangers = of_corpus(protocol.test), protocol.strangers and of_corpus(protocol.strangers)
    return replace(protocol, test=test, strangers=strangers, condition=condition.description)


def narrowband_clips(protocol: Protocol) -> set[Clip]:
    """Those among its test and stranger clips."""
    return {
        clip
        for corpus in filter(None, (protocol.test, protocol.strangers))
        for clip, facts in zip(corpus.clips, corpus.facts, strict=True)
        if facts and facts.narrowband
    }


@dataclass(frozen=True, slots=True)
class _Degraded:
    """Stands for an array, and is computed each time that it is read, so no corpus is held."""

    clip: Clip
    condition: Condition
    rate: int

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.condition.degraded(self.clip, self.rate), dtype)

    def __len__(self) -> int:
        """An estimate, which sizes the chunks."""
        return round(self.clip.guess_seconds() * self.rate)


def _portable(source: Source) -> list[Clip]:
    return list(map(_with_absolute_path, read_clips(source)))


def _with_absolute_path(clip: Clip) -> Clip:
    """A Dask worker has another working folder."""
    return replace(clip, path=os.path.abspath(clip.file)) if clip.file else clip  # noqa: PTH100
