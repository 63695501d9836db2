"""A corpus: clips that are decoded on demand, and whose frames are kept for the next recipe."""

import os
import warnings
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from fewvox.audio import NO_SPEECH, Audio, load_audio
from fewvox.clips import Clip
from fewvox.errors import FewvoxWarning, InputError
from fewvox.interfaces.feature import Feature
from fewvox.pipeline.extraction import Request, extract
from fewvox.pipeline.padding import indices_by
from fewvox.runtime import Result, current, spread, stage

DECODING_RATE = 16_000
TELEPHONE_RATE = 8_000
CHUNK_SECONDS = 7200
CHUNK_CLIPS = 8192
KEPT_BYTES = 400 * 2**20
KEPT_AUDIO_BYTES = 64 * 2**20
"""Enough that a small corpus is not decoded again for another feature or the telephone band."""


class Facts(NamedTuple):
    """What decoding showed; see `fewvox.audio.Audio`."""

    duration: float
    speech_seconds: float
    narrowband: bool
    clipped: float
    digest: str


class Utterance(NamedTuple):
    """A clip as models meet it: its labels, and its frames for each branch."""

    speaker: str | None
    text: str | None
    seconds: float
    frames: tuple[np.ndarray, ...]


@dataclass(slots=True)
class _Entry:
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
        return _Entry, (replace(self.clip, path=path), self.facts, self.problem)


