"""Gathering the evidence about strangers from a recogniser's own enrolment speech."""

from functools import cached_property

import numpy as np

from fewvox.clips import Clip
from fewvox.decisions import probes
from fewvox.decisions.disguises import disguises
from fewvox.decisions.strangers import Evidence, Strangers
from fewvox.pipeline.background import needs_background
from fewvox.pipeline.corpus import TELEPHONE_RATE, Corpus
from fewvox.pipeline.recogniser import Recogniser

ENOUGH_SPEAKERS = 24
"""So many are evidence enough of each other, without disguises."""
DISGUISED_PROBES = 20
FEWEST_WITHOUT_OUTSIDERS = 3
"""A recipe that has heard nobody else has no idea of a stranger until it meets this many."""


class Witnesses:
    """Scores the probes of each condition once, when it is first asked about."""

    def __init__(self, recogniser: Recogniser, enrolment: Corpus) -> None:
        self._recogniser, self._enrolment = recogniser, enrolment
        self._corpora: dict[tuple[bool, bool], Corpus] = {}
        self._found: dict[tuple[bool, bool], Strangers | None] = {}

    def strangers(self, telephone: bool, with_text: bool) -> Strangers | None:
        voices = self._recogniser.voices
        condition = (
            telephone or all(voice.telephone for voice in voices),
            with_text and any(voice.text for voice in voices),
        )
        if condition not in self._found:
            self._found[condition] = Strangers.estimate(self._evidence(*condition))
        return self._found[condition]

    def _evidence(self, telephone: bool, with_text: bool) -> Evidence:
        scores, owners = self._score(telephone, with_text, disguised=False)
        if np.isfinite(scores).sum(1).max(initial=0) >= ENOUGH_SPEAKERS:
            return Evidence(scores, owners, scores[:0], owners[:0])
        fewest = 0 if self._has_heard_outsiders() else FEWEST_WITHOUT_OUTSIDERS
        return Evidence(scores, owners, *self._score(telephone, with_text, disguised=True), fewest)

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
                clips = [disguise for probe in few for disguise in disguises(probe)]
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

    def _has_heard_outsiders(self) -> bool:
        """Through a pretrained network, or a background that is not the enrolment speech."""
        recipe, source = self._recogniser.recipe, self._recogniser.background.corpus
        if any(feature.fingerprint() for feature in recipe.features):
            return True
        learns = any(needs_background(branch.model) for branch in recipe.branches)
        learns |= any(scorer.needs_cohort for scorer in recipe.scorers)
        return learns and set(source.clips if source else ()).isdisjoint(self._enrolment.clips)
