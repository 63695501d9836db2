"""Learning from use: clips that a gallery is sure of become takes, as it answers them in order.

Only a speaker's enrolled takes can vouch for a clip. So every learnt take is close to those, and
no chain of learnt takes can lead a voice away from them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fewvox.core.bands import Band
from fewvox.core.clips import Clip
from fewvox.core.errors import InputError
from fewvox.decisions import Judge
from fewvox.decisions.folds import reenrolled_voices
from fewvox.gallery.answering import Loaded
from fewvox.gallery.doubts import MOST_DOUBTS, read_doubts, write_doubts
from fewvox.gallery.fitting import fit
from fewvox.gallery.questions import Question
from fewvox.gallery.results import Identification, Verification
from fewvox.gallery.second_voices import keep_main_voices
from fewvox.gallery.store import Store
from fewvox.gallery.takes import Take, record
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.features.decoding import detect_with
from fewvox.pipeline.recogniser import Recogniser

MOST_LEARNT = 16
"""For each speaker. The oldest makes way."""
LONGEST_SECONDS = 10
SURE, DOUBTFUL = 2e-3, 0.01
"""The false-alarm rates at which a clip would pass as a claim against the enrolled takes."""
LEAST_CONFIDENCE = 0.9
CLIPS_AT_ONCE = 16


def answer_and_learn[Answer: (Identification, Verification)](
    store: Store, loaded: Loaded, clips: Sequence[Clip], question: Question[Answer]
) -> list[Answer]:
    """`store` is the transaction in which `loaded` is current, and gets what was learnt."""
    learner, recipe = _Learner(store, loaded), loaded.design.recipe
    corpus = Corpus(clips, recipe.detector)
    corpus.analyse(recipe.features)
    answers: list[Answer] = []
    while (start := len(answers)) < len(clips):
        part = corpus.subset(range(start, min(start + CLIPS_AT_ONCE, len(clips))))
        scores = learner.recogniser.score(part)
        for row, answer in enumerate(
            question.answer(learner.recogniser, learner.judge, part, scores)
        ):
            is_learnt = not answer.error and learner.consider(
                part.subset([row]), scores[row], question.named(answer)
            )
            answers.append(replace(answer, learnt=is_learnt))
            if is_learnt:  # The clips after it are scored again.
                break
    learner.write(store)
    return answers


class _Heard(NamedTuple):
    take: Take
    corpus: Corpus
    """Of that one take. It keeps the frames, so that enrolling again is quick."""


class _Learner:
    """The gallery as it stands after the clips so far. Nothing is stored until `write`."""

    def __init__(self, store: Store, loaded: Loaded) -> None:
        self._loaded, self._recipe = loaded, loaded.design.recipe
        self.recogniser, self.judge = loaded.recogniser, loaded.judge
        self._findings, self._doubts = loaded.judge.findings(), read_doubts(store)
        self._digests = {take.digest for take in loaded.takes}
        self._changed: dict[str, list[_Heard]] = {}
        self._anchors: dict[str, tuple[Recogniser, Judge]] = {}

    def consider(self, clip: Corpus, scores: np.ndarray, named: str | None) -> bool:
        """Learns the one clip of that corpus if it is surely the `named` speaker's."""
        place = int(scores.argmax())
        speaker = self.recogniser.speakers[place]
        if not _passes(self.judge, clip, scores, place, DOUBTFUL):
            return False
        if not self._is_vouched_for(clip, place):
            self._doubts[speaker] = min(self._doubts[speaker] + 1, MOST_DOUBTS)
            return False
        if self._doubts[speaker]:
            self._doubts[speaker] -= 1
            return False
        is_clear = self.judge.confidences(clip, scores[None])[0] >= LEAST_CONFIDENCE
        return bool(named == speaker and is_clear) and self._learn(clip, place)

    def write(self, store: Store) -> None:
        write_doubts(store, self._doubts)
        if not self._changed:
            return
        before = self._loaded.takes
        takes = [take for take in before if take.speaker not in self._changed]
        takes += [each.take for own in self._changed.values() for each in own]
        voices = (voice for voice in store.voices() if voice.speaker not in self._changed)
        fitted = fit(self._loaded.design, takes, voices, self._findings)
        store.delete_takes(_missing(before, takes))
        store.add_takes(_missing(takes, before))
        fitted.write(store)

    def _is_vouched_for(self, clip: Corpus, place: int) -> bool:
        """Whether the speaker's enrolled takes alone would accept the clip at the rate `SURE`."""
        speaker = self.recogniser.speakers[place]
        if speaker not in self._anchors:
            own = self._takes_of(speaker)
            anchor = self._loaded.recogniser, self._loaded.judge
            if len(enrolled := [each for each in own if not each.take.learnt]) < len(own):
                anchor = self._enrolled_again(self._loaded.recogniser, speaker, {speaker: enrolled})
            self._anchors[speaker] = anchor
        recogniser, judge = self._anchors[speaker]
        return _passes(judge, clip, recogniser.score(clip)[0], place, SURE)

    def _learn(self, clip: Corpus, place: int) -> bool:
        speaker, [source], [facts] = self.recogniser.speakers[place], clip.clips, clip.facts
        voices = [voice for voice in self.recogniser.voices if voice.speaker == speaker]
        voices = [voice for voice in voices if voice.text == source.text] or voices
        # Takes of the other band could outvote the enrolled ones, and change the voice's band.
        if not facts or len(voices) > 1 or voices[0].telephone != facts.narrowband:
            return False
        if facts.duration > LONGEST_SECONDS:
            clip = Corpus([replace(source, end=source.start + LONGEST_SECONDS)], clip.detector)
            if not self._is_vouched_for(clip, place):
                return False
        clip = clip.relabelled(speaker, voices[0].text)
        if not (take := self._as_take(clip.clips[0])):
            return False
        own = [*self._takes_of(speaker), _Heard(take, clip)]
        learnt = [each for each in own if each.take.learnt][-MOST_LEARNT:]
        self._changed[speaker] = [each for each in own if not each.take.learnt] + learnt
        self._digests.add(take.digest)
        self.recogniser, self.judge = self._enrolled_again(self.recogniser, speaker, self._changed)
        return True

    def _as_take(self, clip: Clip) -> Take | None:
        """None for a recording that the gallery already has, or that holds a second voice."""
        try:
            with record([clip], detect_with(self._recipe.detector)) as [take]:
                take = replace(take, flac=partial(bytes, take.flac()), learnt=True)
        except InputError:
            return None
        if take.digest in self._digests:
            return None
        [kept] = keep_main_voices(self._loaded.design, [take], [])
        return None if kept.removed_seconds else take

    def _enrolled_again(
        self, recogniser: Recogniser, speaker: str, changed: Mapping[str, list[_Heard]]
    ) -> tuple[Recogniser, Judge]:
        """With new voices for that speaker. `changed` has all who differ from the file's."""
        loaded, seed = self._loaded, self._loaded.design.seed
        takes = Corpus.joined([each.corpus for own in changed.values() for each in own])
        own = Corpus.joined([each.corpus for each in changed[speaker]])
        narrow = loaded.recogniser.in_telephone_band
        recogniser = Recogniser(
            self._recipe,
            recogniser.background,
            reenrolled_voices(recogniser, recogniser.voices, own, seed, None),
            lambda labels: reenrolled_voices(
                loaded.recogniser, narrow(labels), takes, seed, Band.TELEPHONE
            ),
        )
        rest = (place for place, take in enumerate(loaded.takes) if take.speaker not in changed)
        everyone = Corpus.joined([takes, loaded.corpus.subset(rest)])
        found = self.judge.findings() if changed is self._changed else self._findings
        return recogniser, Judge.resume(recogniser, everyone, found.forgetting({speaker}))

    def _takes_of(self, speaker: str) -> list[_Heard]:
        loaded = self._loaded
        return self._changed.get(speaker) or [
            _Heard(take, Corpus([take.clip], self._recipe.detector))
            for take in loaded.takes
            if take.speaker == speaker
        ]


def _passes(judge: Judge, clip: Corpus, scores: np.ndarray, place: int, rate: float) -> bool:
    return bool(scores[place] > judge.thresholds(clip, scores[None], rate, place)[0])


def _missing(takes: Sequence[Take], others: Sequence[Take]) -> list[Take]:
    known = set(map(id, others))
    return [take for take in takes if id(take) not in known]