class Corpus:
    """Clips, with whatever has been computed from them so far."""

    def __init__(self, clips: Iterable[Clip]) -> None:
        self._entries = [_Entry(clip) for clip in clips]
        self._limits: list[float] | None = None

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def clips(self) -> list[Clip]:
        return [entry.clip for entry in self._entries]

    @property
    def facts(self) -> list[Facts | None]:
        """None for a clip that has a problem, or has not been decoded yet."""
        return [entry.facts for entry in self._entries]

    @property
    def problems(self) -> dict[int, str]:
        """The one-line problem of each decoded clip that cannot be used, by position."""
        return {index: entry.problem for index, entry in enumerate(self._entries) if entry.problem}

    def refuse_problems(self, may_be_silent: Container[int] = ()) -> None:
        """Raises one error that lists every problem found so far. The clips at the positions
        `may_be_silent` get only a warning for holding no speech, as in any large corpus some do."""
        problems = self.problems
        if any(
            NO_SPEECH not in problems[index] or index not in may_be_silent for index in problems
        ):
            raise InputError(*problems.values())
        if problems:
            listed = "\n".join(problems.values())
            warnings.warn(f"left out for holding no speech:\n{listed}", FewvoxWarning, stacklevel=2)

    def spoken(self, features: Sequence[Feature] = ()) -> Self:
        """The clips that hold speech, in canonical order. Any other problem is an error."""
        self.analyse(features)
        order = self.canonical_order()
        self.refuse_problems(may_be_silent=range(len(self)) if order else ())
        return self.subset(order)

    def subset(self, indices: Iterable[int]) -> Self:
        """Some of the clips. What is computed for them is shared with this corpus."""
        part = type(self)(())
        indices = list(indices)
        part._entries = [self._entries[index] for index in indices]
        part._limits = self._limits and [self._limits[index] for index in indices]
        return part

    def limited(self, speech_seconds: Sequence[float]) -> Self:
        """The same clips, each cut to its first seconds of speech without new extraction.
        Features with no `frame_seconds`, such as embeddings, are left whole."""
        part = self.subset(range(len(self)))
        part._limits = list(speech_seconds)
        return part

    def without_texts(self) -> Self:
        """The same clips with no text, and with the frames that they have so far."""
        part = self.subset(range(len(self)))
        part._entries = [replace(e, clip=replace(e.clip, text=None)) for e in self._entries]
        return part

    def analyse(self, features: Sequence[Feature] = ()) -> None:
        """Fills in `facts` and `problems`, and extracts `features` on the way."""
        for _ in self.map(partial(Corpus.decode, features=features)):
            pass

    def decode(self, features: Sequence[Feature], telephone: bool | None = None) -> None:
        """Computes what is missing, here and all at once; None means each clip's own band."""
        names = _names(features)
        missing = [entry for entry in self._entries if _lacks(entry, names, telephone)]
        if not missing:
            return
        variants = {
            name: {False: feature, True: feature.telephone()}
            for name, feature in zip(names, features, strict=True)
        }
        rate = max([DECODING_RATE, *(feature.sample_rate for feature in features)])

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

    def utterances(self, features: Sequence[Feature], telephone: bool) -> list[Utterance]:
        """Every clip's frames in one band. Raises if any clip cannot be used."""
        self.decode(features, telephone)
        self.refuse_problems()
        keys = [(name, telephone) for name in _names(features)]
        hops = [
            (feature.telephone() if telephone else feature).frame_seconds() for feature in features
        ]
        utterances = []
        for index, entry in enumerate(self._entries):
            assert entry.frames is not None
            assert entry.facts is not None
            frames = tuple(entry.frames[key] for key in keys)
            if self._limits:
                frames = tuple(
                    values[: max(1, round(self._limits[index] / hop))] if hop else values
                    for values, hop in zip(frames, hops, strict=True)
                )
            seconds = len(frames[0]) * hops[0] if hops[0] else entry.facts.speech_seconds
            utterances.append(Utterance(entry.clip.speaker, entry.clip.text, seconds, frames))
        return utterances

    def chunks(
        self, groups: Iterable[Sequence[int]] | None = None, most_clips: int = CHUNK_CLIPS
    ) -> list[list[int]]:
        """The clips' positions, in lots that fit in memory. A group is never split; by default
        the segments of one file stay together, so that it is decoded once."""
        seconds = [entry.clip.guess_seconds() for entry in self._entries]
        most_clips = max(1, min(most_clips, CHUNK_CLIPS))
        if cluster := current().cluster:
            most_clips = min(most_clips, len(self) // (4 * cluster.workers) + 1)
        if groups is None:
            files = indices_by(entry.clip.path for entry in self._entries).values()
            groups = [part for file in files for part in _fill(zip(file), seconds, most_clips, 3)]
        return _fill(groups, seconds, most_clips, 1)

    def map(
        self,
        function: Callable[..., Result],
        chunks: list[list[int]] | None = None,
        *extras: Sequence,
    ) -> Iterator[tuple[list[int], Result]]:
        """Each chunk with `function(that part of the corpus, *its extras)`, from the cluster if
        there is one. Frames are kept until they fill `KEPT_BYTES`."""
        chunks = self.chunks() if chunks is None else chunks
        parts = [self.subset(chunk) for chunk in chunks]
        tasks = list(zip(parts, *extras, strict=True))
        kept = 0
        for chunk, part, (result, learnt) in zip(
            chunks, parts, spread(partial(_run_on_part, function), tasks), strict=True
        ):
            for entry, (facts, problem) in zip(part._entries, learnt, strict=True):
                entry.facts, entry.problem = facts, problem
                kept += entry.kept_bytes
                if kept > KEPT_BYTES:
                    entry.frames = entry.audio = None
            yield chunk, result

    def gather(self, features: Sequence[Feature], telephone: bool) -> list[Utterance]:
        """`utterances`, with the work spread over the cluster if there is one."""
        if not current().cluster:
            return self.utterances(features, telephone)
        found: dict[int, Utterance] = {}
        for chunk, part in self.map(
            partial(Corpus.utterances, features=features, telephone=telephone)
        ):
            found.update(zip(chunk, part, strict=True))
        return [found[index] for index in range(len(self))]

    def canonical_order(self) -> list[int]:
        """The decoded clips' positions, in an order that ignores how they were listed."""
        return sorted(
            (index for index, entry in enumerate(self._entries) if entry.facts),
            key=lambda index: _rank(self._entries[index]),
        )


def _audio_of(
    entries: list[_Entry], rate: int, advance: Callable[[int], None]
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
        entry.facts = Facts(*(getattr(audio, name) for name in Facts._fields))
        if (room := room - audio.samples.nbytes) >= 0:
            entry.audio = audio
        yield undecoded[place], audio


def _run_on_part(function: Callable[..., Result], task: tuple) -> tuple[Result, list[tuple]]:
    result = function(*task)
    return result, [(entry.facts, entry.problem) for entry in task[0]._entries]


def _names(features: Sequence[Feature]) -> list[str]:
    return [f"{type(f).__qualname__}@{id(type(f))}{astuple(f)}" for f in features]


def _lacks(entry: _Entry, names: list[str], telephone: bool | None) -> bool:
    if entry.facts is None:
        return entry.problem is None
    narrow = entry.facts.narrowband if telephone is None else telephone
    return any((name, narrow) not in (entry.frames or ()) for name in names)


def _rank(entry: _Entry) -> tuple:
    assert entry.facts
    clip, facts = entry.clip, entry.facts
    return clip.speaker or "", clip.text or "", facts.speech_seconds, facts.digest


def _fill(
    groups: Iterable[Sequence[int]], seconds: list[float], most_clips: int, slack: int
) -> list[list[int]]:
    lots: list[list[int]] = []
    room = 0.0
    for group in groups:
        needed = sum(seconds[index] for index in group)
        if not lots or needed > room or len(lots[-1]) + len(group) > most_clips:
            lots.append([])
            room = slack * CHUNK_SECONDS
        lots[-1] += group
        room -= needed
    return lots
