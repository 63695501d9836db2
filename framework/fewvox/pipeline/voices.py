"""What training hands to scoring: voices, the cohort, and each part's learnt state."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from fewvox.core.bands import Band
from fewvox.core.clips import Clip
from fewvox.core.tags import stored_as
from fewvox.execution.devices import Resident
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.features.entries import CLEAN, Utterance
from fewvox.pipeline.features.transforms import FittedTransforms, transformed
from fewvox.registry.recipes.recipe import Recipe

Label = tuple[str, str | None]
"""A voice's speaker, and its text if the recipe is text-dependent."""


@stored_as("fewvox.voice", formerly="fewvox.pipeline.enrolment:Voice")
class Voice(NamedTuple):
    """One enrolled speaker, or one speaker saying one text."""

    speaker: str
    text: str | None
    seconds: float
    """The speech that it was enrolled on."""
    telephone: bool
    """Whether it was enrolled in the telephone band."""
    states: tuple[Any, ...]
    """What each branch's `Model.enrol` returned."""
    qualities: dict[str, float] = CLEAN
    """The mean of its takes' qualities."""


@stored_as("fewvox.cohort", formerly="fewvox.pipeline.held_out:Cohort")
class Cohort(NamedTuple):
    """Background speakers, each as a voice and as a clip that the voice has not heard."""

    voices: list[Voice]
    clips: list[Utterance]


class BranchState(NamedTuple):
    """What one branch has learnt from the background."""

    transforms: FittedTransforms
    model: Resident


class Learnt(NamedTuple):
    """All that a recipe has learnt from the background in one band, in the order of fitting."""

    branches: tuple[BranchState, ...]
    cohort: Cohort | None = None
    scorers: tuple[Any, ...] = ()


def label_of(recipe: Recipe, clip: Clip | Utterance | Voice) -> Label:
    """The voice that a clip belongs to."""
    return clip.speaker or "", clip.text if recipe.text_dependent else None


def label_order(label: Label) -> tuple[str, str]:
    return label[0], label[1] or ""


def model_input(
    recipe: Recipe, states: Sequence[BranchState], corpus: Corpus, band: Band
) -> list[Utterance]:
    """Every clip as the models receive it: after each branch's feature and transforms."""
    clips = corpus.extract(recipe.features, band)
    if not any(state.transforms for state in states):
        return clips
    branches = (
        transformed(state.transforms, [clip.frames[place] for clip in clips])
        for place, state in enumerate(states)
    )
    return [clip._replace(frames=tuple(own)) for clip, *own in zip(clips, *branches, strict=True)]
