"""Takes → everything that a gallery derives from them: background, voices and thresholds."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec

from fewvox.core.bands import Band
from fewvox.decisions import Judge, probes
from fewvox.decisions.judge import Findings
from fewvox.gallery.database import damaged
from fewvox.gallery.design import OWN, UNUSED, Design
from fewvox.gallery.store import Store
from fewvox.gallery.takes import Take
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.recogniser import Recogniser
from fewvox.pipeline.training.background import Background
from fewvox.pipeline.training.enrolment import enrol
from fewvox.pipeline.training.fitting import learn
from fewvox.pipeline.voices import Voice, label_of, label_order

MOST_STORED_ROOMS = 128
"""The pseudo-impostors of any more speakers are scored when each is first a clip's best match."""


class Fit(NamedTuple):
    """Nothing is written until all of it has been computed."""

    design: Design
    trained: list[Voice]
    """The voices, of both bands, that were not kept from before."""
    recogniser: Recogniser
    findings: Findings
    corpus: Corpus

    def write(self, store: Store) -> None:
        store.delete("voices", {voice.speaker for voice in self.trained})
        store.add_voices(self.trained)
        store.set_part("calibration", msgspec.json.encode(self.findings, order="sorted"))
        self.design.write(store)
        store.mark_changed()

    @property
    def judge(self) -> Judge:
        return Judge.resume(self.recogniser, self.corpus, self.findings.forgetting(()))


def stored_findings(store: Store) -> Findings:
    """Format 1 has none, so there they are all estimated when they are needed."""
    try:
        return msgspec.json.decode(store.part("calibration") or b"{}", type=Findings)
    except msgspec.DecodeError as error:
        raise damaged(store.path) from error


def fit(
    design: Design, takes: Sequence[Take], kept: Iterable[Voice] = (), found: Findings | None = None
) -> Fit:
    """Trains whoever has no voice in `kept`; everyone, if the background is their own speech.
    What was `found` before is used again, except of those who are trained."""
    recipe, seed = design.recipe, design.seed
    corpus = Corpus((take.clip for take in takes), recipe.detector)
    enrolled = [index for index, take in enumerate(takes) if not take.learnt]
    source, is_own = design.background, design.origin == OWN
    background = Background(
        corpus.subset(enrolled) if is_own else source.corpus,
        seed=seed if is_own else source.seed,
        states=None if is_own else source.states,
        origin=source.origin,
        roster=None if is_own or source.corpus else source.roster,
    )
    voices = [] if is_own else list(kept)
    known = {voice.speaker for voice in voices}
    trained = []
    if new := [index for index, take in enumerate(takes) if take.speaker not in known]:
        trained = enrol(recipe, background, corpus.subset(new), seed)
        wide = {label_of(recipe, voice) for voice in trained if not voice.telephone}
        if again := [index for index in new if label_of(recipe, takes[index].clip) in wide]:
            trained += enrol(recipe, background, corpus.subset(again), seed, Band.TELEPHONE)
    voices += trained
    # Other people's speech will not be at hand when a wideband speaker joins.
    for band in {Band(voice.telephone) for voice in voices} if is_own else Band:
        learn(recipe, background, band)

    recogniser = assemble(design, background, voices, lambda: voices)
    found = (found or Findings()).forgetting({voice.speaker for voice in trained})
    stored = probes.some_speakers(recogniser.speakers, MOST_STORED_ROOMS)
    findings = Judge.resume(recogniser, corpus, found).findings(stored)
    # The user's background may hold more than the recipe uses now, and it cannot be learnt again.
    used = source if design.is_stored and design.is_users else background.in_use()
    design = replace(design, background=used, origin=design.origin if used.states else UNUSED)
    return Fit(design, trained, recogniser, findings, corpus)


def assemble(
    design: Design,
    background: Background,
    voices: Iterable[Voice],
    narrow: Callable[[], Iterable[Voice]],
) -> Recogniser:
    """A recogniser of the widest of `voices`. `narrow` gives at least all the telephone ones."""

    def in_order(chosen: Iterable[Voice]) -> list[Voice]:
        by_label = {label_of(design.recipe, voice): voice for voice in chosen}
        return [by_label[label] for label in sorted(by_label, key=label_order)]

    return Recogniser(
        design.recipe,
        background,
        in_order(sorted(voices, key=lambda voice: not voice.telephone)),
        lambda _: in_order(voice for voice in narrow() if voice.telephone),
    )
