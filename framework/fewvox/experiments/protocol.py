"""The recordings of an experiment, read and checked before any long work."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from fewvox import sources
from fewvox.audio import NoSpeech, check_clips
from fewvox.core.clips import Clip
from fewvox.core.errors import FewvoxWarning, InputError, suggest
from fewvox.core.sequences import indices_by
from fewvox.execution.context import current
from fewvox.experiments.leaks import warn_of_shared_audio
from fewvox.interfaces.detector import Detector
from fewvox.measures.detection import TARGET_PRIOR, check_target_prior
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.scoring.raw import Candidates
from fewvox.pipeline.training.background import Background
from fewvox.pipeline.training.fitting import (
    check_cohort_is_used,
    uses_cohort,
    warn_of_unused_background,
)
from fewvox.pipeline.training.scorers import trains_models
from fewvox.pipeline.training.separate_cohort import SeparateCohort, read_cohort
from fewvox.registry.recipes.recipe import Recipe
from fewvox.sources import Source


@dataclass(frozen=True, eq=False)
class Protocol:
    """Who is enrolled and who is tested. Recipes that run on one protocol share its features."""

    enrol: Corpus
    test: Corpus
    strangers: Corpus | None = None
    background: Background | None = None
    trials: sources.TrialList | None = None
    seed: int = 0
    cohort: Corpus | None = None
    target_prior: float = TARGET_PRIOR
    condition: str = ""
    """How the test clips have been degraded, in words."""
    original: "Protocol | None" = None
    """The protocol whose clips these were cut or degraded from."""
    _backgrounds: dict[tuple, Background] = field(default_factory=dict)
    """Shared with its variations, so that nothing is learnt twice."""

    @classmethod
    def read(
        cls,
        recipes: Sequence[Recipe],
        enrol: Source,
        test: Source,
        *,
        strangers: Source | None = None,
        background: Source | Background | None = None,
        cohort: Source | None = None,
        trials: str | os.PathLike[str] | None = None,
        pattern: str | None = None,
        seed: int = 0,
        target_prior: float = TARGET_PRIOR,
    ) -> Self:
        """Raises one error for all that is wrong with the lists, or else with the audio."""
        check_target_prior(target_prior)
        if cohort is not None:
            check_cohort_is_used(recipes)
        problems: list[str] = []

        def attempt(read: Callable[..., Any], source: Any, *arguments: Any) -> Any:
            try:
                return None if source is None else read(source, *arguments)
            except InputError as error:
                problems.extend(error.problems)
                return None

        def read_clips(source: Source) -> list[Clip]:
            # A missing file is reported below, so that it hides no other fault of its list.
            return sources.read_clips(source, pattern=pattern, allow_missing=True)

        enrol_clips, test_clips = attempt(read_clips, enrol), attempt(read_clips, test)
        stranger_clips = attempt(read_clips, strangers)
        others = attempt(Background.open, background, seed, pattern)
        cohort_clips = attempt(read_cohort, cohort, pattern)
        listed = attempt(sources.read_trials, trials)
        if enrol_clips and test_clips:
            if trials is None:
                problems += _label_problems(recipes, enrol_clips, test_clips)
            elif matched := attempt(sources.match_trials, listed, enrol_clips, test_clips):
                enrol_clips, test_clips = matched.enrol, matched.test
        if listed and (listed.targets.all() or not listed.targets.any()):
            problems.append(f"{trials}: needs both target and nontarget trials")
        if listed and strangers is not None:
            problems.append("strangers cannot join a trial list; list them as nontarget trials")
        background_clips = others.corpus.clips if others and others.corpus else None
        for clips in (enrol_clips, test_clips, stranger_clips, background_clips, cohort_clips):
            problems += check_clips(clips or [])
        if problems:
            raise InputError(*dict.fromkeys(problems))
        if others:
            warn_of_unused_background(recipes, has_cohort=cohort is not None)
        protocol = cls(
            enrol=Corpus(enrol_clips),
            test=Corpus(test_clips),
            strangers=Corpus(stranger_clips) if stranger_clips else None,
            background=others,
            trials=listed,
            seed=seed,
            cohort=Corpus(cohort_clips) if cohort_clips else None,
            target_prior=float(target_prior),
        )
        return protocol._screened(recipes[0])

    def for_recipe(self, recipe: Recipe) -> Self:
        """This protocol, or the same recordings as the recipe's detector hears them."""
        if recipe.detector == self.enrol.detector:
            return self
        if recipe.detector not in self._by_detector:
            others = self.background
            if others and others.corpus:
                others = Background(Corpus(others.corpus.clips), seed=others.seed)
            fresh = replace(
                self,
                enrol=Corpus(self.enrol.clips),
                test=Corpus(self.test.clips),
                strangers=self.strangers and Corpus(self.strangers.clips),
                background=others,
                cohort=self.cohort and Corpus(self.cohort.clips),
                _backgrounds={},
            )
            self._by_detector[recipe.detector] = fresh._screened(recipe)
        return self._by_detector[recipe.detector]

    @cached_property
    def _by_detector(self) -> dict[Detector, Self]:
        return {}

    @cached_property
    def speakers(self) -> list[str]:
        """The enrolled names, in the order of a trial list, or else sorted."""
        if self.trials:
            return self.trials.enrol_names
        return sorted({clip.speaker or "" for clip in self.enrol.clips})

    @cached_property
    def truth(self) -> np.ndarray:
        """For each test clip, its speaker's place in `speakers`."""
        places = {speaker: place for place, speaker in enumerate(self.speakers)}
        return np.array([places[clip.speaker or ""] for clip in self.test.clips])

    def background_for(self, recipe: Recipe) -> Background:
        """The one given, or else the recipe's own, or else the enrolment speech; with the cohort,
        if there is one and the recipe's scorers use it."""
        if not (self.cohort and uses_cohort(recipe)):
            return self._given_or_default(recipe)
        models = self._given_or_default(recipe) if trains_models(recipe) else None
        cohort, seed = self.cohort, self.seed
        return self._kept((cohort, models), lambda: SeparateCohort(cohort, models, seed))

    def _given_or_default(self, recipe: Recipe) -> Background:
        def default() -> Background:
            spoken = self.enrol.subset(self.enrol.canonical_order())
            return Background.shipped_with(recipe) or Background(spoken, seed=self.seed)

        key = (recipe.name, recipe.background) if recipe.background else (self.enrol,)
        return self.background or self._kept(key, default)

    def _kept(self, key: tuple, make: Callable[[], Background]) -> Background:
        if key not in self._backgrounds:
            self._backgrounds[key] = make()
        return self._backgrounds[key]

    def _screened(self, recipe: Recipe) -> Self:
        background = self.background.use(recipe.detector).corpus if self.background else None
        corpora = [each for each in (self.enrol, self.test, self.strangers, background) if each]
        for corpus in corpora:
            # Frames that a cluster extracts stay on its workers, so here it only decodes.
            corpus.use(recipe.detector).analyse(() if current().cluster else recipe.features)
        if self.cohort:  # Few of its clips may be needed, and they are cut before extraction.
            self.cohort.use(recipe.detector).analyse()
            corpora.append(self.cohort)
        problems = [problem for corpus in corpora for problem in corpus.problems.values()]
        if not all(isinstance(problem, NoSpeech) for problem in problems):
            raise InputError(*dict.fromkeys(problems))
        warn_of_shared_audio(self.enrol, self.test, "enrolment", self.trials)
        for heard, role in (background, "background"), (self.cohort, "cohort"):
            if heard:
                warn_of_shared_audio(heard, self.test, role)
        if self.strangers is None:
            return self
        if known := {clip.speaker or "" for clip in self.strangers.clips} & set(self.speakers):
            message = f"{len(known)} of the strangers are enrolled, such as {min(known)!r}"
            warnings.warn(message, FewvoxWarning, stacklevel=2)
        return replace(self, strangers=self.strangers.spoken())


