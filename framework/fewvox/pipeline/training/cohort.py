"""Splitting speech into voices and held-out clips, for cohorts and for fitting scorers."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from fewvox.core.errors import InputError
from fewvox.core.seeds import seed_bits
from fewvox.core.sequences import indices_by
from fewvox.pipeline.features.corpus import Corpus, Utterance
from fewvox.pipeline.training.background import Background
from fewvox.pipeline.training.enrolment import Voice, enrol, label_of
from fewvox.pipeline.training.keys import cohort_key
from fewvox.registry.recipes.recipe import Recipe

SHORTEST_SPLIT_SECONDS = 3.0
HELD_OUT_SECONDS = 3.0


class Cohort(NamedTuple):
    """Background speakers, each as a voice and as a clip that the voice has not heard."""

    voices: list[Voice]
    clips: list[Utterance]


class TooFewSpeakersError(InputError):
    """The speech gives no trials between different speakers."""


def cohort_of(recipe: Recipe, background: Background, telephone: bool) -> Cohort:
    """The cohort that the recipe's scorers normalise against."""
    learn = partial(hold_out, recipe, background, telephone=telephone)
    return background.learnt(cohort_key(recipe, telephone), learn)


def hold_out(recipe: Recipe, background: Background, corpus: Corpus, telephone: bool) -> Cohort:
    """Holds out the last take of up to `recipe.cohort` voices, or the end of their only take."""
    facts = corpus.facts
    named = [replace(clip, speaker=clip.speaker or clip.id) for clip in corpus.clips]
    groups = indices_by(label_of(recipe, clip) for clip in named)
    # Voices with a take to spare come first; a hash then picks the same ones on every run.
    chosen = sorted(
        groups, key=lambda label: (len(groups[label]) < 2, seed_bits(0, *label).tolist())
    )
    enrolling, testing = [], []
    for label in chosen[: recipe.cohort]:
        *kept, last = (named[place] for place in groups[label])
        last_facts = facts[groups[label][-1]]
        assert last_facts
        duration = last_facts.duration
        if not kept and not recipe.text_dependent and duration >= SHORTEST_SPLIT_SECONDS:
            cut = last.start + duration - min(HELD_OUT_SECONDS, duration / 2)
            kept, last = [replace(last, end=cut)], replace(last, start=cut)
        enrolling += kept or [last]
        testing += [last] if kept else []
    enrolment, tests = _usable(recipe, Corpus(enrolling)), _usable(recipe, Corpus(testing))
    if len({clip.speaker for clip in tests.clips}) < 2:
        raise TooFewSpeakersError(
            f"the scorers of {recipe.name} need at least two background speakers with two takes "
            f"or {SHORTEST_SPLIT_SECONDS:g} s each; give more speech with --background"
        )
    voices = enrol(recipe, background, enrolment, background.seed, telephone)
    return Cohort(voices, tests.utterances(recipe.features, telephone))


def _usable(recipe: Recipe, corpus: Corpus) -> Corpus:
    """A cut may leave a stretch with no speech, which is nobody's mistake."""
    corpus.analyse(recipe.features)
    return corpus.subset(corpus.canonical_order())
