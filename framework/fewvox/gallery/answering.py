"""A gallery loaded into memory, answering for clips."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from fewvox.core.bands import Band
from fewvox.core.errors import InputError
from fewvox.decisions import Judge
from fewvox.decisions.judge import Findings
from fewvox.gallery import database
from fewvox.gallery.design import OWN, Design
from fewvox.gallery.fitting import assemble, fit, stored_findings
from fewvox.gallery.questions import Question
from fewvox.gallery.results import Identification, Verification
from fewvox.gallery.store import Store
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.recogniser import Recogniser
from fewvox.pipeline.scoring.chain import transforms_cohort
from fewvox.pipeline.training.background import Background
from fewvox.pipeline.voices import Voice
from fewvox.registry.registry import Registry


class ChangedError(Exception):
    """The file changed between two reads, so it has to be loaded again."""


class Loaded:
    """One revision of a gallery. Its telephone voices and its takes are read only if needed."""

    def __init__(
        self, store: Store, design: Design, findings: Findings, recogniser: Recogniser | None = None
    ) -> None:
        self.path, self.revision, self.design = store.path, store.part("revision"), design
        self.recogniser = recogniser or self._stored_recogniser(store)
        self.takes = store.takes(self._audio)
        self.corpus = Corpus((take.clip for take in self.takes), design.recipe.detector)
        self.judge = Judge.resume(self.recogniser, self.corpus, findings)

    @classmethod
    def read(cls, store: Store, registry: Registry) -> Self:
        store.verify()
        if not store.part("calibration") and not store.part("thresholds"):
            cause = "needs `fewvox gallery refit`" if store.speakers() else "has no speakers"
            raise InputError(f"{store.path}: {cause}")
        design = Design.read(store, registry)
        is_stale = transforms_cohort(design.recipe.scorers) or design.origin == OWN
        if store.respelt() or (store.format == 1 and is_stale):
            # Its names or its scores have changed since it was written, or its calibration has to
            # train backgrounds. Any edit stores this.
            fitted = fit(design, store.takes(), store.voices())
            return cls(store, fitted.design, fitted.findings, fitted.recogniser)
        return cls(store, design, stored_findings(store))

    def answer[Answer: (Identification, Verification)](
        self, corpus: Corpus, question: Question[Answer]
    ) -> list[Answer]:
        return question.answer(self.recogniser, self.judge, corpus, self.recogniser.score(corpus))

    def _audio(self, row: int) -> bytes:
        """A take at a time, so that writers are never kept waiting."""
        with self._reading() as store:
            return store.audio(row)

    def _stored_recogniser(self, store: Store) -> Recogniser:
        if not (voices := list(store.voices(Band.WIDE))):
            raise database.damaged(store.path)
        background = self.design.background
        if store.format == 1:  # Its cohort may hold the enrolled, and cannot be learnt again.
            background = Background(states=background.states, origin=background.origin)
        return assemble(self.design, background, voices, self._narrow)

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
