"""Impostor trials made from a recogniser's own enrolment speech."""

from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fewvox.core.bands import TELEPHONE_RATE, Band
from fewvox.core.clips import Clip
from fewvox.core.errors import InputError
from fewvox.core.sequences import evenly
from fewvox.decisions import probes
from fewvox.decisions.pseudo_impostors import pseudo_impostors
from fewvox.decisions.strangers import Evidence, Strangers
from fewvox.interfaces.feature import has_weights
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.recogniser import Recogniser
from fewvox.pipeline.scoring.chain import needs_cohort
from fewvox.pipeline.training.scorers import trains_models

ENOUGH_SPEAKERS = 24
"""From this many speakers, there are enough real impostor trials to need no pseudo-impostors."""
PERTURBED_PROBES, LONG_PERTURBED_PROBES = 20, 4
FEWEST_WITHOUT_OUTSIDERS = 3
"""The speakers needed for a threshold if the recipe was trained on nobody else's speech."""
LEAVE_OUT_FOLDS, MOST_LEAVE_OUT_SPEAKERS = 3, 60


class Condition(NamedTuple):
    """A test condition. Each has its own impostor distribution, and so its own thresholds."""

    band: Band
    with_text: bool
    """Whether the clip's text is known."""
    long: bool
    """Whether the clip holds more speech than a short probe."""


class ImpostorTrials:
    """Estimates each condition's impostor distribution on first use, by scoring probes."""

    def __init__(self, recogniser: Recogniser, enrolment: Corpus) -> None:
        self._recogniser, self._enrolment = recogniser, enrolment.use(recogniser.recipe.detector)
        self._corpora: dict[tuple[Band, bool, bool], Corpus] = {}
        self._found: dict[Condition, Strangers | None] = {}
        recipe = recogniser.recipe
        self._learns = trains_models(recipe) or needs_cohort(recipe.scorers)

    def strangers(self, asked: Condition) -> Strangers | None:
        voices = self._recogniser.voices
        condition = asked._replace(
            band=Band.TELEPHONE if all(voice.telephone for voice in voices) else asked.band,
            with_text=asked.with_text and any(voice.text for voice in voices),
        )
        if condition not in self._found:
            self._found[condition] = self._estimate(condition)
        return self._found[condition]

    def _estimate(self, condition: Condition) -> Strangers | None:
        scores, owners, seconds = self._score_probes(condition, pseudo=False)
        if not len(scores):
            return None
        features = self._recogniser.recipe.features
        is_pretrained = any(feature.fingerprint() or has_weights(feature) for feature in features)
        has_outside_data = (self._learns or is_pretrained) and not self._is_in_background
        fewest = 0 if has_outside_data else FEWEST_WITHOUT_OUTSIDERS
        pseudo = scores[:0], owners[:0]
        if not self._is_in_background and np.isfinite(scores).sum(1).max() < ENOUGH_SPEAKERS:
            pseudo = self._score_probes(condition, pseudo=True)[:2]
        return Strangers.estimate(Evidence(scores, owners, *pseudo, fewest, seconds))

    def _score_probes(
        self, condition: Condition, pseudo: bool
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """The probes' scores, their own speakers' columns, and their median seconds of speech."""
        corpus = self._corpus(condition, pseudo)
        corpus = corpus if condition.with_text else corpus.without_texts()
        score = self._score_left_out if self._is_in_background else self._recogniser.score
        seconds = np.median([facts.speech_seconds for facts in corpus.facts if facts] or [0])
        return score(corpus), probes.owners_of(self._recogniser, corpus.clips), float(seconds)

    def _corpus(self, condition: Condition, pseudo: bool) -> Corpus:
        if (key := (condition.band, condition.long, pseudo)) not in self._corpora:
            clips = self._long_probes if condition.long else self._probes
            if condition.band == Band.TELEPHONE:
                clips = [probes.on_telephone(probe) for probe in clips]
            else:
                clips = [probe for probe in clips if probe.sample_rate != TELEPHONE_RATE]
            if pseudo:
                most = LONG_PERTURBED_PROBES if condition.long else PERTURBED_PROBES
                chosen = evenly(len(clips), most)
                clips = [copy for index in chosen for copy in pseudo_impostors(clips[index])]
            self._corpora[key] = Corpus(clips, self._recogniser.recipe.detector)
            self._corpora[key].analyse(self._recogniser.recipe.features)
        return self._corpora[key]

    def _score_left_out(self, corpus: Corpus) -> np.ndarray:
        """Scores each probe with a recogniser whose background and voices exclude its speaker,
        since speakers in the background do not score as strangers do."""
        everyone = self._recogniser.speakers
        scores = np.full((len(corpus), len(everyone)), -np.inf, np.float32)
        for absent, recogniser in self._leave_out_recognisers:
            rows = [row for row, clip in enumerate(corpus.clips) if clip.speaker in absent]
            columns = [everyone.index(speaker) for speaker in recogniser.speakers]
            try:
                scores[np.ix_(rows, columns)] = recogniser.score(corpus.subset(rows))
            except InputError:  # Its scorers cannot be fitted on so few.
                continue
        return scores

    @cached_property
    def _leave_out_recognisers(self) -> list[tuple[list[str], Recogniser]]:
        recipe, background = self._recogniser.recipe, self._recogniser.background
        speakers, found = self._speakers, []
        if background.corpus is None or len(speakers) <= FEWEST_WITHOUT_OUTSIDERS:
            return []
        heard = background.heard(self._enrolment)
        for fold in range(LEAVE_OUT_FOLDS):
            absent = speakers[fold::LEAVE_OUT_FOLDS]
            present = set(speakers) - set(absent)
            left_out = [owner for name in heard.keys() - present for owner in heard[name]]
            rest, others = probes.takes_of(self._enrolment, present), background.without(left_out)
            with suppress(InputError):
                trained = Recogniser.train(recipe, rest, background=others, seed=background.seed)
                found.append((absent, trained))
        return found

    @cached_property
    def _is_in_background(self) -> bool:
        """Whether the background was trained on any of the sampled speakers."""
        background = self._recogniser.background
        if not self._learns or not background.roster.speakers:
            return False
        return bool(background.heard(probes.takes_of(self._enrolment, self._sample)))

    @cached_property
    def _sample(self) -> list[str]:
        recogniser = self._recogniser
        return probes.some_speakers(recogniser.speakers, probes.probe_budget(recogniser))

    @cached_property
    def _speakers(self) -> list[str]:
        return self._sample[:MOST_LEAVE_OUT_SPEAKERS] if self._is_in_background else self._sample

    @cached_property
    def _probes(self) -> list[Clip]:
        takes = probes.takes_of(self._enrolment, self._speakers)
        return probes.cut_probes(
            self._recogniser, takes.clips, probes.probe_budget(self._recogniser)
        )

    @cached_property
    def _long_probes(self) -> list[Clip]:
        if self._recogniser.recipe.text_dependent:
            return []
        takes = probes.takes_of(self._enrolment, self._speakers[: probes.MOST_LONG_PROBES])
        return probes.join_probes(self._recogniser, takes.clips)
