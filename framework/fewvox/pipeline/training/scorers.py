"""Fitting a recipe's scorers, on trials among speakers whom its models have not heard."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np

from fewvox.core.bands import Band
from fewvox.core.errors import FewvoxWarning, InputError
from fewvox.core.seeds import seed_bits
from fewvox.core.sequences import indices_by
from fewvox.execution.devices import current_devices
from fewvox.interfaces.plugin import calling, implements
from fewvox.interfaces.scorer import Scorer, Scores
from fewvox.interfaces.training import Trainable, fitting_method
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.scoring.back_end import BackEnd, same_speaker
from fewvox.pipeline.scoring.chain import apply_step, transforms_cohort
from fewvox.pipeline.training.background import Background
from fewvox.pipeline.training.cohort import TooFewSpeakersError, before_scorers, hold_out
from fewvox.pipeline.training.keys import scorers_key
from fewvox.pipeline.training.separate_cohort import SeparateCohort
from fewvox.pipeline.voices import Cohort, Learnt
from fewvox.registry.recipes.recipe import Recipe

MOST_FOLDS = 3


class _Fold(NamedTuple):
    scores: Scores
    within: Scores | None
    targets: np.ndarray


def trains_models(recipe: Recipe) -> bool:
    """Whether any of the recipe's transforms or models learns from other people's speech."""
    return any(fitting_method(part) for part in recipe.parts if isinstance(part, Trainable))


def has_fitted_scorers(recipe: Recipe) -> bool:
    """Whether any of its scorers learns from trials."""
    return any(implements(scorer, Scorer, "fit") for scorer in recipe.scorers)


def fit_scorers(recipe: Recipe, background: Background, band: Band) -> tuple[Any, ...]:
    """What each scorer's `fit` returned, on held-out trials among the background's speakers."""
    if not has_fitted_scorers(recipe):
        return (None,) * len(recipe.scorers)

    def learn(corpus: Corpus) -> tuple[Any, ...]:
        folds, states = list(_folds(recipe, background, corpus, band)), []
        put = current_devices().on_first
        targets = put(_diagonal([fold.targets for fold in folds]))
        for place, scorer in enumerate(recipe.scorers):
            scores = put(_joined([fold.scores for fold in folds]))
            with calling(scorer, "fit"):
                states.append(put(scorer.fit(scores, targets)))
            is_read_later = transforms_cohort(recipe.scorers[place:])
            for number, fold in enumerate(folds):
                blocks = put((fold.scores, fold.within if is_read_later else None))
                folds[number] = _Fold(*apply_step(scorer, states[-1], *blocks), fold.targets)
        return tuple(states)

    return background.learnt(*scorers_key(recipe, band), learn)


def _folds(recipe: Recipe, background: Background, corpus: Corpus, band: Band) -> Iterator[_Fold]:
    """A model tells the speakers that it trained on apart far better than any others. So each
    fold's speakers are scored by models, and against a cohort, learnt from the other folds."""
    if isinstance(background, SeparateCohort) and background.overlaps_models():
        message = (
            f"the scorers of {recipe.name} are fitted on a cohort that its models have heard, so "
            "they will be overconfident; give other speakers, or only --background"
        )
        warnings.warn(message, FewvoxWarning, stacklevel=2)
    if isinstance(background, SeparateCohort) or not trains_models(recipe):
        learnt = before_scorers(recipe, background, band)
        yield _scored(recipe, learnt, learnt.cohort or hold_out(recipe, background, corpus, band))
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
            trials = hold_out(recipe, others, corpus.subset(held.tolist()), band)
        except TooFewSpeakersError:
            continue
        scored += 1
        yield _scored(recipe, before_scorers(recipe, others, band), trials)
    if not scored:
        raise InputError(
            f"the scorers of {recipe.name} are fitted on speakers whom its models have not heard, "
            "so they need at least four background speakers with two takes or a long one each; "
            "give more speech with --background"
        )


def _scored(recipe: Recipe, learnt: Learnt, trials: Cohort) -> _Fold:
    back_end = BackEnd(recipe, learnt, trials.voices)
    scores, targets = back_end.raw(trials.clips), same_speaker(trials.clips, trials.voices)
    if trials is learnt.cohort and scores.clip_cohort:
        others = replace(scores.clip_cohort, valid=scores.clip_cohort.valid & ~targets)
        scores = replace(scores, clip_cohort=others)
    return _Fold(scores, back_end.within_cohort, targets)


def _joined(blocks: Sequence[Scores]) -> Scores:
    """One block in which a fold's clips are valid only against its own voices and cohort."""

    def join(*parts: Any) -> np.ndarray:
        return np.concatenate(parts) if parts[0].ndim == 1 else _diagonal(parts)

    return jax.tree.map(join, *blocks)


def _diagonal(blocks: Sequence[Any]) -> np.ndarray:
    """A block-diagonal matrix in the last two axes."""
    corners = np.cumsum([(0, 0), *(block.shape[-2:] for block in blocks)], axis=0)
    whole = np.zeros((*blocks[0].shape[:-2], *corners[-1]), blocks[0].dtype)
    for block, start, stop in zip(blocks, corners, corners[1:], strict=False):
        whole[..., start[0] : stop[0], start[1] : stop[1]] = block
    return whole
