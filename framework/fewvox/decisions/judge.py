"""Accept or reject decisions at a given false-alarm rate, and the confidence in them."""

from collections.abc import Collection, Iterable, Iterator
from itertools import product, starmap
from typing import Self

import msgspec
import numpy as np

from fewvox.core.bands import Band
from fewvox.core.errors import InputError
from fewvox.core.sequences import indices_by
from fewvox.decisions.calibration import Calibration, Trials, at, without_owners
from fewvox.decisions.impostor_trials import Condition, ImpostorTrials, trials_of, voice_seconds
from fewvox.decisions.rates import IDENTIFY_FALSE_ALARMS, check_rate
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.recogniser import Recogniser

UNKNOWN = -1
CONDITIONS = list(starmap(Condition, product(Band, (False, True))))


class NoThresholdError(InputError):
    """There are too few enrolled speakers, or too little speech, to estimate a threshold."""


class Findings(msgspec.Struct):
    """What has been estimated so far, by the name of the condition."""

    calibrations: dict[str, Calibration | None] = {}
    rooms: dict[str, dict[str, float | None]] = {}
    """Each speaker's pseudo-impostor score."""

    def forgetting(self, speakers: Collection[str]) -> Self:
        """Without what rests on those speakers' voices alone."""
        rooms = {
            condition: {name: level for name, level in levels.items() if name not in speakers}
            for condition, levels in self.rooms.items()
        }
        return type(self)(dict(self.calibrations), rooms)


