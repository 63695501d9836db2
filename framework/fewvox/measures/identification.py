"""Identification measures, from a matrix of clips × speakers and each clip's true column."""

from dataclasses import dataclass

import numpy as np

NOBODY = -1


def true_ranks(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The true speaker's rank for each clip, from 1; infinite if it has no score.

    A tie goes against the true speaker, so that the order of enrolment never matters.
    """
    own = scores[np.arange(len(scores)), truth]
    ranks = np.count_nonzero(scores >= own[:, None], axis=1)
    return np.where(np.isfinite(own), ranks, np.inf)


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
    """Open-set identification rates, at the threshold for the default false-alarm rate."""

    strangers: int
    """The number of clips of people who are not enrolled."""
    strangers_named: float
    """The share of those clips that were given a name: the false-alarm rate."""
    accepted_and_right: float
    """The share of enrolled speakers' test clips that were given the right name."""
    accepted_and_wrong: float
    """The share that were given a wrong name. The rest were rejected as unknown."""


def open_set_rates(right: np.ndarray, named: np.ndarray, strangers_named: np.ndarray) -> OpenSet:
    """From a flag for each clip: whether its true speaker ranks first, and whether it is named."""
    return OpenSet(
        strangers=len(strangers_named),
        strangers_named=float(strangers_named.mean()),
        accepted_and_right=float((named & right).mean()),
        accepted_and_wrong=float((named & ~right).mean()),
    )
