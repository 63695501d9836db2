"""`gallery check`: the errors that the enrolment speech shows when parts of it are held out, and
are heard as if in another room."""

from collections.abc import Sequence

import numpy as np

from fewvox.core.errors import InputError
from fewvox.core.sequences import indices_by
from fewvox.decisions import UNKNOWN, probes
from fewvox.decisions.calibration import at, without_owners
from fewvox.decisions.folds import Outcome, folds, try_out
from fewvox.gallery.answering import Loaded
from fewvox.gallery.results import Check, Confusion, rounded
from fewvox.pipeline.features.corpus import Corpus

BUDGETS = 5
"""A check is asked for, so it may score several times as many probes as an enrolment does."""
FEWEST_TESTS, MOST_COPIES = 200, 8
"""A small gallery's probes are each heard in several rooms, so that rare errors show."""
MOST_CONFUSIONS = 10


def check(loaded: Loaded, false_alarms: float) -> Check:
    """Tests everyone, or a sample of a very large gallery."""
    recogniser = loaded.recogniser
    budget = BUDGETS * probes.probe_budget(recogniser)
    speakers = probes.some_speakers(recogniser.speakers, budget // 2)
    corpus = probes.takes_of(Corpus(loaded.corpus.clips, recogniser.recipe.detector), speakers)
    held_out = list(folds(recogniser, loaded.judge, corpus, loaded.design.seed, budget))
    if not (count := sum(len(fold.probes) for fold in held_out)):
        raise InputError(
            f"{loaded.path}: has no speech to hold out; enrol a second take, or a longer one"
        )
    copies = min(-(-FEWEST_TESTS // count), MOST_COPIES)
    here = _joined([try_out(fold, fold.probes, false_alarms) for fold in held_out])
    away = _joined(
        [try_out(f, probes.elsewhere(f.probes * copies), false_alarms) for f in held_out]
    )
    heard = away.best != UNKNOWN
    return Check(
        recogniser.recipe.name,
        len(recogniser.speakers),
        len(np.unique(here.owners)),
        count,
        *_rates(away),
        *_rates(here),
        _confusions(recogniser.speakers, away.scores[heard], away.owners[heard]),
    )


def _joined(outcomes: Sequence[Outcome]) -> Outcome:
    scores, owners, named = zip(*outcomes, strict=True)
    has_names = all(part is not None for part in named)
    return Outcome(np.vstack(scores), np.hstack(owners), np.hstack(named) if has_names else None)


def _rates(outcome: Outcome) -> tuple[float | None, float | None]:
    """The closed-set error, and the share that is named correctly in the open set."""
    is_contested = outcome.scores.shape[1] > 1
    return (
        float(np.mean(outcome.best != outcome.owners)) if is_contested else None,
        None if outcome.named is None else float(np.mean(outcome.named == outcome.owners)),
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
