"""Cross-validation within the enrolment speech."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewvox.core.bands import Band
from fewvox.core.clips import Clip
from fewvox.core.errors import InputError
from fewvox.core.sequences import indices_by
from fewvox.decisions.probes import cut_probes
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.recogniser import Recogniser
from fewvox.pipeline.training.enrolment import enrol
from fewvox.pipeline.voices import Label, Voice, label_of

MOST_FOLDS = 3
SHORTEST_HALVED_SECONDS = 1.5


class Fold(NamedTuple):
    """Held-out probes, and a recogniser that was enrolled without them."""

    recogniser: Recogniser
    probes: list[Clip]


def folds(
    recogniser: Recogniser,
    takes: Corpus,
    seed: int,
    most_probes: int,
    among: Collection[str] | None = None,
) -> Iterator[Fold]:
    """Holds out each of the analysed `takes` once, or each half of a speaker's only take. `among`
    limits the speakers against whom the probes are scored."""
    recipe = recogniser.recipe
    parts = _parts(recogniser, takes)
    groups = indices_by(label_of(recipe, clip) for clip in parts.clips).values()
    groups_to_split = [group for group in groups if len(group) > 1]
    count = min(max(map(len, groups_to_split), default=0), MOST_FOLDS)
    for fold in range(count):
        split = [group for group in groups_to_split if len(group) > fold]
        held = [place for group in split for place in group[fold::count]]
        rest = parts.subset(sorted({place for group in split for place in group} - set(held)))
        try:
            reduced = _reenrolled(recogniser, rest, seed, among)
        except InputError:  # Too little speech is left to enrol.
            return
        yield Fold(reduced, cut_probes(recogniser, parts.subset(held).clips, most_probes // count))


def _parts(recogniser: Recogniser, takes: Corpus) -> Corpus:
    clips, facts = takes.clips, takes.facts
    lone = {
        places[0]
        for places in indices_by(clip.speaker for clip in clips).values()
        if len(places) == 1 and not recogniser.recipe.text_dependent
    }
    if not lone:
        return takes
    parts = []
    for place, (clip, fact) in enumerate(zip(clips, facts, strict=True)):
        if place in lone and fact and fact.speech_seconds >= SHORTEST_HALVED_SECONDS:
            middle = clip.start + fact.duration / 2
            parts += [replace(clip, end=middle), replace(clip, start=middle)]
        else:
            parts.append(clip)
    corpus = Corpus(parts, takes.detector)
    corpus.analyse(recogniser.recipe.features)
    return corpus.subset(np.sort(corpus.canonical_order()).tolist())


def _reenrolled(
    recogniser: Recogniser, takes: Corpus, seed: int, among: Collection[str] | None
) -> Recogniser:
    recipe, background = recogniser.recipe, recogniser.background

    def swap(voices: Iterable[Voice], band: Band | None) -> list[Voice]:
        new = {label_of(recipe, v): v for v in enrol(recipe, background, takes, seed, band)}
        kept = (voice for voice in voices if among is None or voice.speaker in among)
        return [new.get(label_of(recipe, voice), voice) for voice in kept]

    def in_telephone_band(labels: set[Label]) -> list[Voice]:
        return swap(recogniser.in_telephone_band(labels), Band.TELEPHONE)

    is_narrow = all(voice.telephone for voice in recogniser.voices)
    voices = swap(recogniser.voices, Band.TELEPHONE if is_narrow else None)
    return Recogniser(recipe, background, voices, in_telephone_band)
