"""Fitting a recipe's scorers, on trials among speakers whom its models have not heard."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np

from fewvox.core.errors import FewvoxWarning, InputError
from fewvox.core.seeds import seed_bits
from fewvox.core.sequences import indices_by
from fewvox.interfaces.plugin import blaming, implements
from fewvox.interfaces.scorer import CohortScores, Scorer, Scores
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.scoring.back_end import BackEnd, same_speaker
from fewvox.pipeline.scoring.chain import apply_step, needs_cohort, transforms_cohort
from fewvox.pipeline.training.background import Background, trains_models
from fewvox.pipeline.training.cohort import Cohort, TooFewSpeakersError, cohort_of, hold_out
from fewvox.pipeline.training.keys import scorers_key
from fewvox.registry.recipes.recipe import Recipe

MOST_FOLDS = 3


class _Fold(NamedTuple):
    scores: Scores
    within: Scores | None
    targets: np.ndarray


def uses_background(recipe: Recipe) -> bool:
    """Whether any part of the recipe learns from other people's speech."""
    return trains_models(recipe) or needs_cohort(recipe.scorers) or _has_fitted_scorers(recipe)


def warn_of_unused_background(recipes: Sequence[Recipe]) -> None:
    """Names the recipes on which a background that the user gave has no effect."""
    using = {recipe.name for recipe in recipes if uses_background(recipe)}
    if names := dict.fromkeys(recipe.name for recipe in recipes if recipe.name not in using):
        message = f"the background is not used by {', '.join(names)}: no part learns from one"
        warnings.warn(message, FewvoxWarning, stacklevel=2)


def learn_background(recipe: Recipe, background: Background, telephone: bool) -> None:
    """Learns, or looks up, everything that the recipe takes from the background in one band."""
    background.model_states(recipe, telephone)
    if needs_cohort(recipe.scorers):
        cohort_of(recipe, background, telephone)
    fit_scorers(recipe, background, telephone)


def fit_scorers(recipe: Recipe, background: Background, telephone: bool) -> tuple[Any, ...]:
    """What each scorer's `fit` returned, on held-out trials among the background's speakers."""
    if not _has_fitted_scorers(recipe):
        return (None,) * len(recipe.scorers)

    def learn(corpus: Corpus) -> tuple[Any, ...]:
        folds, states = list(_folds(recipe, background, corpus, telephone)), []
        targets = jax.device_put(_diagonal([fold.targets for fold in folds]))
        for place, scorer in enumerate(recipe.scorers):
            scores = jax.device_put(_joined([fold.scores for fold in folds]))
            with blaming(scorer, "fit"):
                states.append(jax.device_put(scorer.fit(scores, targets)))
            is_read_later = transforms_cohort(recipe.scorers[place:])
            for number, fold in enumerate(folds):
                blocks = jax.device_put((fold.scores, fold.within if is_read_later else None))
                folds[number] = _Fold(*apply_step(scorer, states[-1], *blocks), fold.targets)
        return tuple(states)

    return background.learnt(scorers_key(recipe, telephone), learn)


def _has_fitted_scorers(recipe: Recipe) -> bool:
    return any(implements(scorer, Scorer, "fit") for scorer in recipe.scorers)


def _folds(
    recipe: Recipe, background: Background, corpus: Corpus, telephone: bool
) -> Iterator[_Fold]:
    """A model tells the speakers that it trained on apart far better than any others. So each
    fold's speakers are scored by models, and against a cohort, learnt from the other folds."""
    if not trains_models(recipe):
        if needs_cohort(recipe.scorers):
            trials = cohort_of(recipe, background, telephone)
        else:
            trials = hold_out(recipe, background, corpus, telephone)
        yield _scored(recipe, background, trials, telephone, is_cohort=True)
        return
    owners = background.roster.owners
    by_owner = indices_by(owners.tolist())
    # Speakers with a take to spare are dealt out first, so that every fold gets some.
    order = sorted(by_owner, key=lambda n: (len(by_owner[n]) < 2, seed_bits(n).tolist()))
    count, scored = min(len(order) // 2, MOST_FOLDS), 0
    for fold in range(count if count > 1 else 0):
        unheard = order[fold::count]
        others, held = background.without(unheard), np.flatnonzero(np.isin(owners, unheard))
        try:
            trials = hold_out(recipe, others, corpus.subset(held.tolist()), telephone)
        except TooFewSpeakersError:
            continue
        scored += 1
        yield _scored(recipe, others, trials, telephone, is_cohort=False)
    if not scored:
        raise InputError(
            f"the scorers of {recipe.name} are fitted on speakers whom its models have not heard, "
            "so they need at least four background speakers with two takes or a long one each; "
            "give more speech with --background"
        )


def _scored(
    recipe: Recipe, background: Background, trials: Cohort, telephone: bool, is_cohort: bool
) -> _Fold:
    panel = BackEnd(recipe, background, trials.voices, telephone, scorer_states=())
    scores, targets = panel.raw(trials.clips), same_speaker(trials.clips, trials.voices)
    if is_cohort and scores.clip_cohort:
        others = replace(scores.clip_cohort, valid=scores.clip_cohort.valid & ~targets)
        scores = replace(scores, clip_cohort=others)
    return _Fold(scores, panel.within_cohort, targets)


def _joined(blocks: Sequence[Scores]) -> Scores:
    """One block in which a fold's clips are valid only against its own voices and cohort."""

    def cohort(sides: Sequence[Any]) -> CohortScores | None:
        return CohortScores(*values_and_validity(sides)) if sides[0] else None

    def values_and_validity(parts: Sequence[Any]) -> Any:
        return _diagonal([part.values for part in parts]), _diagonal([part.valid for part in parts])

    fields: Any = (
        *values_and_validity(blocks),
        np.concatenate([block.clip_seconds for block in blocks]),
        np.concatenate([block.voice_seconds for block in blocks]),
        cohort([block.clip_cohort for block in blocks]),
        cohort([block.voice_cohort for block in blocks]),
    )
    return Scores(*fields)


def _diagonal(blocks: Sequence[Any]) -> np.ndarray:
    """A block-diagonal matrix in the last two axes."""
    corners = np.cumsum([(0, 0), *(block.shape[-2:] for block in blocks)], axis=0)
    whole = np.zeros((*blocks[0].shape[:-2], *corners[-1]), blocks[0].dtype)
    for block, start, stop in zip(blocks, corners, corners[1:], strict=False):
        whole[..., start[0] : stop[0], start[1] : stop[1]] = block
    return whole
