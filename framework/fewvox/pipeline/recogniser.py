"""A recogniser: enrolled voices that score clips, each in the band that both sides have."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress
from typing import Self

import numpy as np

from fewvox.execution.context import current, stage
from fewvox.interfaces.plugin import blaming
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.scoring.back_end import BackEnd
from fewvox.pipeline.scoring.raw import Candidates
from fewvox.pipeline.training.background import Background
from fewvox.pipeline.training.enrolment import Label, Voice, enrol, label_of
from fewvox.pipeline.training.scorers import fit_scorers
from fewvox.registry.recipes.recipe import Recipe
from fewvox.sources import Source

CHUNK_SCORES = 2**24


class Recogniser:
    """`voices` are each in their own band, sorted by speaker. `in_telephone_band` returns at least
    the voices with the given labels, in that band; only a narrowband clip or voice needs it."""

    def __init__(
        self,
        recipe: Recipe,
        background: Background,
        voices: Sequence[Voice],
        in_telephone_band: Callable[[set[Label]], Sequence[Voice]],
    ) -> None:
        self.recipe, self.background, self.voices = recipe, background, voices
        self.speakers = list(dict.fromkeys(voice.speaker for voice in voices))
        numbers = {speaker: number for number, speaker in enumerate(self.speakers)}
        self._owners = np.array([numbers[voice.speaker] for voice in voices])
        self._firsts = np.unique(self._owners, return_index=True)[1]
        self._narrow = np.array([voice.telephone for voice in voices])
        self._candidates = Candidates([voice.text for voice in voices])
        self.in_telephone_band = in_telephone_band
        self._labels = [label_of(recipe, voice) for voice in voices]
        self._on_telephone = {label_of(recipe, v): v for v in voices if v.telephone}
        self._panels: dict[bool, tuple[BackEnd, np.ndarray]] = {}

    @classmethod
    def train(
        cls,
        recipe: Recipe,
        enrolment: Corpus,
        *,
        background: Source | Corpus | Background | None = None,
        seed: int = 0,
    ) -> Self:
        """Enrols everyone. With no background given or shipped, the enrolment speech serves."""
        if background is None:
            background = Background.shipped_with(recipe) or enrolment
        learnt = Background.open(background, seed)
        voices = enrol(recipe, learnt, enrolment, seed)
        return cls(recipe, learnt, voices, partial(_enrol_narrow, recipe, learnt, enrolment, seed))

    @property
    def parameters_per_voice(self) -> float:
        """The mean over the voices, summed over the branches."""
        total = 0
        for place, branch in enumerate(self.recipe.branches):
            with blaming(branch.model, "parameter_count"):
                count = branch.model.parameter_count
                total += sum(int(count(voice.states[place])) for voice in self.voices)
        return total / len(self.voices)

    def score(self, corpus: Corpus) -> np.ndarray:
        """Clips × speakers: the best of each speaker's voices. Minus infinity marks a speaker with
        no voice for the clip's text, and a clip that is in `corpus.problems`."""
        return self._score_all(corpus, unaligned=False)[0]

    def score_aligned_and_own(self, corpus: Corpus) -> tuple[np.ndarray, np.ndarray | None]:
        """`score`, and each pair's own score, as `score_pairs` gives it, or None if that is equal.

        They differ only if it `has_both_bands`. Then `score` shifts a clip's telephone-band scores
        by a gap that is measured on the wideband voices, so that all can be ranked together.
        """
        scores = self._score_all(corpus, unaligned=self.has_both_bands)
        return scores[0], scores[1] if self.has_both_bands else None

    @property
    def has_both_bands(self) -> bool:
        """Whether some voices are narrowband and others are not."""
        return bool(self._narrow.any() and not self._narrow.all())

    def depends_on_other_voices(self) -> bool:
        """Whether the scorers let who else is enrolled change the score of a pair."""
        return self._main_panel().depends_on_other_voices()

    def score_pairs(self, corpus: Corpus, clips: np.ndarray, speakers: np.ndarray) -> np.ndarray:
        """The score of each named pair, and no others. Both are given by position."""
        scores = np.empty(len(clips), np.float32)
        used, clips = np.unique(clips, return_inverse=True)
        corpus = corpus.subset(used.tolist())
        chunks = self._chunks(corpus)
        chunk_of, row_of = np.zeros((2, len(corpus)), np.intp)
        for number, chunk in enumerate(chunks):
            chunk_of[chunk], row_of[chunk] = number, np.arange(len(chunk))
        by_chunk = np.argsort(chunk_of[clips], kind="stable")
        trials = np.split(by_chunk, np.bincount(chunk_of[clips]).cumsum()[:-1])
        pairs = [(row_of[clips[part]], speakers[part]) for part in trials]
        with stage("score", len(scores)) as advance:
            for part, (_, found) in zip(
                trials, corpus.map(self._score_part, chunks, pairs), strict=True
            ):
                scores[part] = found
                advance(len(part))
        return scores

    def _score_all(self, corpus: Corpus, unaligned: bool) -> np.ndarray:
        scores = np.empty((1 + unaligned, len(corpus), len(self.speakers)), np.float32)
        score_part = partial(self._score_part, unaligned=unaligned)
        with stage("score", len(corpus)) as advance:
            for chunk, part in corpus.map(score_part, self._chunks(corpus)):
                scores[:, chunk] = part
                advance(len(chunk))
        return scores

    def _main_panel(self) -> BackEnd:
        telephone = bool(self._narrow.all())
        return self._panel(telephone, self._narrow == telephone)[0]

    def _chunks(self, corpus: Corpus) -> list[list[int]]:
        if current().cluster:  # Or else every worker would prepare the panel for itself.
            self._main_panel()
        return corpus.chunks(most_clips=CHUNK_SCORES // len(self.voices))

    def _panel(self, telephone: bool, needed: np.ndarray) -> tuple[BackEnd, np.ndarray]:
        """A panel that holds at least the needed voices, and a mask of those that it holds."""
        if telephone in self._panels and self._panels[telephone][1][needed].all():
            return self._panels[telephone]
        if telephone:
            if missing := set(compress(self._labels, needed)) - self._on_telephone.keys():
                found = self.in_telephone_band(missing)
                self._on_telephone |= {label_of(self.recipe, voice): voice for voice in found}
            held = np.array([label in self._on_telephone for label in self._labels])
            voices = [self._on_telephone[label] for label in compress(self._labels, held)]
        else:
            held = ~self._narrow
            voices = list(compress(self.voices, held))
        states = fit_scorers(self.recipe, self.background, telephone)
        panel = BackEnd(self.recipe, self.background, voices, telephone, states)
        self._panels[telephone] = panel, held
        return self._panels[telephone]

    def _score_part(
        self, corpus: Corpus, pairs: tuple[np.ndarray, ...] | None = None, unaligned: bool = False
    ) -> np.ndarray:
        corpus.decode(self.recipe.features, True if self._narrow.all() else None)
        wanted = self._candidates.mask([clip.text for clip in corpus.clips])
        wanted[list(corpus.problems)] = False
        if pairs is not None:
            named = np.zeros((len(corpus), len(self.speakers)), bool)
            named[pairs] = True
            wanted &= named[:, self._owners]
        narrow_clips = np.array([bool(facts and facts.narrowband) for facts in corpus.facts])
        narrow = narrow_clips[:, None] | self._narrow

        aligned = own = self._score_band(corpus, wanted & ~narrow, False, pairs is not None)
        if (wanted & narrow).any():
            # Without a trial list, the wideband voices are heard too, to align the two scales.
            heard = wanted & (narrow if pairs is not None else (wanted & narrow).any(1)[:, None])
            on_telephone = self._score_band(corpus, heard, True, pairs is not None)
            aligned = np.where(narrow, on_telephone + _band_offsets(own, on_telephone), own)
            own = np.where(narrow, on_telephone, own)
        best_of = partial(np.maximum.reduceat, indices=self._firsts, axis=1)
        if pairs is not None:
            return best_of(own)[pairs]
        return np.stack([best_of(aligned), best_of(own)]) if unaligned else best_of(aligned)

    def _score_band(
        self, corpus: Corpus, wanted: np.ndarray, telephone: bool, sparse: bool
    ) -> np.ndarray:
        scores = np.full(wanted.shape, -np.inf, np.float32)
        if len(rows := np.flatnonzero(wanted.any(1))):
            panel, held = self._panel(telephone, np.logical_or.reduce(wanted))
            place = np.ix_(rows, held)
            clips = corpus.subset(rows.tolist()).utterances(self.recipe.features, telephone)
            scores[place] = panel.score(clips, wanted[place] if sparse else None)
        return scores


def _enrol_narrow(
    recipe: Recipe, background: Background, enrolment: Corpus, seed: int, labels: set[Label]
) -> list[Voice]:
    clips = enrolment.clips
    takes = [i for i in enrolment.canonical_order() if label_of(recipe, clips[i]) in labels]
    return enrol(recipe, background, enrolment.subset(takes), seed, telephone=True)


def _band_offsets(wide: np.ndarray, narrow: np.ndarray) -> np.ndarray:
    """For each clip, how much higher the voices that it met in both bands scored when wide."""
    both = np.isfinite(wide) & np.isfinite(narrow)
    gaps = np.subtract(wide, narrow, out=np.full_like(wide, np.nan), where=both)
    gaps[~both.any(1)] = 0
    return np.nanmedian(gaps, axis=1, keepdims=True)
