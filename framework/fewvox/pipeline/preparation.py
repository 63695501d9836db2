"""The pipeline's first stages on their own: frames to export, and backgrounds to keep."""

from collections.abc import Iterator
from functools import partial
from os import PathLike

import numpy as np

from fewvox.audio import check_clips
from fewvox.core.errors import InputError, suggest
from fewvox.core.files import check_writable
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.training.background import Background
from fewvox.pipeline.training.scorers import learn_background
from fewvox.registry.recipes.loading import RecipeLike, Settings, load_recipe
from fewvox.registry.recipes.recipe import Branch, Recipe
from fewvox.sources import Source, read_clips


def extract_features(
    recipe: RecipeLike,
    source: Source,
    *,
    branch: str | None = None,
    settings: Settings = None,
    pattern: str | None = None,
) -> Iterator[tuple[str, np.ndarray]]:
    """Each clip's id and its frames, from the named branch or else the first."""
    feature = _branch(load_recipe(recipe, settings), branch).feature
    corpus = _checked_corpus(source, pattern)
    clips = corpus.clips
    for chunk, found in corpus.map(partial(_frames_of_usable, [feature])):
        yield from ((clips[index].id, frames) for index, frames in zip(chunk, found, strict=False))
    corpus.refuse_problems()


def train_background(
    recipe: RecipeLike,
    source: Source,
    *,
    output: str | PathLike[str] | None = None,
    half: bool = False,
    settings: Settings = None,
    pattern: str | None = None,
    seed: int = 0,
) -> Background:
    """Learns all that the recipe takes from other people's speech, for both bands."""
    recipe = load_recipe(recipe, settings)
    if output is not None:
        check_writable(output)
    background = Background(_checked_corpus(source, pattern), seed=seed)
    for telephone in (False, True):
        learn_background(recipe, background, telephone)
    if not background.states:
        raise InputError(f"{recipe.name} learns nothing from a background")
    if output is not None:
        background.save(output, half=half)
    return Background(states=background.states, roster=background.roster)


def _branch(recipe: Recipe, name: str | None) -> Branch:
    branches = {branch.name: branch for branch in recipe.branches}
    if name is not None and name not in branches:
        raise InputError(f"{recipe.name} has no branch {name!r}; {suggest(name, branches)}")
    return branches[name] if name else recipe.branches[0]


def _checked_corpus(source: Source, pattern: str | None) -> Corpus:
    clips = read_clips(source, pattern=pattern)
    if problems := check_clips(clips):
        raise InputError(*problems)
    return Corpus(clips)


def _frames_of_usable(features: list, corpus: Corpus) -> list[np.ndarray]:
    corpus.decode(features, telephone=False)
    if corpus.problems:
        return []
    return [utterance.frames[0] for utterance in corpus.utterances(features, telephone=False)]
