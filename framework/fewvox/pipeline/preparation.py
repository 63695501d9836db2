"""The pipeline's stages on their own: frames and embeddings to export, and backgrounds to keep."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter
from os import PathLike

import numpy as np

from fewvox.audio import check_clips
from fewvox.core.bands import Band
from fewvox.core.errors import InputError
from fewvox.core.files import check_writable
from fewvox.pipeline.embedder import Embedder, embedding_branches
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.training.background import Background
from fewvox.pipeline.training.fitting import check_cohort_is_used, learn, warn_of_unused_background
from fewvox.pipeline.training.scorers import trains_models
from fewvox.pipeline.training.separate_cohort import SeparateCohort, read_cohort
from fewvox.registry.recipes.added_scorers import load_with_scorers
from fewvox.registry.recipes.loading import RecipeLike, Settings, load_recipe
from fewvox.registry.recipes.recipe import Recipe
from fewvox.sources import Source, read_clips


def extract_features(
    recipe: RecipeLike,
    source: Source,
    *,
    branch: str | None = None,
    settings: Settings = None,
    pattern: str | None = None,
) -> Iterator[tuple[str, np.ndarray]]:
    """Yields each clip's id and its `[frames, dim]` features, before any transform. If the recipe
    has several branches, name the `branch`."""
    recipe = load_recipe(recipe, settings)
    recipe = replace(recipe, branches=(recipe.choose_branch(branch, recipe.branches, "branches"),))
    found = _for_each_clip(recipe, _corpus(recipe, source, pattern), partial(_frames, recipe))
    yield from (named for _, named in found)


def extract_embeddings(
    recipe: RecipeLike,
    source: Source,
    *,
    branch: str | None = None,
    background: Source | Background | None = None,
    settings: Settings = None,
    pattern: str | None = None,
    seed: int = 0,
) -> Iterator[tuple[str, np.ndarray]]:
    """Yields each clip's id and its speaker embedding, in order, from a model that has `embed`.

    If several branches have one, name the `branch`. A model that learns needs a `background`,
    unless the recipe ships one. All clips are analysed in the wide band, so that they compare.
    """
    recipe = load_recipe(recipe, settings)
    able = embedding_branches(recipe) or recipe.branches[:1]
    chosen = recipe.choose_branch(branch, able, "embeddings")
    corpus = _corpus(recipe, source, pattern)
    embedder = Embedder(recipe, chosen, background, seed, pattern)
    found = _for_each_clip(embedder.recipe, corpus, embedder)
    yield from (named for _, named in sorted(found, key=itemgetter(0)))


def train_background(
    recipe: RecipeLike,
    source: Source | None = None,
    *,
    cohort: Source | None = None,
    output: str | PathLike[str] | None = None,
    half: bool = False,
    settings: Settings = None,
    scorers: Iterable[str] = (),
    pattern: str | None = None,
    seed: int = 0,
) -> Background:
    """Trains all that the recipe learns from other people's speech, in both bands, and saves it
    to `output` if that is given. `half` stores large arrays as float16.

    The scorers, with any added in `scorers`, learn from `cohort` if that is given. Then `source`
    may be left out, and the models keep the background that the recipe ships with.
    """
    [recipe] = load_with_scorers([recipe], scorers, settings)
    if output is not None:
        check_writable(output)
    background = _untrained(recipe, source, cohort, pattern, seed)
    for band in Band:
        learn(recipe, background, band)
    if not (trained := background.in_use()).states:
        raise InputError(f"{recipe.name} learns nothing from a background")
    if output is not None:
        trained.save(output, half=half)
    return trained


def _untrained(
    recipe: Recipe, source: Source | None, cohort: Source | None, pattern: str | None, seed: int
) -> Background:
    given = None if source is None else Background(_corpus(recipe, source, pattern), seed=seed)
    if cohort is None:
        if given is None:
            raise InputError("there is no speech to learn from; give a source, or a cohort")
        return given
    check_cohort_is_used([recipe])
    if given:
        warn_of_unused_background([recipe], has_cohort=True)
    models = None
    if trains_models(recipe) and not (models := given or Background.shipped_with(recipe)):
        raise InputError(f"{recipe.name} ships no background, so its models need speech too")
    return SeparateCohort(_corpus(recipe, read_cohort(cohort, pattern), None), models, seed)


def _corpus(recipe: Recipe, source: Source, pattern: str | None) -> Corpus:
    clips = read_clips(source, pattern=pattern)
    if problems := check_clips(clips):
        raise InputError(*problems)
    return Corpus(clips, recipe.detector)


def _for_each_clip(
    recipe: Recipe, corpus: Corpus, compute: Callable[[Corpus], Sequence[np.ndarray]]
) -> Iterator[tuple[int, tuple[str, np.ndarray]]]:
    """Each clip's position, with its id and its array. The segments of a file come together."""
    clips = corpus.clips
    decode = partial(Corpus.decode, features=recipe.features, telephone=Band.WIDE)
    for chunk, found in corpus.map(partial(_if_usable, decode, compute), ahead=decode):
        for index, array in zip(chunk, found, strict=False):
            yield index, (clips[index].id, array)
    corpus.refuse_problems()


def _if_usable(decode: Callable, compute: Callable, corpus: Corpus) -> Sequence[np.ndarray]:
    decode(corpus)
    return [] if corpus.problems else compute(corpus)


def _frames(recipe: Recipe, corpus: Corpus) -> list[np.ndarray]:
    return [clip.frames[0] for clip in corpus.utterances(recipe.features, Band.WIDE)]
