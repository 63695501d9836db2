"""Cross-validation within the enrolment speech."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewvox.core.bands import Band
from fewvox.core.clips import Clip
from fewvox.core.errors import InputError
from fewvox.core.sequences import indices_by
from fewvox.decisions.judge import UNKNOWN, Judge, NoThresholdError
from fewvox.decisions.probes import cut_probes, owners_of
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.recogniser import Recogniser
from fewvox.pipeline.training.enrolment import enrol
from fewvox.pipeline.voices import Label, Voice, label_of

MOST_FOLDS = 3
SHORTEST_HALVED_SECONDS = 1.5


class Fold(NamedTuple):
    """Held-out probes, and a recogniser and a judge that were made without them."""

    recogniser: Recogniser
    probes: list[Clip]
    judge: Judge


class Outcome(NamedTuple):
    """How a fold's recogniser answered some probes. Speakers are given by index."""

    scores: np.ndarray
    owners: np.ndarray
    named: np.ndarray | None
    """In the open set. None if no threshold can be set."""

    @property
    def best(self) -> np.ndarray:
        """In the closed set. A probe with no score is `UNKNOWN`."""
        return np.where(np.isfinite(self.scores).any(1), self.scores.argmax(1), UNKNOWN)


def try_out(fold: Fold, probes: Sequence[Clip], false_alarms: float) -> Outcome:
    """Identifies the fold's probes, or copies of them."""
    corpus, named = Corpus(probes), None
    scores = fold.recogniser.score(corpus)
    with suppress(NoThresholdError):
        named = fold.judge.name(corpus, scores, false_alarms)
    return Outcome(scores, owners_of(fold.recogniser, probes), named)


def folds(
    recogniser: Recogniser,
    judge: Judge,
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
        probes = cut_probes(recogniser, parts.subset(held).clips, most_probes // count)
        yield Fold(reduced, probes, judge.for_speakers(reduced))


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


def reenrolled_voices(
    recogniser: Recogniser, voices: Iterable[Voice], takes: Corpus, seed: int, band: Band | None
) -> list[Voice]:
    """The voices, but for those that have `takes`, which are trained again on these alone."""
    recipe = recogniser.recipe
    new = {label_of(recipe, v): v for v in enrol(recipe, recogniser.background, takes, seed, band)}
    return [new.get(label_of(recipe, voice), voice) for voice in voices]


def _reenrolled(
    recogniser: Recogniser, takes: Corpus, seed: int, among: Collection[str] | None
) -> Recogniser:
    def swap(voices: Iterable[Voice], band: Band | None) -> list[Voice]:
        kept = (voice for voice in voices if among is None or voice.speaker in among)
        return reenrolled_voices(recogniser, kept, takes, seed, band)

    def in_telephone_band(labels: set[Label]) -> list[Voice]:
        return swap(recogniser.in_telephone_band(labels), Band.TELEPHONE)

    is_narrow = all(voice.telephone for voice in recogniser.voices)
    voices = swap(recogniser.voices, Band.TELEPHONE if is_narrow else None)
    return Recogniser(recogniser.recipe, recogniser.background, voices, in_telephone_band)
