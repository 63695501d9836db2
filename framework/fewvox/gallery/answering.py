"""A gallery loaded into memory, answering for clips."""

from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from typing import Self

import numpy as np

from fewvox.core.bands import Band
from fewvox.core.clips import Clip
from fewvox.core.errors import InputError, suggest
from fewvox.decisions import Judge
from fewvox.gallery import database
from fewvox.gallery.design import Design
from fewvox.gallery.fitting import assemble, fit
from fewvox.gallery.results import Candidate, Identification, Verification
from fewvox.gallery.store import Store, known_name
from fewvox.gallery.takes import Take
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.recogniser import Recogniser
from fewvox.pipeline.scoring.chain import transforms_cohort
from fewvox.pipeline.voices import Voice
from fewvox.registry.registry import Registry


class ChangedError(Exception):
    """The file changed between two reads, so it has to be loaded again."""


class Loaded:
    """One revision of a gallery. Its telephone voices are read only if they are needed."""

    def __init__(
        self, store: Store, design: Design, thresholds: bytes, recogniser: Recogniser | None = None
    ) -> None:
        self.path, self.revision, self.design = store.path, store.part("revision"), design
        self.judge = Judge.from_bytes(thresholds)
        self.recogniser = recogniser or self._stored_recogniser(store)

    @classmethod
    def read(cls, store: Store, registry: Registry) -> Self:
        store.verify()
        if not (thresholds := store.part("thresholds")):
            cause = "needs `fewvox gallery refit`" if store.speakers() else "has no speakers"
            raise InputError(f"{store.path}: {cause}")
        design = Design.read(store, registry)
        if store.respelt() or (store.format == 1 and transforms_cohort(design.recipe.scorers)):
            # Its names, or its scores, have changed since it was written. Any edit stores this.
            fitted = fit(design, store.takes(), store.voices())
            return cls(store, fitted.design, fitted.thresholds, fitted.recogniser)
        return cls(store, design, thresholds)

    def identify(
        self, clips: Sequence[Clip], top: int, false_alarms: float | None
    ) -> list[Identification]:
        """With `false_alarms` None, the best speaker is always named."""
        corpus, names = Corpus(clips), self.recogniser.speakers
        scores = self.recogniser.score(corpus)
        bars = None if false_alarms is None else self.judge.thresholds(corpus, scores, false_alarms)
        ranked = np.argsort(-scores, axis=1, kind="stable")[:, :top]
        problems, answers = self._problems(corpus, scores.max(1), None), []
        for row, (clip, facts) in enumerate(zip(clips, corpus.facts, strict=True)):
            if row in problems or not facts:
                answers.append(Identification(clip.id, error=problems[row]))
                continue
            best = scores[row, ranked[row]]
            candidates = tuple(
                Candidate(names[place], rounded(score))
                for place, score in zip(ranked[row], best, strict=True)
                if np.isfinite(score)
            )
            speaker = candidates[0].speaker if bars is None or best[0] > bars[row] else None
            bar = None if bars is None else rounded(bars[row])
            seconds = rounded(facts.speech_seconds)
            answers.append(
                Identification(clip.id, speaker, candidates[0].score, bar, seconds, candidates)
            )
        return answers

    def verify(
        self, clips: Sequence[Clip], speaker: str, false_alarms: float
    ) -> list[Verification]:
        corpus, names = Corpus(clips), self.recogniser.speakers
        speaker = known_name(self.path, speaker, names)
        place, scores = names.index(speaker), self.recogniser.score(corpus)
        bars = self.judge.thresholds(corpus, scores, false_alarms, claimed=place)
        problems = self._problems(corpus, scores[:, place], speaker)
        return [
            Verification(clip.id, speaker, error=problems[row])
            if row in problems or not facts
            else Verification(
                clip.id,
                speaker,
                bool(score > bar),
                *(rounded(score), rounded(bar), rounded(facts.speech_seconds)),
            )
            for row, (clip, facts, score, bar) in enumerate(
                zip(clips, corpus.facts, scores[:, place], bars, strict=True)
            )
        ]

    def takes(self, speakers: Container[str]) -> list[Take]:
        """Their audio is read a take at a time, so that writers are never kept waiting."""
        with self._reading() as store:
            return [take for take in store.takes(self._audio) if take.speaker in speakers]

    def _audio(self, row: int) -> bytes:
        with self._reading() as store:
            return store.audio(row)

    def _problems(self, corpus: Corpus, scores: np.ndarray, speaker: str | None) -> dict[int, str]:
        problems, clips = corpus.problems, corpus.clips
        for row in set(np.isinf(scores).nonzero()[0].tolist()) - problems.keys():
            voices, text = self.recogniser.voices, clips[row].text
            texts = {voice.text for voice in voices if speaker in (None, voice.speaker)}
            cause = "holds too little speech to score"
            if text and not texts & {text, None}:
                who = f"{speaker} has not" if speaker else "nobody has"
                cause = f"{who} enrolled the text {text!r}; {suggest(text, filter(None, texts))}"
            problems[row] = clips[row].problem(cause)
        return problems

    def _stored_recogniser(self, store: Store) -> Recogniser:
        if not (voices := list(store.voices(Band.WIDE))):
            raise database.damaged(store.path)
        return assemble(self.design, self.design.background, voices, self._narrow)

    def _narrow(self) -> list[Voice]:
        with self._reading() as store:
            return list(store.voices(Band.TELEPHONE))

    @contextmanager
    def _reading(self) -> Iterator[Store]:
        with database.reading(self.path) as connection:
            store = Store(connection, self.path)
            if store.part("revision") != self.revision:
                raise ChangedError
            yield store


def rounded(number: float) -> float:
    """Without the digits that float32 does not have."""
    return float(f"{number:.6g}")
