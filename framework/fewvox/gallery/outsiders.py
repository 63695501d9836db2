"""Keeping the enrolled out of a background that the user gave.

A background that has heard someone never treats them as a stranger, so thresholds that are set
from their takes let everyone in. Nor could they be erased from it.
"""

import warnings
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from fewvox.core.errors import FewvoxWarning, InputError
from fewvox.gallery.design import OWN, Design
from fewvox.gallery.takes import Take
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.training.background import Background
from fewvox.pipeline.training.roster import Roster
from fewvox.registry.recipes.recipe import Recipe

FEWEST_OUTSIDERS = 2


def without_the_enrolled(
    design: Design,
    takes: Sequence[Take],
    new: Collection[Take] = (),
    speech: Background | None = None,
) -> Design:
    """The design itself if its background has heard none of the takes' speakers, or else one whose
    background is learnt without them.

    The `new` takes are compared by their audio as well as by name. `speech` is what a stored
    background was learnt from, if the user has given it again.
    """
    if not design.is_users:
        return design
    background = design.background
    if speech and speech.corpus:
        background = speech.without(_left_out(speech.roster, background.roster))
    if not _heard(background, design.recipe, takes, new):
        return design
    heard = _heard(background, design.recipe, takes, takes)
    owners, who = set().union(*heard.values()), _some(heard)
    if background.roster.speakers - len(owners) < FEWEST_OUTSIDERS:
        _warn(f"the background is the enrolled themselves ({who}), so their takes serve instead")
        return replace(design, background=Background(), origin=OWN, is_stored=False)
    if background.corpus is None:
        raise InputError(
            f"the background was learnt from {who}, so strangers would be taken for enrolled "
            "people; give its speech with --background to learn it again without them, or use "
            "another name if that is someone else"
        )
    _warn(f"left out of the background for being enrolled: {who}")
    return replace(design, background=background.without(owners), is_stored=False)


def _left_out(whole: Roster, part: Roster) -> set[int]:
    """The owners in `whole` whom `part` lacks. A roster of format 1 does not tell."""
    if not part.signatures.any():
        return set()
    return set(whole.owners[~np.isin(whole.signatures, part.signatures)].tolist())


def _heard(
    background: Background, recipe: Recipe, takes: Sequence[Take], decoded: Collection[Take]
) -> dict[str, set[int]]:
    clips = [take.clip for take in takes]
    corpus, wanted = Corpus(clips, recipe.detector), set(map(id, decoded))
    corpus.subset(place for place, take in enumerate(takes) if id(take) in wanted).analyse()
    sources = [take.source or clip for take, clip in zip(takes, clips, strict=True)]
    return background.heard(corpus, sources)


def _some(names: Collection[str]) -> str:
    return min(names) + (f" and {len(names) - 1} more" if len(names) > 1 else "")


def _warn(message: str) -> None:
    warnings.warn(message, FewvoxWarning, stacklevel=4)
