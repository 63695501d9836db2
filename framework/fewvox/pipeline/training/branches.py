"""Fitting each branch on the background's speech: its transforms in order, then its model."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

from fewvox.core.bands import Band
from fewvox.core.seeds import seed_bits
from fewvox.core.sequences import numbered
from fewvox.execution.batching import current_batching, round_up
from fewvox.execution.context import current
from fewvox.execution.devices import Resident, current_devices
from fewvox.execution.programs import as_key
from fewvox.interfaces.feature import Feature
from fewvox.interfaces.plugin import calling
from fewvox.interfaces.training import Trainable, fitting_method
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.features.entries import Utterance
from fewvox.pipeline.features.rows import FRAME_BUCKETS
from fewvox.pipeline.features.transforms import FittedTransforms, transformed
from fewvox.pipeline.training.augmented import augmented
from fewvox.pipeline.training.crops import Crops
from fewvox.pipeline.training.keys import step_keys
from fewvox.pipeline.training.takes import as_takes
from fewvox.pipeline.voices import BranchState
from fewvox.registry.recipes.recipe import Recipe

Lookup = Callable[[str, Any, Callable[[Corpus], Any], Sequence[Feature]], Any]
"""`Background.learnt`."""


def fit_branches(recipe: Recipe, band: Band, seed: int, learnt: Lookup) -> tuple[BranchState, ...]:
    """Each branch's states, which `learnt` looks up or else has fitted."""
    # Augmented frames are slow to make and large to hold, so only transforms keep them.
    has_transforms = any(branch.transforms for branch in recipe.branches)
    utterances = lru_cache(int(has_transforms))(partial(_utterances, recipe, band, seed))

    @lru_cache(1)  # Branches with one feature learn from the same frames.
    def all_frames(speech: Corpus, feature: Feature, earlier: tuple) -> tuple:
        return _all_frames(utterances(speech, feature), earlier)

    def fit(part: Trainable, feature: Feature, earlier: tuple, speech: Corpus) -> Any:
        if (method := fitting_method(part) or "") == "fit_batches":
            arguments: Any = [Crops(speech, feature, earlier, recipe.augmentation, band, seed)]
        else:
            arguments = all_frames(speech, feature, earlier)
        with calling(part, method):
            state = getattr(part, method)(*arguments, as_key(seed_bits(seed)))
            return current_devices().on_first(state)  # This makes it 32-bit.

    states = []
    for branch in recipe.branches:
        fitted: list[tuple[Any, Resident]] = []
        parts = *branch.transforms, branch.model
        for part, key in zip(parts, step_keys(recipe, branch, band), strict=True):
            kept = [] if fitting_method(part) == "fit_batches" else [branch.feature]
            state = key and learnt(*key, partial(fit, part, branch.feature, tuple(fitted)), kept)
            fitted.append((part, Resident(state)))
        states.append(BranchState(fitted[:-1], fitted[-1][1]))
    return tuple(states)


def _utterances(
    recipe: Recipe, band: Band, seed: int, speech: Corpus, feature: Feature
) -> list[Utterance]:
    if recipe.augmentation:
        return augmented(speech, feature, band, recipe.augmentation, seed)
    return (speech.gather if current().cluster else speech.extract)([feature], band)


def _all_frames(clips: Sequence[Utterance], transforms: FittedTransforms) -> tuple:
    """The frames, speakers and texts that `fit_background` receives."""
    frames = transformed(transforms, [clip.frames[0] for clip in clips])
    total = sum(map(len, frames))
    length = current_batching().padded(total, FRAME_BUCKETS, total=0)
    takes = as_takes(frames, min(length, round_up(total, FRAME_BUCKETS[-1])))
    speakers = numbered(clip.speaker or index for index, clip in enumerate(clips))
    return current_devices().on_first((takes, speakers, numbered(clip.text for clip in clips)))
