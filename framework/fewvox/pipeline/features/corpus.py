"""A corpus: clips that are decoded on demand, and whose frames are kept for the next recipe."""

import sys
import warnings
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

from fewvox.audio import Facts, NoSpeech
from fewvox.core.bands import Band
from fewvox.core.clips import Clip
from fewvox.core.errors import FewvoxWarning, InputError
from fewvox.execution.context import current
from fewvox.interfaces.detector import Detector, EnergyDetector
from fewvox.interfaces.feature import Feature, for_band
from fewvox.pipeline.features.chunking import split_work
from fewvox.pipeline.features.entries import CLEAN, Entry, Utterance, feature_key
from fewvox.pipeline.features.filling import fill
from fewvox.pipeline.features.scheduling import run_chunks

_ENERGY = EnergyDetector()


class Corpus:
    """A list of clips with a cache of their measurements and frames. Give one corpus to several
    recognisers, and they share its features. Where a method takes `telephone`, it chooses the band.
    """

    def __init__(self, clips: Iterable[Clip], detector: Detector | None = None) -> None:
        """Nothing is decoded yet. By default, speech is found by the energy detector."""
        self.entries, self.detector = [Entry(clip) for clip in clips], detector or _ENERGY
        self._limits: list[float] | None = None

    def __len__(self) -> int:
        return len(self.entries)

    @property
    def clips(self) -> list[Clip]:
        """The clips, in the order given."""
        return [entry.clip for entry in self.entries]

    @property
    def facts(self) -> list[Facts | None]:
        """Each clip's measurements. None if it has a problem, or has not been decoded yet."""
        return [entry.facts for entry in self.entries]

    @property
    def problems(self) -> dict[int, str]:
        """A one-line message for each decoded clip that cannot be used, by position."""
        return {index: entry.problem for index, entry in enumerate(self.entries) if entry.problem}

    def refuse_problems(self, may_be_silent: Container[int] = ()) -> None:
        """Raises one error that lists every problem found so far. The clips at the positions
        `may_be_silent` get only a warning for holding no speech, as in any large corpus some do."""
        problems = self.problems
        if not all(isinstance(problems[i], NoSpeech) and i in may_be_silent for i in problems):
            raise InputError(*problems.values())
        if problems:
            listed = "\n".join(problems.values())
            warnings.warn(f"left out for holding no speech:\n{listed}", FewvoxWarning, stacklevel=2)

    def use(self, detector: Detector) -> Self:
        """Switches to that detector, forgetting what another found, and returns this corpus.
        A recogniser does so itself, with its recipe's."""
        if detector is not self.detector and detector != self.detector:
            self.entries, self.detector = [Entry(clip) for clip in self.clips], detector
        return self

    def spoken(self, features: Sequence[Feature] = ()) -> Self:
        """The clips that hold speech, in canonical order. Any other problem is an error."""
        self.analyse(features)
        order = self.canonical_order()
        self.refuse_problems(may_be_silent=range(len(self)) if order else ())
        return self.subset(order)

    def subset(self, indices: Iterable[int]) -> Self:
        """The clips at those positions. What is computed for them is shared with this corpus."""
        part, indices = type(self)(()), list(indices)
        part.entries, part.detector = [self.entries[index] for index in indices], self.detector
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
        part.entries = [replace(e, clip=replace(e.clip, text=None)) for e in self.entries]
        return part

    def relabelled(self, speaker: str, text: str | None) -> Self:
        """Internal: the same clips as one voice's, with the frames that they have so far."""
        part = self.subset(range(len(self)))
        part.entries = [
            replace(entry, clip=replace(entry.clip, speaker=speaker, text=text))
            for entry in self.entries
        ]
        return part

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Internal: corpora of one detector, end to end. What is computed is shared with them."""
        whole = cls((), parts[0].detector)
        whole.entries = [entry for part in parts for entry in part.entries]
        return whole

    def analyse(self, features: Sequence[Feature] = ()) -> None:
        """Fills in `facts` and `problems`, and extracts `features` until the cache is full."""
        wanted = list(features)
        for chunk, _ in self.map(partial(Corpus.decode, features=wanted)):
            if not any(self.entries[index].frames for index in chunk):
                wanted.clear()

    def decode(self, features: Sequence[Feature], telephone: Band | bool | None = None) -> None:
        """Extracts the features of all clips at once, by default each in its own band."""
        fill(self.entries, self.detector, features, None if telephone is None else Band(telephone))

    def extract(self, features: Sequence[Feature], band: Band) -> list[Utterance]:
        """Internal: `utterances`, but the frames are left on an accelerator."""
        self.decode(features, band)
        self.refuse_problems()
        keys = [(feature_key(feature), band) for feature in features]
        hops = [for_band(feature, band).frame_seconds() for feature in features]
        utterances = []
        for index, entry in enumerate(self.entries):
            clip, facts, kept = entry.clip, entry.facts, entry.frames
            assert facts is not None
            assert kept is not None
            frames: Any = tuple(kept[key] for key in keys)
            if self._limits:
                frames = tuple(
                    values[: max(1, round(self._limits[index] / hop))] if hop else values
                    for values, hop in zip(frames, hops, strict=True)
                )
            seconds = len(frames[0]) * hops[0] if hops[0] else facts.speech_seconds
            qualities = {name: float(getattr(facts, name)) for name in CLEAN}
            utterances.append(Utterance(clip.speaker, clip.text, seconds, frames, qualities))
        return utterances

    def extract_spoken(self, features: Sequence[Feature], band: Band) -> dict[int, Utterance]:
        """Internal: `extract` of the clips that can be used, by position."""
        self.decode(features, band)
        usable = [index for index, facts in enumerate(self.facts) if facts]
        return dict(zip(usable, self.subset(usable).extract(features, band), strict=True))

    def utterances(self, features: Sequence[Feature], telephone: Band | bool) -> list[Utterance]:
        """Every clip's frames in one band. Raises `InputError` if any clip cannot be used."""
        return [each.on_host() for each in self.extract(features, Band(telephone))]

    def gather(self, features: Sequence[Feature], telephone: Band | bool) -> list[Utterance]:
        """`utterances`, with the work spread over the Dask cluster if there is one."""
        of_chunk = partial(Corpus.utterances, features=features, telephone=telephone)
        if not current().cluster:
            return of_chunk(self)
        found: dict[int, Utterance] = {}
        for chunk, part in self.map(of_chunk):
            found.update(zip(chunk, part, strict=True))
        return [found[index] for index in range(len(self))]

    def chunks(
        self, groups: Iterable[Sequence[int]] | None = None, most_clips: int = sys.maxsize
    ) -> list[list[int]]:
        """The clips' positions, in chunks that fit in memory. Each of `groups` stays in one chunk;
        by default, the segments of one file do."""
        return split_work(self.clips, groups, most_clips)

    def map[Result](
        self,
        function: Callable[..., Result],
        chunks: list[list[int]] | None = None,
        *extras: Sequence,
        ahead: Callable[[Self], None] | None = None,
    ) -> Iterator[tuple[list[int], Result]]:
        """Yields each chunk with `function(its subset, *its extras)`, run on the Dask cluster if
        there is one. On an accelerator, `ahead` is called on the next subsets meanwhile."""
        chunks = self.chunks() if chunks is None else chunks
        tasks = list(zip(map(self.subset, chunks), *extras, strict=True))
        return zip(chunks, run_chunks(function, tasks, ahead), strict=True)

    def canonical_order(self) -> list[int]:
        """The positions of the usable decoded clips, sorted by their labels and their audio, so
        that training does not depend on how they were listed."""
        ranks = {
            index: (clip.speaker or "", clip.text or "", facts.speech_seconds, facts.digest)
            for index, (clip, facts) in enumerate(zip(self.clips, self.facts, strict=True))
            if facts
        }
        return sorted(ranks, key=ranks.__getitem__)
