"""A corpus: clips that are decoded on demand, and whose frames are kept for the next recipe."""

import sys
import warnings
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from fewvox.audio import NO_SPEECH
from fewvox.core.clips import Clip
from fewvox.core.errors import FewvoxWarning, InputError
from fewvox.execution.context import Result, current, spread
from fewvox.interfaces.feature import Feature
from fewvox.pipeline.features.chunking import split_work
from fewvox.pipeline.features.decoding import Entry, Facts, decode, feature_keys

KEPT_BYTES = 256 * 2**20
MOST_CHUNKS_KEPT = 16
"""Of a larger job, the little that could be kept would not repay its memory."""


class Utterance(NamedTuple):
    """A clip as models meet it: its labels, and its frames for each branch."""

    speaker: str | None
    text: str | None
    seconds: float
    frames: tuple[np.ndarray, ...]


class Corpus:
    """Clips, with whatever has been computed from them so far."""

    def __init__(self, clips: Iterable[Clip]) -> None:
        self._entries = [Entry(clip) for clip in clips]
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
        """Fills in `facts` and `problems`, and extracts `features` while they can be kept."""
        wanted = list(features)
        for chunk, _ in self.map(partial(Corpus.decode, features=wanted)):
            if not any(self._entries[index].frames for index in chunk):
                wanted.clear()

    def decode(self, features: Sequence[Feature], telephone: bool | None = None) -> None:
        """Computes what is missing, here and all at once; None means each clip's own band."""
        decode(self._entries, features, telephone)

    def utterances(self, features: Sequence[Feature], telephone: bool) -> list[Utterance]:
        """Every clip's frames in one band. Raises if any clip cannot be used."""
        self.decode(features, telephone)
        self.refuse_problems()
        keys = [(name, telephone) for name in feature_keys(features)]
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
        self, groups: Iterable[Sequence[int]] | None = None, most_clips: int = sys.maxsize
    ) -> list[list[int]]:
        """The clips' positions, in lots that fit in memory; see `split_work`."""
        return split_work(self.clips, groups, most_clips)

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
        room = KEPT_BYTES if len(chunks) <= MOST_CHUNKS_KEPT else 0
        for chunk, part, (result, learnt) in zip(
            chunks, parts, spread(partial(_run_on_part, function), tasks), strict=True
        ):
            for entry, (facts, problem) in zip(part._entries, learnt, strict=True):
                entry.facts, entry.problem = facts, problem
                if (room := room - entry.kept_bytes) < 0:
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


def _run_on_part(function: Callable[..., Result], task: tuple) -> tuple[Result, list[tuple]]:
    result = function(*task)
    return result, [(entry.facts, entry.problem) for entry in task[0]._entries]


def _rank(entry: Entry) -> tuple:
    assert entry.facts
    clip, facts = entry.clip, entry.facts
    return clip.speaker or "", clip.text or "", facts.speech_seconds, facts.digest
