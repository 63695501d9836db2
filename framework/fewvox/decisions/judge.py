"""A judge: thresholds that follow from a false-alarm rate and the enrolled speakers' recordings."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Self

import msgspec
import numpy as np

from fewvox.clips import Clip
from fewvox.decisions import probes
from fewvox.decisions.rates import IDENTIFY_FALSE_ALARMS, check_rate
from fewvox.decisions.strangers import Evidence, Strangers
from fewvox.errors import InputError
from fewvox.pipeline.corpus import TELEPHONE_RATE, Corpus
from fewvox.pipeline.padding import indices_by
from fewvox.pipeline.recogniser import Recogniser

UNKNOWN = -1
CONDITIONS = {
    (False, False): "wide",
    (False, True): "wide, with text",
    (True, False): "telephone",
    (True, True): "telephone, with text",
}
"""Strangers score differently in each band, and when a text narrows down the voices they meet."""
ENOUGH_SPEAKERS = 24
"""So many are evidence enough of each other."""
DISGUISED_PROBES = 24


class NoThresholdError(InputError):
    """There is too little evidence of how strangers score."""


class Judge:
    """Decides whether a score from `Recogniser.score` is high enough for a name."""

    def __init__(self, expect: Callable[[bool, bool], Strangers | None]) -> None:
        self._expect = expect

    @classmethod
    def train(cls, recogniser: Recogniser, enrolment: Corpus, seed: int = 0) -> Self:
        """Uses the enrolment speech and the background alone. The work for a kind of clip is done
        when the first of them is judged."""
        return cls(_Witnesses(recogniser, enrolment, seed).strangers)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        stored = msgspec.json.decode(data, type=dict[str, Strangers | None])
        return cls(lambda *condition: stored[CONDITIONS[condition]])

    def to_bytes(self) -> bytes:
        """JSON, for every kind of clip."""
        return msgspec.json.encode({name: self._expect(*key) for key, name in CONDITIONS.items()})

    def name(
        self, corpus: Corpus, scores: np.ndarray, false_alarms: float = IDENTIFY_FALSE_ALARMS
    ) -> np.ndarray:
        """Each clip's place in `recogniser.speakers`, or `UNKNOWN`."""
        accepted = scores.max(1) > self.thresholds(corpus, scores, false_alarms)
        return np.where(accepted, scores.argmax(1), UNKNOWN)

    def thresholds(
        self,
        corpus: Corpus,
        scores: np.ndarray,
        false_alarms: float,
        claimed: np.ndarray | int | None = None,
    ) -> np.ndarray:
        """What each clip's best score must exceed, or its score for the `claimed` speaker."""
        check_rate(false_alarms)
        places = np.broadcast_to(scores.argmax(1) if claimed is None else claimed, len(scores))
        thresholds = np.full(len(scores), np.inf)
        for rows, strangers in self._by_condition(corpus, scores):
            if not strangers:
                raise NoThresholdError(
                    "no threshold can be estimated, for want of other voices to compare with; "
                    "enrol more speech or speakers, or use the recipe phrase or voice. "
                    "identify --closed-set needs none"
                )
            chances = np.ones(len(rows))
            if claimed is None:
                chances = np.maximum(np.isfinite(scores[rows]).sum(1) * strangers.independence, 1)
            rates = -np.expm1(np.log1p(-false_alarms) / chances)
            thresholds[rows] = strangers.thresholds(scores[rows], places[rows], rates)
        return thresholds

    def twins(self, corpus: Corpus, scores: np.ndarray, owners: np.ndarray) -> set[tuple[int, int]]:
        """The pairs of speakers who seem to be one person, from their own clips."""
        return {
            pair
            for rows, strangers in self._by_condition(corpus, scores)
            if strangers
            for pair in strangers.twins(scores[rows], owners[rows])
        }

    def _by_condition(
        self, corpus: Corpus, scores: np.ndarray
    ) -> Iterator[tuple[list[int], Strangers | None]]:
        conditions = indices_by(
            (facts.narrowband, clip.text is not None) if facts and is_scored else None
            for clip, facts, is_scored in zip(
                corpus.clips, corpus.facts, np.isfinite(scores).any(1), strict=True
            )
        )
        for condition, rows in conditions.items():
            if condition:
                yield rows, self._expect(*condition)


class _Witnesses:
    """Gathers the evidence for each condition once."""

    def __init__(self, recogniser: Recogniser, enrolment: Corpus, seed: int) -> None:
        self._recogniser, self._enrolment, self._seed = recogniser, enrolment, seed
        self._corpora: dict[tuple[bool, bool], Corpus] = {}
        self._found: dict[tuple[bool, bool], Strangers | None] = {}

    def strangers(self, telephone: bool, with_text: bool) -> Strangers | None:
        voices = self._recogniser.voices
        condition = (
            telephone or all(voice.telephone for voice in voices),
            with_text and any(voice.text for voice in voices),
        )
        if condition not in self._found:
            self._found[condition] = Strangers.estimate(self.evidence(*condition))
        return self._found[condition]

    def evidence(self, telephone: bool, with_text: bool) -> Evidence:
        enrolled, owners = self._score(telephone, with_text, disguised=False)
        cohort, disguised = enrolled[:0], (enrolled[:0], owners[:0])
        if np.isfinite(enrolled).sum(1).max(initial=0) < ENOUGH_SPEAKERS:
            disguised = self._score(telephone, with_text, disguised=True)
            if not self._is_own_background():
                cohort = self._recogniser.score_cohort(telephone, with_text)
        return Evidence(enrolled, owners, cohort, *disguised)

    def _score(
        self, telephone: bool, with_text: bool, disguised: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        if (telephone, disguised) not in self._corpora:
            if telephone:
                clips = [probes.on_telephone(probe) for probe in self._probes]
            else:
                clips = [probe for probe in self._probes if probe.sample_rate != TELEPHONE_RATE]
            if disguised:
                few = probes.evenly(clips, DISGUISED_PROBES)
                clips = [disguise for probe in few for disguise in probes.disguises(probe)]
            self._corpora[telephone, disguised] = corpus = Corpus(clips)
            corpus.analyse(self._recogniser.recipe.features)
        corpus = self._corpora[telephone, disguised]
        scores = self._recogniser.score(corpus if with_text else corpus.without_texts())
        return scores, probes.owners_of(self._recogniser, corpus.clips)

    @cached_property
    def _probes(self) -> list[Clip]:
        budget = probes.probe_budget(self._recogniser)
        speakers = probes.some_speakers(self._recogniser.speakers, budget)
        takes = probes.takes_of(self._enrolment, speakers)
        return probes.cut_probes(self._recogniser, takes.clips, budget)

    def _is_own_background(self) -> bool:
        """Then the cohort is the enrolled speakers themselves, and no strangers."""
        source = self._recogniser.background.corpus
        return source is not None and not set(source.clips).isdisjoint(self._enrolment.clips)
