"""The two questions that a gallery answers from a block of scores: who, and is it they."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from fewvox.core.clips import Clip
from fewvox.core.errors import suggest
from fewvox.decisions import Judge, NoThresholdError
from fewvox.gallery.results import Candidate, Identification, Verification, rounded
from fewvox.gallery.store import known_name
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.recogniser import Recogniser

NEAR_MISS = 0.2
"""A rejected clip is a near miss if it would pass as a claim at this false-alarm rate."""
SHORT_SECONDS, NOISY_DB = 1.0, 12.0


class Question[Answer: (Identification, Verification)](Protocol):
    def answer(
        self, recogniser: Recogniser, judge: Judge, corpus: Corpus, scores: np.ndarray
    ) -> list[Answer]: ...

    def refuse(self, clip: Clip, problem: str) -> Answer: ...

    def named(self, answer: Answer) -> str | None:
        """The speaker to whom the answer gives the clip."""


@dataclass(frozen=True)
class Who:
    """Identification. With `false_alarms` None, the best speaker is always named."""

    top: int
    false_alarms: float | None

    def answer(
        self, recogniser: Recogniser, judge: Judge, corpus: Corpus, scores: np.ndarray
    ) -> list[Identification]:
        names, rate = recogniser.speakers, self.false_alarms
        ranked = np.argsort(-scores, axis=1, kind="stable")[:, : self.top]
        bars: Any = [None] * len(scores)
        reasons: dict[int, str] = {}
        if rate is not None:
            bars = judge.thresholds(corpus, scores, rate)
            reasons = _reasons(recogniser, judge, corpus, scores, ranked[:, 0], bars)
        confidences: Any = [None] * len(scores)
        with suppress(NoThresholdError):
            confidences = judge.confidences(corpus, scores).round(4).tolist()
        problems, answers = _problems(recogniser, corpus, scores.max(1), None), []
        for row, (clip, facts) in enumerate(zip(corpus.clips, corpus.facts, strict=True)):
            if row in problems or not facts:
                answers.append(self.refuse(clip, problems[row]))
                continue
            candidates = tuple(
                Candidate(names[place], rounded(scores[row, place]))
                for place in ranked[row]
                if np.isfinite(scores[row, place])
            )
            answers.append(
                Identification(
                    clip.id,
                    speaker=None if row in reasons else candidates[0].speaker,
                    score=candidates[0].score,
                    threshold=None if rate is None else rounded(bars[row]),
                    speech_seconds=rounded(facts.speech_seconds),
                    candidates=candidates,
                    confidence=confidences[row],
                    reason=reasons.get(row),
                )
            )
        return answers

    def refuse(self, clip: Clip, problem: str) -> Identification:
        return Identification(clip.id, error=problem)

    def named(self, answer: Identification) -> str | None:
        return answer.speaker


@dataclass(frozen=True)
class Claim:
    """Verification of one speaker of the gallery at `path`."""

    path: Path
    speaker: str
    false_alarms: float

    def answer(
        self, recogniser: Recogniser, judge: Judge, corpus: Corpus, scores: np.ndarray
    ) -> list[Verification]:
        speaker = known_name(self.path, self.speaker, recogniser.speakers)
        place = recogniser.speakers.index(speaker)
        bars = judge.thresholds(corpus, scores, self.false_alarms, place)
        reasons = _reasons(recogniser, judge, corpus, scores, np.full(len(scores), place), bars)
        confidences = judge.confidences(corpus, scores, place).round(4).tolist()
        problems = _problems(recogniser, corpus, scores[:, place], speaker)
        return [
            Verification(clip.id, speaker, error=problems[row])
            if row in problems or not facts
            else Verification(
                clip.id,
                speaker,
                accepted=row not in reasons,
                score=rounded(scores[row, place]),
                threshold=rounded(bars[row]),
                speech_seconds=rounded(facts.speech_seconds),
                confidence=confidences[row],
                reason=reasons.get(row),
            )
            for row, (clip, facts) in enumerate(zip(corpus.clips, corpus.facts, strict=True))
        ]

    def refuse(self, clip: Clip, problem: str) -> Verification:
        return Verification(clip.id, self.speaker, error=problem)

    def named(self, answer: Verification) -> str | None:
        return answer.speaker if answer else None


def _reasons(
    recogniser: Recogniser,
    judge: Judge,
    corpus: Corpus,
    scores: np.ndarray,
    places: np.ndarray,
    bars: np.ndarray,
) -> dict[int, str]:
    """For each clip that fails its threshold, the likeliest cause and its remedy."""
    own, facts = scores[np.arange(len(scores)), places], corpus.facts
    rows = np.flatnonzero(own <= bars).tolist()
    near = own[rows] > judge.thresholds(corpus.subset(rows), scores[rows], NEAR_MISS, places[rows])
    reasons = {}
    for row, is_near in zip(rows, near, strict=True):
        name, heard = recogniser.speakers[places[row]], facts[row]
        if heard and heard.speech_seconds < SHORT_SECONDS and not recogniser.recipe.text_dependent:
            reasons[row] = f"only {heard.speech_seconds:.1f} s of speech; speak for 2 s or more"
        elif heard and heard.snr_db < NOISY_DB:
            reasons[row] = "too much noise or echo; speak closer to the microphone"
        elif is_near:
            reasons[row] = f"not enough like {name}; if it is {name}, enrol a take from this room"
        else:
            reasons[row] = f"unlike {name}; enrol the speaker in this room if they should be known"
    return reasons


def _problems(
    recogniser: Recogniser, corpus: Corpus, scores: np.ndarray, speaker: str | None
) -> dict[int, str]:
    problems, clips = corpus.problems, corpus.clips
    for row in set(np.isinf(scores).nonzero()[0].tolist()) - problems.keys():
        voices, text = recogniser.voices, clips[row].text
        texts = {voice.text for voice in voices if speaker in (None, voice.speaker)}
        cause = "holds too little speech to score"
        if text and not texts & {text, None}:
            who = f"{speaker} has not" if speaker else "nobody has"
            cause = f"{who} enrolled the text {text!r}; {suggest(text, filter(None, texts))}"
        problems[row] = clips[row].problem(cause)
    return problems
