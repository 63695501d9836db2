"""`gallery check`: the errors that the enrolment speech shows when parts of it are held out."""

from contextlib import suppress

import numpy as np

from fewvox.core.errors import InputError
from fewvox.core.sequences import indices_by
from fewvox.decisions import NoThresholdError, probes
from fewvox.decisions.folds import folds
from fewvox.decisions.strangers import at, without_owners
from fewvox.gallery.answering import Loaded, rounded
from fewvox.gallery.results import Check, Confusion
from fewvox.pipeline.features.corpus import Corpus

BUDGETS = 5
"""A check is asked for, so it may score several times as many probes as an enrolment does."""
MOST_CONFUSIONS = 10


def check(loaded: Loaded, false_alarms: float) -> Check:
    """Tests everyone, or a sample of a very large gallery."""
    recogniser = loaded.recogniser
    budget = BUDGETS * probes.probe_budget(recogniser)
    speakers = probes.some_speakers(recogniser.speakers, budget // 2)
    owners, scores, accepted = [], [], []
    clips = (take.clip for take in loaded.takes(set(speakers)))
    corpus = probes.takes_of(Corpus(clips, recogniser.recipe.detector), speakers)
    for fold in folds(recogniser, corpus, loaded.design.seed, budget):
        tests = Corpus(fold.probes)
        found, own = fold.recogniser.score(tests), probes.owners_of(recogniser, fold.probes)
        heard = np.isfinite(found).any(1)
        owners += own[heard].tolist()
        scores += list(found[heard])
        with suppress(NoThresholdError):
            accepted += (loaded.judge.name(tests, found, false_alarms) == own)[heard].tolist()
    if not owners:
        raise InputError(
            f"{loaded.path}: has no speech to hold out; enrol a second take, or a longer one"
        )
    is_contested = len(recogniser.speakers) > 1
    return Check(
        recipe=recogniser.recipe.name,
        speakers=len(recogniser.speakers),
        speakers_tested=len(set(owners)),
        tests=len(owners),
        error_rate=float(np.mean(np.argmax(scores, 1) != owners)) if is_contested else None,
        accepted_and_right=float(np.mean(accepted)) if len(accepted) == len(owners) else None,
        confusions=_confusions(recogniser.speakers, np.array(scores), np.array(owners)),
    )


def _confusions(names: list[str], scores: np.ndarray, owners: np.ndarray) -> tuple[Confusion, ...]:
    """Each speaker's closest rival: the most mistaken first, and then the narrowest margins."""
    margins = at(scores, owners)[:, None] - np.ma.masked_invalid(without_owners(scores, owners))
    found = []
    for owner, rows in indices_by(owners.tolist()).items():
        if margins[rows].count():
            wins = np.bincount(scores[rows].argmax(1), minlength=len(names))
            wins[owner] = 0
            means = margins[rows].mean(0).filled(np.inf)
            rival = int(np.lexsort((means, -wins))[0])
            margin = rounded(means[rival])
            found.append(Confusion(names[owner], names[rival], len(rows), int(wins[rival]), margin))
    found.sort(key=lambda pair: (-pair.mistaken / pair.clips, pair.margin))
    return tuple(found[:MOST_CONFUSIONS])
