"""What the checks of every kind share: their outcomes, their speech and their comparisons."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from fewvox.core.clips import Clip
from fewvox.core.errors import FewvoxError, PluginError
from fewvox.core.state import dump_state, load_state
from fewvox.execution.devices import computing
from fewvox.synthetic import WORDS, word_clips

SPEAKERS, ENROLMENT_TAKES, TEST_TAKES = 8, 3, 6
TRUTH = np.arange(SPEAKERS).repeat(TEST_TAKES)
"""The speaker of each test clip."""
FEWEST_RIGHT = 13
"""Guessing gets this many of the 48 test clips right less than once in a hundred tries."""
ROUNDING = 1e-4

Checks = dict[str, Callable[[], None]]


class Outcome(NamedTuple):
    """One check of one part. `problem` says what to change, and is None if it passed."""

    kind: str
    name: str
    check: str
    problem: str | None

    def __str__(self) -> str:
        return f"{self.kind} {self.name}, {self.check}: {self.problem or 'ok'}"


class Suite(ABC):
    """The checks of one part. A check fails by raising a `FewvoxError`."""

    @abstractmethod
    def checks(self) -> Checks:
        """Those that apply, by name. The first is that the part runs, which the others need."""

    def run(self, kind: str, name: str) -> Iterator[Outcome]:
        for place, (title, check) in enumerate(self.checks().items()):
            problem = None
            with computing():
                try:
                    check()
                except FewvoxError as error:
                    problem = str(error)
            yield Outcome(kind, name, title, problem)
            if problem and not place:
                return


class Speech(NamedTuple):
    background: list[Clip]
    enrolment: list[Clip]
    test: list[Clip]


@cache
def speech() -> Speech:
    """One word, so that each stage meets one length and compiles once."""
    word, takes = WORDS[:1], range(ENROLMENT_TAKES + TEST_TAKES)
    return Speech(
        word_clips(range(SPEAKERS, 3 * SPEAKERS), ENROLMENT_TAKES, words=word),
        word_clips(SPEAKERS, takes[:ENROLMENT_TAKES], words=word),
        word_clips(SPEAKERS, takes[ENROLMENT_TAKES:], words=word),
    )


def require(condition: Any, advice: str) -> None:
    if not condition:
        raise PluginError(advice)


def agree(expected: Any, found: Any, share: float = 1e-3) -> bool:
    """Whether two arrays are equal, up to rounding and a share of the range of their values."""
    expected, found = np.asarray(expected), np.asarray(found)
    if expected.shape != found.shape:
        return False
    return np.allclose(found, expected, ROUNDING, share * np.ptp(expected) + ROUNDING / 100)


def require_same_again(first: Any, second: Any, culprit: str) -> None:
    require(
        agree(first, second, share=0),
        f"{culprit} gave another result the second time; draw random numbers only from the key "
        "or from a fixed seed, and keep no state between calls",
    )


def require_better_than_chance(scores: np.ndarray, advice: str) -> None:
    """`scores` are the test clips against the speakers."""
    right, wrong_way = ((pick(scores, 1) == TRUTH).sum() for pick in (np.argmax, np.argmin))
    if wrong_way >= FEWEST_RIGHT:
        advice = "the right speaker tends to score lowest, and higher must be better: negate it"
    require(
        right >= FEWEST_RIGHT,
        f"only {right} of {len(TRUTH)} clips went to the right one of {SPEAKERS} voices; {advice}",
    )


def reloaded(state: Any) -> Any:
    """The state as a gallery or a background file gives it back."""
    stored = dump_state(state)
    try:
        return load_state(stored)
    except PluginError as error:
        raise PluginError(f"{error}; define the class at the top level of a module") from error
