"""Impostor trials made from a recogniser's own enrolment speech."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fewvox.core.bands import TELEPHONE_RATE, Band
from fewvox.core.clips import Clip
from fewvox.core.errors import InputError
from fewvox.decisions import estimated_prior, probes
from fewvox.decisions.calibration import TAIL_MARGIN, Calibration, Prior, Trials
from fewvox.decisions.prior import find_prior
from fewvox.decisions.pseudo_impostors import SPEEDS, pseudo_impostors
from fewvox.interfaces.feature import has_weights
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.recogniser import Recogniser
from fewvox.pipeline.scoring.chain import needs_cohort
from fewvox.pipeline.training.scorers import trains_models

PROBES_A_SPEAKER = 8
ROOM_PROBES = 6
"""How many pieces of each speaker's takes become pseudo-impostors."""
SPEAKERS_AT_ONCE = 32
FEWEST_SPEAKERS = 3
"""With fewer, the enrolled speakers say too little about strangers to stand in for a prior."""
LEAVE_OUT_FOLDS, MOST_LEAVE_OUT_SPEAKERS = 3, 60


class Condition(NamedTuple):
    """A test condition. Each has its own impostor distribution, and so its own thresholds."""

    band: Band
    with_text: bool
    """Whether the clip's text is known."""

    @property
    def name(self) -> str:
        return self.band.name.lower() + ", with text" * self.with_text


def voice_seconds(recogniser: Recogniser) -> list[float]:
    """For each speaker, the mean seconds of speech in their voices."""
    seconds = defaultdict(list)
    for voice in recogniser.voices:
        seconds[voice.speaker].append(voice.seconds)
    return [sum(own) / len(own) for own in seconds.values()]


def trials_of(corpus: Corpus, scores: np.ndarray, seconds: Sequence[float] | np.ndarray) -> Trials:
    """The scores of a decoded corpus, with the qualities of its clips and the voices' seconds."""
    qualities = [(f.speech_seconds, f.snr_db) if f else (0, 0) for f in corpus.facts]
    clip_seconds, snr_db = np.reshape(qualities, (-1, 2)).T
    return Trials(scores, clip_seconds, snr_db, np.asarray(seconds))


def room_level(scores: np.ndarray) -> float | None:
    """From one speaker's pseudo-impostor scores, as probes × speeds: the mean of the higher half
    of the probes, so that one take from a room that scores high is not averaged away."""
    means = np.sort(np.ma.masked_invalid(scores).mean(1).compressed())
    return float(f"{means[len(means) // 2 :].mean():.4g}") if len(means) else None