def _label_problems(
    recipes: Sequence[Recipe], enrol: Sequence[Clip], test: Sequence[Clip]
) -> Iterator[str]:
    """A line for each speaker, or speaker and text, that is missing, at its first clip."""
    advice = "give each speaker a folder, list the clips in a manifest, or use --pattern"
    for clips in (enrol, test):
        if unnamed := [clip for clip in clips if not clip.speaker]:
            yield _once_for_all(unnamed, f"has no speaker; {advice}")
    texts = {
        speaker: Candidates([enrol[index].text for index in group])
        for speaker, group in indices_by(clip.speaker for clip in enrol).items()
        if speaker
    }
    by_text = any(recipe.text_dependent for recipe in recipes)
    labels = ((c.speaker, c.text if by_text and c.speaker in texts else None) for c in test)
    for (speaker, text), group in indices_by(labels).items():
        if not speaker or not texts:
            continue
        if speaker not in texts:
            cause = f"the speaker {speaker!r} is not enrolled; {suggest(speaker, texts)}"
        elif not texts[speaker].mask([text]).any():
            cause = f"{speaker!r} did not enrol the text {text!r}"
        else:
            continue
        yield _once_for_all([test[index] for index in group], cause)


def _once_for_all(clips: Sequence[Clip], cause: str) -> str:
    return clips[0].problem(cause + (f" (and {len(clips) - 1} more like it)" if clips[1:] else ""))
