"""Second voices: a take that holds two people is cut down to the main one.

Short windows of a take are scored against each other. If they fall into two groups that score far
higher within than across, the groups are two voices.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from fewvox.audio import condition
from fewvox.core.bands import Band
from fewvox.core.clips import Clip
from fewvox.core.errors import InputError
from fewvox.decisions.prior import find_prior
from fewvox.gallery.design import OWN, Design
from fewvox.gallery.takes import Take
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.features.decoding import detect_with
from fewvox.pipeline.recogniser import Recogniser
from fewvox.pipeline.training.background import Background
from fewvox.pipeline.training.fitting import uses_background
from fewvox.registry.recipes.loading import load_recipe
from fewvox.registry.recipes.recipe import Recipe

WINDOW_SECONDS = 1.2
"""Of speech. A take of over `MOST_WINDOWS` of them gets longer windows."""
FEWEST_IN_GROUP, MOST_WINDOWS = 2, 256
GUARD_SHARE = 0.4
"""How much of a window is also cut beside the second voice, which may begin within it."""
REFERENCE_TAKES = 4


class Window(NamedTuple):
    """A stretch of a take, between those samples."""

    clip: Clip
    start: int
    stop: int


class Split(NamedTuple):
    """A take's windows, in the two groups that are least alike."""

    windows: list[Window]
    is_first: np.ndarray
    gap: float
    """The mean score within the groups, less that across them."""


class Checker(NamedTuple):
    """A recipe that is known to tell two voices apart."""

    recipe: Recipe
    background: Background
    gap: float

    @classmethod
    def of(cls, design: Design) -> Self | None:
        """The gallery's own recipe if its prior allows, and else the offline default."""
        recipe, background = design.recipe, design.background
        is_learnt = design.origin != OWN or not uses_background(recipe)
        prior = find_prior(recipe, background, Band.WIDE) if is_learnt else None
        if not prior or not prior.voice_gap:
            offline = recipe.registry.get("default", "offline_speech_recipe")
            recipe = load_recipe(offline, registry=recipe.registry)
            background = Background.shipped_with(recipe) or Background()
            prior = find_prior(recipe, background, Band.WIDE)
        return cls(recipe, background, prior.voice_gap) if prior and prior.voice_gap else None

    def splits(self, takes: Sequence[Take]) -> Iterator[tuple[int, Split]]:
        """The position and the best split of each take that has windows enough."""
        waiting: dict[int, list[Window]] = {}
        for place, take in enumerate(takes):
            waiting[place] = self._windows(take, place)
            if place == len(takes) - 1 or sum(map(len, waiting.values())) >= MOST_WINDOWS // 2:
                yield from self._split_all(waiting)
                waiting = {}

    def main_group(self, split: Split, references: Sequence[Take]) -> np.ndarray:
        """The group more like the speaker's other takes or, if there are none, the larger."""
        first = split.is_first
        if not references:
            is_larger = first.mean() > 0.5 or (first.mean() == 0.5 and first[0])
            return first == is_larger
        enrolment = Corpus(take.clip for take in references[:REFERENCE_TAKES]).without_texts()
        scores = self._enrolled(enrolment).score(Corpus(each.clip for each in split.windows))[:, 0]
        return first == (scores[first].mean() > scores[~first].mean())

    def _windows(self, take: Take, number: int) -> list[Window]:
        """Stretches with equal shares of its speech, each named as a speaker of its own."""
        samples, rate = np.asarray(take), take.sample_rate
        try:
            spans = condition(samples, rate, detect_with(self.recipe.detector)).spans
        except InputError:
            return []
        spoken = np.diff(spans)[:, 0].cumsum()
        count = min(int(spoken[-1] / WINDOW_SECONDS), MOST_WINDOWS)
        marks = np.linspace(0, spoken[-1], count + 1)[1:-1]
        within = spoken.searchsorted(marks)
        times = spans[within, 1] - (spoken[within] - marks)
        edges = [0, *np.round(times * rate).astype(int).tolist(), len(samples)]
        names = (f"{number:09d} {window:03d}" for window in range(count))
        return [
            Window(
                Clip(name, None, name, samples=samples[start:stop], sample_rate=rate), start, stop
            )
            for name, (start, stop) in zip(names, pairwise(edges), strict=False)
        ]

    def _split_all(self, takes: dict[int, list[Window]]) -> Iterator[tuple[int, Split]]:
        windows = [window for own in takes.values() for window in own]
        corpus = Corpus((window.clip for window in windows), self.recipe.detector)
        corpus.analyse(self.recipe.features)
        if not (usable := [row for row, facts in enumerate(corpus.facts) if facts]):
            return
        owners = np.repeat(list(takes), [len(own) for own in takes.values()])[usable]
        corpus, windows = corpus.subset(usable), [windows[row] for row in usable]
        scores = self._enrolled(corpus).score(corpus)
        for place in takes:
            if len(rows := np.flatnonzero(owners == place).tolist()) >= 2 * FEWEST_IN_GROUP:
                own = [windows[row] for row in rows]
                yield place, Split(own, *bisect(scores[np.ix_(rows, rows)]))

    def _enrolled(self, corpus: Corpus) -> Recogniser:
        return Recogniser.train(self.recipe, corpus, background=self.background)


