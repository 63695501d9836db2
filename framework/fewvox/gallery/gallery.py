"""The `Gallery` class. What needs JAX is imported on first use, so that listing is quick."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from operator import methodcaller
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fewvox.core.clips import Clip
from fewvox.core.errors import InputError
from fewvox.core.interrupts import interruptible
from fewvox.decisions.rates import IDENTIFY_FALSE_ALARMS, VERIFY_FALSE_ALARMS, check_rate
from fewvox.gallery import database
from fewvox.gallery.results import (
    Check,
    Enrolment,
    Identification,
    Speaker,
    StoredTake,
    Turn,
    Verification,
)
from fewvox.gallery.store import Store, known_name
from fewvox.sources import Source, read_clips

if TYPE_CHECKING:
    from fewvox.gallery.answering import Loaded
    from fewvox.gallery.design import BackgroundLike
    from fewvox.gallery.questions import Question
    from fewvox.gallery.timeline import Listener
    from fewvox.registry.recipes.loading import RecipeLike, Settings
    from fewvox.registry.recipes.recipe import Recipe
    from fewvox.registry.registry import Registry


CLIPS_AT_ONCE = 2048


class Gallery:
    """Enrolled people, in one file. The first `enrol` creates it.

    A source is whatever `fewvox.read_clips` takes, such as a path or `(samples, sample_rate)`.
    The voices stay loaded between calls, and follow any change that is made to the file.
    """

    def __init__(self, path: str | PathLike[str], registry: "Registry | None" = None) -> None:
        self.path, self._registry = Path(path).expanduser().absolute(), registry
        self._loaded: Loaded | None = None

    @interruptible()
    def enrol(
        self,
        source: Source,
        *,
        speaker: str | None = None,
        text: str | None = None,
        channel: int | None = None,
        pattern: str | None = None,
        recipe: "RecipeLike | None" = None,
        settings: "Settings" = None,
        background: "BackgroundLike | None" = None,
        seed: int | None = None,
        turns: str | PathLike[str] | None = None,
        label: str | None = None,
    ) -> list[Enrolment]:
        """Adds all of the clips or none. If no recipe is named, a new gallery gets the best one
        for pass phrases if people repeat the same texts, and else the best for free speech. That
        downloads a network or, failing that, warns and uses an offline recipe.

        With `turns`, an RTTM file, `speaker` is enrolled from where its `label` speaks alone. The
        label is by default their name.
        """
        from fewvox.gallery import editing
        from fewvox.gallery.design import Overrides
        from fewvox.gallery.from_turns import clean_takes

        clips = read_clips(source, speaker=speaker, text=text, channel=channel, pattern=pattern)
        if turns is not None and speaker:
            clips = clean_takes(clips, turns, label or speaker)
        elif turns is not None or label is not None:
            raise InputError("one voice of a recording needs --turns and --speaker")
        overrides = Overrides(recipe, settings, background, seed, pattern)
        return editing.enrol(self.path, clips, text, overrides, self._plugins(recipe))

    def identify(
        self,
        source: Source,
        *,
        text: str | None = None,
        channel: int | None = None,
        pattern: str | None = None,
        top: int = 3,
        closed_set: bool = False,
        false_alarms: float = IDENTIFY_FALSE_ALARMS,
        learn: bool = False,
    ) -> list[Identification]:
        """An answer for each clip, in order. `false_alarms` is the share of strangers' clips that
        may get a name; with `closed_set`, every clip gets one. With `learn`, the clips that it is
        sure of are kept as takes, and each answer uses those before it."""
        from fewvox.gallery.questions import Who

        if top < 1:
            raise InputError(f"top must be at least 1, not {top}")
        rate = None if closed_set else check_rate(false_alarms)
        clips = read_clips(source, text=text, channel=channel, pattern=pattern, allow_missing=True)
        return self._answer(clips, Who(top, rate), learn)

    def verify(
        self,
        speaker: str,
        source: Source,
        *,
        text: str | None = None,
        channel: int | None = None,
        false_alarms: float = VERIFY_FALSE_ALARMS,
        learn: bool = False,
    ) -> Verification:
        """Whether one clip is `speaker`'s. A clip that cannot be used raises `InputError`."""
        clips = read_clips(source, text=text, channel=channel)
        if len(clips) != 1:
            raise InputError(f"verify takes one clip, not {len(clips)}; use verify_each")
        [answer] = self.verify_each(speaker, clips, false_alarms=false_alarms, learn=learn)
        if answer.error:
            raise InputError(answer.error)
        return answer

    def verify_each(
        self,
        speaker: str,
        source: Source,
        *,
        text: str | None = None,
        channel: int | None = None,
        pattern: str | None = None,
        false_alarms: float = VERIFY_FALSE_ALARMS,
        learn: bool = False,
    ) -> list[Verification]:
        """Tests the same claim on each clip."""
        from fewvox.gallery.questions import Claim

        rate = check_rate(false_alarms)
        clips = read_clips(source, text=text, channel=channel, pattern=pattern, allow_missing=True)
        return self._answer(clips, Claim(self.path, speaker, rate), learn)

    def listen(
        self,
        sample_rate: int,
        *,
        closed_set: bool = False,
        false_alarms: float = IDENTIFY_FALSE_ALARMS,
    ) -> "Listener":
        """Says who speaks when, in audio that is fed to it chunk by chunk."""
        return self._listeners(sample_rate, closed_set, false_alarms)()

    def timeline(
        self,
        source: Source,
        *,
        channel: int | None = None,
        closed_set: bool = False,
        false_alarms: float = IDENTIFY_FALSE_ALARMS,
    ) -> Iterator[Turn]:
        """The turns in one recording of any length, each as soon as it has ended."""
        clips = read_clips(source, channel=channel)
        if len(clips) != 1:
            raise InputError(f"a timeline is of one recording, not {len(clips)}")
        return next(self.timelines(clips, closed_set=closed_set, false_alarms=false_alarms))

    def timelines(
        self,
        source: Source,
        *,
        channel: int | None = None,
        closed_set: bool = False,
        false_alarms: float = IDENTIFY_FALSE_ALARMS,
    ) -> Iterator[Iterator[Turn]]:
        """The `timeline` of each recording in turn. A stranger keeps one label in them all."""
        from fewvox.gallery.timeline import follow
        from fewvox.pipeline.features.decoding import decoding_rate

        listener = self._listeners(decoding_rate(self.recipe.features), closed_set, false_alarms)
        return (follow(clip, listener()) for clip in read_clips(source, channel=channel))

    def warm_up(self) -> None:
        """Loads and compiles now all that a first clip of any length or band would wait for."""
        from fewvox.gallery.warming import warm_up

        self._retrying(lambda loaded: warm_up(loaded.recogniser))

    @property
    def recipe(self) -> "Recipe":
        """The recipe that its voices were enrolled with."""
        return self._current().design.recipe

    def speakers(self) -> list[Speaker]:
        """Everyone, by name."""
        with self._reading() as store:
            store.verify()
            return store.speakers()

    def takes(self, speaker: str | None = None) -> list[StoredTake]:
        """The takes of one speaker, or of everyone, by name and then oldest first."""
        with self._reading() as store:
            store.verify()
            takes = store.listed_takes()
        if speaker is None:
            return takes
        speaker = known_name(self.path, speaker, {take.speaker for take in takes})
        return [take for take in takes if take.speaker == speaker]

    def check(self, *, false_alarms: float = IDENTIFY_FALSE_ALARMS) -> Check:
        """Estimates the errors by holding out each part of the enrolment speech in turn."""
        from fewvox.gallery.checking import check

        check_rate(false_alarms)
        return self._retrying(lambda loaded: check(loaded, false_alarms))

    @interruptible()
    def rename(self, old: str, new: str, *, merge: bool = False) -> None:
        """With `merge`, `new` may be someone already enrolled, who gains the takes."""
        from fewvox.gallery import editing

        editing.rename(self.path, old, new, merge, self._plugins())

    @interruptible()
    def remove(self, *speakers: str, take: str | None = None, learnt: bool = False) -> None:
        """Erases from the file their names, their audio, and all that was learnt from it.

        With `take`, an id from `takes`, it erases only that take of one speaker. With `learnt`, it
        erases only their learnt takes, or everyone's if nobody is named.
        """
        from fewvox.gallery import editing

        if take is not None and (learnt or len(speakers) != 1):
            raise InputError("--take needs one speaker, and cannot go with --learnt")
        editing.remove(self.path, speakers, take, learnt, self._plugins())
        self._loaded = None

    @interruptible()
    def refit(
        self,
        recipe: "RecipeLike | None" = None,
        *,
        settings: "Settings" = None,
        background: "BackgroundLike | None" = None,
        seed: int | None = None,
        pattern: str | None = None,
        drop_background: bool = False,
    ) -> None:
        """Enrols everyone again from the stored audio, changing what is given.

        A background that the gallery was given is kept. If it does not suit, that is an error,
        unless `background` replaces it or `drop_background` lets the recipe use its own.
        """
        from fewvox.gallery import editing
        from fewvox.gallery.design import Overrides

        overrides = Overrides(recipe, settings, background, seed, pattern, drop_background)
        editing.refit(self.path, overrides, self._plugins(recipe))

    def _listeners(
        self, sample_rate: int, closed_set: bool, false_alarms: float
    ) -> "Callable[[], Listener]":
        """Makes listeners that know the same strangers."""
        from fewvox.diarization.choosing import build_clusterer
        from fewvox.diarization.strangers import LiveStrangers
        from fewvox.gallery.questions import Who
        from fewvox.gallery.timeline import Listener

        check_rate(false_alarms)
        who, loaded = Who(1, None if closed_set else false_alarms), self._current()
        strangers = LiveStrangers(build_clusterer(self._plugins()), set(loaded.recogniser.speakers))

        def identify(corpus: Any) -> list[Identification]:
            return self._retrying(methodcaller("answer", corpus, who))

        return partial(Listener, identify, sample_rate, loaded.design.recipe, strangers)

    def _plugins(self, recipe: Any = None) -> "Registry":
        from fewvox.registry.registry import installed

        self._registry = self._registry or getattr(recipe, "registry", None)
        return self._registry or installed()

    @contextmanager
    def _reading(self) -> Iterator[Store]:
        with database.reading(self.path) as connection:
            yield Store(connection, self.path)

    def _current(self) -> "Loaded":
        from fewvox.gallery.answering import Loaded

        registry = self._plugins()
        with self._reading() as store:
            loaded = self._loaded
            if not loaded or loaded.revision != store.part("revision"):
                loaded = self._loaded = Loaded.read(store, registry)
            return loaded

    def _retrying[Result](self, ask: "Callable[[Loaded], Result]") -> Result:
        from fewvox.gallery.answering import ChangedError

        while True:
            with suppress(ChangedError):
                return ask(self._current())

    def _answer[Answer: (Identification, Verification)](
        self, clips: Sequence[Clip], question: "Question[Answer]", learn: bool
    ) -> list[Answer]:
        from fewvox.gallery.takes import rereadable
        from fewvox.pipeline.features.corpus import Corpus

        answers: dict[int, Answer] = {}
        usable: dict[int, Clip] = {}
        for index, clip in enumerate(clips):
            try:
                usable[index] = rereadable(clip)
            except InputError as error:
                answers[index] = question.refuse(clip, str(error))
        places = list(usable)
        for start in range(0, len(places), CLIPS_AT_ONCE):
            chunk = places[start : start + CLIPS_AT_ONCE]
            part = [usable[index] for index in chunk]
            if learn:
                found = self._learn(part, question)
            else:
                found = self._retrying(methodcaller("answer", Corpus(part), question))
            answers.update(zip(chunk, found, strict=True))
        return [answers[index] for index in range(len(clips))]

    @interruptible()
    def _learn[Answer: (Identification, Verification)](
        self, clips: Sequence[Clip], question: "Question[Answer]"
    ) -> list[Answer]:
        from fewvox.gallery.editing import changing
        from fewvox.gallery.learning import answer_and_learn

        with changing(self.path) as store:
            return answer_and_learn(store, self._current(), clips, question)