class Judge:
    """Sets thresholds on the scores of `Recogniser.score` for a given false-alarm rate.

    In each method, `scores` is the clips × speakers matrix that the recogniser gave for `corpus`,
    and `false_alarms` is the share of strangers' clips that may be accepted.
    """

    def __init__(
        self,
        speakers: list[str],
        seconds: Iterable[float],
        findings: Findings,
        source: ImpostorTrials | None = None,
    ) -> None:
        """Internal: call `train` or `from_bytes` to make a judge."""
        self._speakers, self._seconds = speakers, np.array(seconds)
        self._findings, self._source = findings, source

    @classmethod
    def train(cls, recogniser: Recogniser, enrolment: Corpus) -> Self:
        """Starts from the recipe's prior, and moves it by trials among `enrolment`, the speech that
        `recogniser` enrolled. Each band, with a text or without, is fitted when first needed."""
        return cls.resume(recogniser, enrolment, Findings())

    @classmethod
    def resume(cls, recogniser: Recogniser, enrolment: Corpus, findings: Findings) -> Self:
        """Internal: `train`, for whatever `findings` lacks."""
        source = ImpostorTrials(recogniser, enrolment)
        return cls(recogniser.speakers, voice_seconds(recogniser), findings, source)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Restores a judge from the output of `to_bytes`."""
        return cls(*msgspec.json.decode(data, type=tuple[list[str], list[float], Findings]))

    def to_bytes(self) -> bytes:
        """The estimates for every test condition and speaker, as JSON."""
        findings = self.findings(self._speakers)
        return msgspec.json.encode([self._speakers, self._seconds.tolist(), findings])

    def findings(self, speakers: Collection[str] | None = None) -> Findings:
        """Internal: the estimates for every condition, with the rooms of exactly those speakers,
        or else with any that are known."""
        wanted = set(speakers or ())
        places = np.flatnonzero([speaker in wanted for speaker in self._speakers])
        for condition in CONDITIONS:
            if calibration := self._calibration(condition):
                self._rooms(condition, calibration, places)
        known = {name for levels in self._findings.rooms.values() for name in levels}
        return self._findings.forgetting(known - (wanted or known))

    def for_speakers(self, recogniser: Recogniser) -> Self:
        """Internal: the same estimates, for some of the speakers, enrolled on less speech."""
        return type(self)(
            recogniser.speakers, voice_seconds(recogniser), self._findings, self._source
        )

    def name(
        self, corpus: Corpus, scores: np.ndarray, false_alarms: float = IDENTIFY_FALSE_ALARMS
    ) -> np.ndarray:
        """Open-set identification: each clip's index in `recogniser.speakers`, or −1
        (`fewvox.decisions.UNKNOWN`) if its best score does not exceed the threshold."""
        accepted = scores.max(1) > self.thresholds(corpus, scores, false_alarms)
        return np.where(accepted, scores.argmax(1), UNKNOWN)

    def thresholds(
        self,
        corpus: Corpus,
        scores: np.ndarray,
        false_alarms: float,
        claimed: np.ndarray | int | None = None,
    ) -> np.ndarray:
        """The threshold for each clip's best score or, for verification, for its score against the
        speaker at index `claimed`. It is infinite for a clip with no score."""
        check_rate(false_alarms)
        places, thresholds = _places(scores, claimed), np.full(len(scores), np.inf)
        for rows, calibration, trials, rooms in self._groups(corpus, scores, places):
            found = calibration.thresholds(trials, rooms, false_alarms, among_all=claimed is None)
            thresholds[rows] = at(found, places[rows])
        return thresholds

    def confidences(
        self, corpus: Corpus, scores: np.ndarray, claimed: np.ndarray | int | None = None
    ) -> np.ndarray:
        """The probability that each clip is its best speaker's, if half of all clips are
        strangers'; or that it is the `claimed` speaker's, if half of all claims are false."""
        places, confidences = _places(scores, claimed), np.zeros(len(scores))
        for rows, calibration, trials, rooms in self._groups(corpus, scores, places):
            ratios = calibration.log_ratios(trials, rooms)
            own = at(ratios, places[rows])
            if claimed is None:
                # Only this speaker's room is known, so no rival may come out ahead for want of it.
                capped = np.minimum(ratios, own[:, None])
                enrolled = np.logaddexp.reduce(capped, axis=1)
                total = np.logaddexp(enrolled, np.log(np.isfinite(ratios).sum(1)))
            else:
                total = np.logaddexp(own, 0)
            confidences[rows] = np.exp(own - total)
        return confidences

    def twins(self, corpus: Corpus, scores: np.ndarray, owners: np.ndarray) -> set[tuple[int, int]]:
        """Pairs of indices of speakers who seem to be one person enrolled twice. `corpus` holds
        enrolled speakers' clips, and `owners` is the index of each clip's speaker."""
        rivals = without_owners(scores, owners).argmax(1)
        try:
            return {
                pair
                for rows, calibration, trials, rooms in self._groups(corpus, scores, rivals)
                for pair in calibration.twins(trials, owners[rows], rooms)
            }
        except NoThresholdError:
            return set()

    def _groups(
        self, corpus: Corpus, scores: np.ndarray, places: np.ndarray
    ) -> Iterator[tuple[np.ndarray, Calibration, Trials, np.ndarray]]:
        """The scored clips by condition, with the rooms of the speakers at their `places`."""
        clips = zip(corpus.clips, corpus.facts, np.isfinite(scores).any(1), strict=True)
        conditions = indices_by(
            Condition(facts.band, clip.text is not None) if facts and is_scored else None
            for clip, facts, is_scored in clips
        )
        for condition, rows in conditions.items():
            if not condition:
                continue
            if not (calibration := self._calibration(condition)):
                raise NoThresholdError(
                    "no threshold can be estimated from so little: enrol more speakers or speech, "
                    "or use a recipe with a background of other people, such as voice; "
                    "--closed-set needs none"
                )
            trials = trials_of(corpus.subset(rows), scores[rows], self._seconds)
            rooms = self._rooms(condition, calibration, np.unique(places[rows]))
            yield np.array(rows), calibration, trials, rooms

    def _calibration(self, condition: Condition) -> Calibration | None:
        known = self._findings.calibrations
        if self._source and condition.name not in known:
            known[condition.name] = self._source.calibration(condition)
        return known[condition.name]

    def _rooms(
        self, condition: Condition, calibration: Calibration, places: np.ndarray
    ) -> np.ndarray:
        """The pseudo-impostor score of each speaker at `places`, and minus infinity elsewhere."""
        rooms = np.full(len(self._speakers), -np.inf)
        if calibration.prior.room_slope:
            known = self._findings.rooms.setdefault(condition.name, {})
            names = [self._speakers[place] for place in places]
            if self._source and (missing := [name for name in names if name not in known]):
                known |= self._source.rooms(condition, missing)
            rooms[places] = [-np.inf if known[name] is None else known[name] for name in names]
        return rooms


def _places(scores: np.ndarray, claimed: np.ndarray | int | None) -> np.ndarray:
    return np.broadcast_to(scores.argmax(1) if claimed is None else claimed, len(scores))