class ImpostorTrials:
    """Scores probes and pseudo-impostors in each condition, when that is first needed."""

    def __init__(self, recogniser: Recogniser, enrolment: Corpus) -> None:
        self._recogniser, self._enrolment = recogniser, enrolment.use(recogniser.recipe.detector)
        self.corpora: dict[Band, Corpus] = {}
        """The probes, with their frames."""
        self._calibrations: dict[Condition, Calibration | None] = {}
        self._pseudo: dict[tuple[Condition, str], np.ndarray] = {}
        self._lock = threading.Lock()
        recipe = recogniser.recipe
        self._learns = trains_models(recipe) or needs_cohort(recipe.scorers)

    def calibration(self, asked: Condition) -> Calibration | None:
        """None if the recipe has no prior, and the gallery gives too few trials."""
        with self._lock:
            if (condition := self._effective(asked)) not in self._calibrations:
                self._calibrations[condition] = self._calibrate(condition)
        return self._calibrations[condition]

    def rooms(self, asked: Condition, speakers: Sequence[str]) -> dict[str, float | None]:
        """Each speaker's pseudo-impostor score."""
        with self._lock:
            scores = self._pseudo_scores(self._effective(asked), speakers)
        return dict(zip(speakers, map(room_level, scores), strict=True))

    def probe_trials(self, condition: Condition) -> tuple[Trials, np.ndarray]:
        """The probes against everyone else, and the column of each one's own speaker."""
        recogniser, band = self._recogniser, condition.band
        if band not in self.corpora:
            self.corpora[band] = Corpus(_in_band(self._probes, band), recogniser.recipe.detector)
            self.corpora[band].analyse(recogniser.recipe.features)
        corpus = self.corpora[band] if condition.with_text else self.corpora[band].without_texts()
        score = self._score_left_out if self._is_in_background else recogniser.score_as_strangers
        scores = score(corpus)
        owners = probes.owners_of(recogniser, corpus.clips)
        return trials_of(corpus, scores, voice_seconds(recogniser)), owners

    def _calibrate(self, condition: Condition) -> Calibration | None:
        trials, owners = self.probe_trials(condition)
        prior = find_prior(self._recogniser.recipe, self._recogniser.background, condition.band)
        if prior:
            return Calibration.fit(prior, trials, owners)
        guess = self._estimate_prior(condition, trials.scores)
        # A guess is wide already, but probes whose speakers were left out score below strangers.
        margin = TAIL_MARGIN if self._is_in_background else 1
        return Calibration.fit(guess, trials, owners, margin) if guess else None

    def _effective(self, asked: Condition) -> Condition:
        voices = self._recogniser.voices
        return Condition(
            Band.TELEPHONE if all(voice.telephone for voice in voices) else asked.band,
            asked.with_text and any(voice.text for voice in voices),
        )

    def _estimate_prior(self, condition: Condition, impostors: np.ndarray) -> Prior | None:
        """Pseudo-impostors serve only a recipe that has heard other people, and scores pairs."""
        features = self._recogniser.recipe.features
        is_pretrained = any(feature.fingerprint() or has_weights(feature) for feature in features)
        takes_pseudo = (
            (self._learns or is_pretrained)
            and not self._is_in_background
            and not self._recogniser.depends_on_other_voices(in_trial_lists=True)
        )
        if np.isfinite(impostors).any(0).sum() >= FEWEST_SPEAKERS:
            return estimated_prior.from_impostors(impostors, hears_room=takes_pseudo)
        if not takes_pseudo:
            return None
        scores = np.concatenate(self._pseudo_scores(condition, self._speakers[:SPEAKERS_AT_ONCE]))
        return estimated_prior.from_pseudo_impostors(scores[np.isfinite(scores)])

    def _pseudo_scores(self, condition: Condition, speakers: Sequence[str]) -> list[np.ndarray]:
        """For each speaker, probes × speeds against their own voice."""
        recogniser = self._recogniser
        missing = [speaker for speaker in speakers if (condition, speaker) not in self._pseudo]
        for start in range(0, len(missing), SPEAKERS_AT_ONCE):
            some = missing[start : start + SPEAKERS_AT_ONCE]
            # A corpus of their own, or a server would come to hold everyone's audio.
            own = Corpus(clip for clip in self._enrolment.clips if clip.speaker in some)
            takes = probes.takes_of(own.use(recogniser.recipe.detector), some).clips
            cut = probes.cut_probes(recogniser, takes, ROOM_PROBES * len(some))
            cut = _in_band(cut, condition.band)
            corpus = Corpus(copy for probe in cut for copy in pseudo_impostors(probe))
            corpus = corpus if condition.with_text else corpus.without_texts()
            owners = probes.owners_of(recogniser, corpus.clips)
            scores = recogniser.score_pairs(corpus, np.arange(len(corpus)), owners)
            for speaker in some:
                rows = [probe.speaker == speaker for probe in cut]
                self._pseudo[condition, speaker] = scores.reshape(-1, len(SPEEDS))[rows]
        return [self._pseudo[condition, speaker] for speaker in speakers]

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
        if background.corpus is None or len(speakers) <= FEWEST_SPEAKERS:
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
        if len(self._speakers) == 1:
            return []
        takes = probes.takes_of(self._enrolment, self._speakers)
        most = min(probes.probe_budget(self._recogniser), PROBES_A_SPEAKER * len(self._speakers))
        return probes.cut_probes(self._recogniser, takes.clips, most)


def _in_band(clips: Sequence[Clip], band: Band) -> list[Clip]:
    if band == Band.TELEPHONE:
        return [probes.on_telephone(clip) for clip in clips]
    return [clip for clip in clips if clip.sample_rate != TELEPHONE_RATE]
