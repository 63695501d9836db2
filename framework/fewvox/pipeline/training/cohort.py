"""Splitting speech into voices and held-out clips, for cohorts and for fitting scorers."""

from dataclasses import replace
from functools import partial

from fewvox.core.bands import Band
from fewvox.core.clips import Clip
from fewvox.core.errors import InputError
from fewvox.core.seeds import seed_bits
from fewvox.core.sequences import indices_by
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.scoring.chain import needs_cohort
from fewvox.pipeline.training.background import Background
from fewvox.pipeline.training.enrolment import enrol
from fewvox.pipeline.training.keys import cohort_key
from fewvox.pipeline.training.separate_cohort import SeparateCohort
from fewvox.pipeline.voices import Cohort, Learnt, label_of, model_input
from fewvox.registry.recipes.recipe import Recipe

SHORTEST_SPLIT_SECONDS = 3.0
HELD_OUT_SECONDS = 3.0


class TooFewSpeakersError(InputError):
    """The speech gives no trials between different speakers."""


def before_scorers(recipe: Recipe, background: Background, band: Band) -> Learnt:
    """The branches' states, and the cohort if the recipe's scorers normalise against one."""
    states, cohort = background.branch_states(recipe, band), None
    if needs_cohort(recipe.scorers):
        learn = partial(hold_out, recipe, background, band=band)
        cohort = background.learnt(*cohort_key(recipe, band), learn)
    return Learnt(states, cohort)


def hold_out(recipe: Recipe, background: Background, corpus: Corpus, band: Band) -> Cohort:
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
    enrolment, tests = _usable(recipe, enrolling), _usable(recipe, testing)
    if len({clip.speaker for clip in tests.clips}) < 2:
        role = "cohort" if isinstance(background, SeparateCohort) else "background"
        raise TooFewSpeakersError(
            f"the scorers of {recipe.name} need at least two {role} speakers with two takes "
            f"or {SHORTEST_SPLIT_SECONDS:g} s each; give more speech with --{role}"
        )
    voices = enrol(recipe, background, enrolment, background.seed, band)
    clips = model_input(recipe, background.branch_states(recipe, band), tests, band)
    return Cohort(voices, [clip.on_host() for clip in clips])


def _usable(recipe: Recipe, clips: list[Clip]) -> Corpus:
    """A cut may leave a stretch with no speech, which is nobody's mistake."""
    corpus = Corpus(clips, recipe.detector)
    corpus.analyse(recipe.features)
    return corpus.subset(corpus.canonical_order())