def keep_main_voices(design: Design, takes: Sequence[Take], held: Sequence[Take]) -> list[Take]:
    """The takes, each without any second voice. `held` are those that the gallery has."""
    shortest = 2 * FEWEST_IN_GROUP * WINDOW_SECONDS
    long = [place for place, take in enumerate(takes) if take.speech_seconds >= shortest]
    if not long or not (checker := Checker.of(design)):
        return list(takes)
    splits = checker.splits([takes[place] for place in long])
    mixed = {long[index]: split for index, split in splits if split.gap > checker.gap}
    kept = list(takes)
    for place, split in mixed.items():
        clean = [*held, *(take for other, take in enumerate(takes) if other not in mixed)]
        references = [take for take in clean if take.speaker == takes[place].speaker]
        main = checker.main_group(split, references)
        kept[place] = takes[place].cut_to(_main_samples(takes[place].length, split.windows, main))
    return kept


def bisect(scores: np.ndarray) -> tuple[np.ndarray, float]:
    """Two groups of the items that a square matrix compares, and the gap between them. The items
    are ordered along their principal axis, and cut where the gap is widest."""
    count, others = len(scores), ~np.eye(len(scores), dtype=bool)
    scores = np.nan_to_num(scores, neginf=0).astype(float)
    scores = (scores + scores.T) / 2
    np.fill_diagonal(scores, scores.max(1, where=others, initial=-np.inf))
    centred = scores - scores.mean(0) - scores.mean(1)[:, None] + scores.mean()
    ranks = np.linalg.eigh(centred).eigenvectors[:, -1].argsort().argsort()

    def gap(is_first: np.ndarray) -> float:
        groups = (scores[np.outer(own, own) & others].mean() for own in (is_first, ~is_first))
        return float(sum(groups) / 2 - scores[np.ix_(is_first, ~is_first)].mean())

    best = max(
        (ranks < cut for cut in range(FEWEST_IN_GROUP, count - FEWEST_IN_GROUP + 1)), key=gap
    )
    return best, gap(best)


def _main_samples(length: int, windows: Sequence[Window], main: np.ndarray) -> np.ndarray:
    """A mask of the samples in the main windows."""
    kept, padded = np.zeros(length, bool), np.pad(main, 1, constant_values=True)
    for place in np.flatnonzero(main).tolist():
        _, start, stop = windows[place]
        guard = round(GUARD_SHARE * (stop - start))
        kept[start + guard * ~padded[place] : stop - guard * ~padded[place + 2]] = True
    return kept
