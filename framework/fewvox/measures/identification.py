"""Identification measures, from a matrix of clips × speakers and each clip's true column."""

from dataclasses import dataclass

import numpy as np

NOBODY = -1


def true_ranks(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Where each clip's own speaker comes, counting from 1; infinite if it has no score.

    A tie goes against the true speaker, so that the order of enrolment never matters.
    """
    own = scores[np.arange(len(scores)), truth]
    return np.where(np.isfinite(own), np.count_nonzero(scores >= own[:, None], axis=1), np.inf)


def best_guesses(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The column that each clip is taken for, with ties as in `true_ranks`, or `NOBODY`."""
    rows = np.arange(len(scores))
    best = scores.max(axis=1)
    rivals = scores == best[:, None]
    rivals[rows, truth] = False
    guesses = np.where(rivals.any(axis=1), rivals.argmax(axis=1), truth)
    return np.where(np.isfinite(best), guesses, NOBODY)


@dataclass(frozen=True)
class OpenSet:
    """What happens when the system may also answer "unknown"."""

    strangers: int
    strangers_named: float
    accepted_and_right: float
    accepted_and_wrong: float


def open_set_rates(right: np.ndarray, named: np.ndarray, strangers_named: np.ndarray) -> OpenSet:
    """From which test clips rank their own speaker first, and which clips get a name at all."""
    return OpenSet(
        strangers=len(strangers_named),
        strangers_named=float(strangers_named.mean()),
        accepted_and_right=float((named & right).mean()),
        accepted_and_wrong=float((named & ~right).mean()),
    )
