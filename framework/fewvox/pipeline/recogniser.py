"""A recogniser: enrolled voices that score clips, each in the band that both sides have."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import compress
from typing import Self

import jax
import numpy as np

from fewvox.core.bands import Band
from fewvox.core.pytrees import ARRAYS
from fewvox.core.sequences import numbered, ranks_within
from fewvox.execution.context import current, stage
from fewvox.interfaces.plugin import calling
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.features.entries import Utterance
from fewvox.pipeline.scoring.back_end import BackEnd
from fewvox.pipeline.scoring.raw import Candidates
from fewvox.pipeline.training.background import Background
from fewvox.pipeline.training.enrolment import enrol
from fewvox.pipeline.training.fitting import learn
from fewvox.pipeline.voices import Label, Voice, label_of, model_input
from fewvox.registry.recipes.recipe import Recipe
from fewvox.sources import Source

CHUNK_SCORES = 2**24


class Recogniser:
    """A set of enrolled speakers, against whom clips are scored. `train` makes one.

    `speakers` lists their names in the order of the score columns. A trial is scored in the
    telephone band if the clip or the voice is narrowband.
    """

    def __init__(
        self,
        recipe: Recipe,
        background: Background,
        voices: Sequence[Voice],
        in_telephone_band: Callable[[set[Label]], Sequence[Voice]],
    ) -> None:
        """`voices` are each in their widest band, sorted by speaker. `in_telephone_band` returns
        at least the voices with the given labels in that band. It is called only when needed."""
        self.recipe, self.background, self.voices = recipe, background, voices
        self.speakers = list(dict.fromkeys(voice.speaker for voice in voices))
        owners = numbered(voice.speaker for voice in voices)
        _, self._firsts, self._counts = np.unique(owners, return_index=True, return_counts=True)
        self._narrow = np.array([voice.telephone for voice in voices])
        self._candidates = Candidates([voice.text for voice in voices])
        self.in_telephone_band = in_telephone_band
        self._labels = [label_of(recipe, voice) for voice in voices]
        self._on_telephone = {label_of(recipe, v): v for v in voices if v.telephone}
        self._back_ends: dict[Band, tuple[BackEnd, np.ndarray]] = {}

    @classmethod
    def train(
        cls,
        recipe: Recipe,
        enrolment: Corpus,
        *,
        background: Source | Corpus | Background | None = None,
        seed: int = 0,
    ) -> Self:
        """Enrols every speaker in `enrolment`. If no background is given and the recipe ships none,
        the enrolment speech serves as one."""
        enrolment = enrolment.use(recipe.detector).subset(range(len(enrolment)))
        if background is None:
            background = Background.shipped_with(recipe) or enrolment
        learnt = Background.open(background, seed)
        voices = enrol(recipe, learnt, enrolment, seed)
        return cls(recipe, learnt, voices, partial(_enrol_narrow, recipe, learnt, enrolment, seed))

    @property
    def parameters_per_voice(self) -> float:
        """The mean number of parameters in a voice, summed over the branches."""
        total = 0
        for place, branch in enumerate(self.recipe.branches):
            with calling(branch.model, "parameter_count"):
                count = branch.model.parameter_count
                total += sum(int(count(voice.states[place])) for voice in self.voices)
        return total / len(self.voices)

    @property
    def shared_parameters(self) -> int:
        """The number of parameters that all voices share: the features' weights, and what the
        transforms and models have learnt from the background in the voices' widest band."""
        total = 0
        for feature in dict.fromkeys(self.recipe.features):
            with calling(feature, "parameter_count"):
                total += int(feature.parameter_count())
        states = self.background.branch_states(self.recipe, Band(self._narrow.all().item()))
        learnt = [state.model for state in states]
        learnt += [fitted for state in states for _, fitted in state.transforms]
        # Branches with the same settings hold one state between them. Some are stored as int8.
        leaves = jax.tree.leaves(list({id(each.tree): each.tree for each in learnt}.values()))
        return total + sum(leaf.size for leaf in leaves if isinstance(leaf, ARRAYS))

    def score(self, corpus: Corpus) -> np.ndarray:
        """Clips × speakers: the best of each speaker's voices. Minus infinity marks a speaker with
        no voice for the clip's text, and a clip that is in `corpus.problems`."""
        return self._score_all(corpus, unaligned=False)[0]

    def score_as_strangers(self, corpus: Corpus) -> np.ndarray:
        """Internal: `score`, as if each clip's own speaker were not enrolled. That speaker gets
        minus infinity, and cannot move the others' scores through a scorer."""
        return self._score_all(corpus, unaligned=False, as_strangers=True)[0]

    def score_aligned_and_own(self, corpus: Corpus) -> tuple[np.ndarray, np.ndarray | None]:
        """Internal: `score`, and each pair's score in its own band, or None if equal.

        They differ only if it `has_both_bands`. Then `score` shifts a clip's telephone-band scores
        by a gap that is measured on the wideband voices, so that all can be ranked together.
        """
        scores = self._score_all(corpus, unaligned=self.has_both_bands)
        return scores[0], scores[1] if self.has_both_bands else None

    @property
    def has_both_bands(self) -> bool:
        """Whether some voices are narrowband and others are not."""
        return bool(self._narrow.any() and not self._narrow.all())

    def depends_on_other_voices(self, in_trial_lists: bool = False) -> bool:
        """Whether the scorers let the other voices change a pair's score, in `score` or else in
        `score_pairs`."""
        return self._main_back_end().depends_on_other_voices(in_trial_lists)

    def score_pairs(self, corpus: Corpus, clips: np.ndarray, speakers: np.ndarray) -> np.ndarray:
        """The scores of a trial list: each of `clips` against the one of `speakers` beside it, both
        given by position. No other pair is scored, so the cost follows the length of the list."""
        scores = np.empty(len(clips), np.float32)
        used, clips = np.unique(clips, return_inverse=True)
        speakers = np.arange(len(self.speakers))[speakers]  # Refuses any that is out of range.
        corpus = corpus.use(self.recipe.detector).subset(used.tolist())
        chunks = corpus.chunks()
        chunk_of, row_of = np.zeros((2, len(corpus)), np.intp)
        for number, chunk in enumerate(chunks):
            chunk_of[chunk], row_of[chunk] = number, np.arange(len(chunk))
        by_chunk = np.argsort(chunk_of[clips], kind="stable")
        trials = np.split(by_chunk, np.bincount(chunk_of[clips]).cumsum()[:-1])
        pairs = [(row_of[clips[part]], speakers[part]) for part in trials]
        with stage("score", len(scores)) as advance:
            results = self._map(self._score_listed, corpus, chunks, pairs) if chunks else ()
            for part, (_, found) in zip(trials, results, strict=False):
                scores[part] = found
                advance(len(part))
        return scores

    def _score_all(self, corpus: Corpus, unaligned: bool, as_strangers: bool = False) -> np.ndarray:
        scores = np.empty((1 + unaligned, len(corpus), len(self.speakers)), np.float32)
        chunks = corpus.use(self.recipe.detector).chunks(
            most_clips=CHUNK_SCORES // len(self.voices)
        )
        score = partial(self._score_chunk, unaligned, as_strangers)
        with stage("score", len(corpus)) as advance:
            for chunk, part in self._map(score, corpus, chunks):
                scores[:, chunk] = part
                advance(len(chunk))
        return scores

    def _map(self, score: Callable, corpus: Corpus, chunks: list, *extras: list) -> Iterator[tuple]:
        if current().cluster:  # Or else every worker would prepare the back end for itself.
            self._main_back_end()
        return corpus.map(score, chunks, *extras, ahead=self._decode)

    def _decode(self, corpus: Corpus) -> None:
        corpus.decode(self.recipe.features, Band.TELEPHONE if self._narrow.all() else None)

    def _trials(
        self, corpus: Corpus, clips: np.ndarray, voices: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """Whether each pair can be scored, and whether it needs the telephone band."""
        self._decode(corpus)
        usable = np.array([facts is not None for facts in corpus.facts])
        narrow = np.array([bool(facts and facts.narrowband) for facts in corpus.facts])
        meet = self._candidates.meet([clip.text for clip in corpus.clips], clips, voices)
        return meet & usable[clips], narrow[clips] | self._narrow[voices]

    def _score_chunk(self, unaligned: bool, as_strangers: bool, corpus: Corpus) -> np.ndarray:
        wanted, narrow = self._trials(corpus, *np.ogrid[: len(corpus), : len(self.voices)])
        score_band = partial(self._score_band, corpus, as_strangers)
        aligned = own = score_band(wanted & ~narrow, Band.WIDE)
        if (needs_both := (wanted & narrow).any(1, keepdims=True)).any():
            # The wideband voices are scored in this band too, to align the two scales.
            on_telephone = score_band(wanted & needs_both, Band.TELEPHONE)
            aligned = np.where(narrow, on_telephone + _band_offsets(own, on_telephone), own)
            own = np.where(narrow, on_telephone, own)
        best_of = partial(np.maximum.reduceat, indices=self._firsts, axis=1)
        return np.stack([best_of(aligned), best_of(own)]) if unaligned else best_of(aligned)

    def _score_band(
        self, corpus: Corpus, as_strangers: bool, wanted: np.ndarray, band: Band
    ) -> np.ndarray:
        scores = np.full(wanted.shape, -np.inf, np.float32)
        if len(rows := np.flatnonzero(wanted.any(1))):
            back_end, held = self._back_end(band, np.logical_or.reduce(wanted))
            clips = self._input(back_end, corpus, rows, band)
            scores[np.ix_(rows, held)] = back_end.score(clips, as_strangers)
        return scores

    def _score_listed(self, corpus: Corpus, pairs: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        distinct, repeats = np.unique(pairs[0] * len(self.speakers) + pairs[1], return_inverse=True)
        clips, speakers = np.divmod(distinct, len(self.speakers))
        counts = self._counts[speakers]
        clips = clips.repeat(counts)
        voices = self._firsts[speakers].repeat(counts) + ranks_within(counts)
        wanted, narrow = self._trials(corpus, clips, voices)
        scores = np.full(len(clips), -np.inf, np.float32)
        for band in Band:
            if (chosen := wanted & (narrow == band)).any():
                back_end, held = self._back_end(band, voices[chosen])
                used, rows = np.unique(clips[chosen], return_inverse=True)
                columns = held.cumsum()[voices[chosen]] - 1
                utterances = self._input(back_end, corpus, used, band)
                scores[chosen] = back_end.score_pairs(utterances, rows, columns)
        return np.maximum.reduceat(scores, counts.cumsum() - counts)[repeats]

    def _input(
        self, back_end: BackEnd, corpus: Corpus, rows: np.ndarray, band: Band
    ) -> list[Utterance]:
        return model_input(self.recipe, back_end.states, corpus.subset(rows.tolist()), band)

    def _main_back_end(self) -> BackEnd:
        band = Band(self._narrow.all().item())
        return self._back_end(band, self._narrow == band)[0]

    def _back_end(self, band: Band, needed: np.ndarray) -> tuple[BackEnd, np.ndarray]:
        """One that holds at least the voices that `needed` indexes, and a mask of all it holds."""
        if band in self._back_ends and self._back_ends[band][1][needed].all():
            return self._back_ends[band]
        if band == Band.TELEPHONE:
            labels = {self._labels[index] for index in np.arange(len(self.voices))[needed].tolist()}
            if missing := labels - self._on_telephone.keys():
                found = self.in_telephone_band(missing)
                self._on_telephone |= {label_of(self.recipe, voice): voice for voice in found}
            held = np.array([label in self._on_telephone for label in self._labels])
            voices = [self._on_telephone[label] for label in compress(self._labels, held)]
        else:
            held = ~self._narrow
            voices = list(compress(self.voices, held))
        back_end = BackEnd(self.recipe, learn(self.recipe, self.background, band), voices)
        self._back_ends[band] = back_end, held
        return back_end, held


def _enrol_narrow(
    recipe: Recipe, background: Background, enrolment: Corpus, seed: int, labels: set[Label]
) -> list[Voice]:
    clips = enrolment.clips
    takes = [i for i in enrolment.canonical_order() if label_of(recipe, clips[i]) in labels]
    return enrol(recipe, background, enrolment.subset(takes), seed, Band.TELEPHONE)


def _band_offsets(wide: np.ndarray, narrow: np.ndarray) -> np.ndarray:
    """For each clip, how much higher the voices that it met in both bands scored when wide."""
    both = np.isfinite(wide) & np.isfinite(narrow)
    gaps = np.subtract(wide, narrow, out=np.full_like(wide, np.nan), where=both)
    gaps[~both.any(1)] = 0
    return np.nanmedian(gaps, axis=1, keepdims=True)
