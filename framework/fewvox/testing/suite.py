"""What the checks of every kind share: their outcomes, their speech and their comparisons."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from fewvox.core.clips import Clip
from fewvox.core.errors import FewvoxError, PluginError
from fewvox.core.state import dump_state, load_state
from fewvox.execution.batching import Batching
from fewvox.execution.compiled import compiled, computing
from fewvox.execution.context import changed
from fewvox.execution.devices import current_devices
from fewvox.pipeline.features.entries import Utterance
from fewvox.synthetic import WORDS, word_clips

SPEAKERS, ENROLMENT_TAKES, TEST_TAKES = 8, 3, 6
TRUTH = np.arange(SPEAKERS).repeat(TEST_TAKES)
"""The speaker of each test clip."""
FEWEST_RIGHT = 13
"""Guessing gets this many of the 48 test clips right less than once in a hundred tries."""
ROUNDING = 1e-4

Checks = dict[str, Callable[[], None]]


class Outcome(NamedTuple):
    """The result of one conformance check. `problem` says what to change, or is None."""

    kind: str
    name: str
    check: str
    problem: str | None

    def __str__(self) -> str:
        return f"{self.kind} {self.name}, {self.check}: {self.problem or 'ok'}"


class Suite(ABC):
    """The checks of one part. A check fails by raising a `FewvoxError`."""

    AS_DEPLOYED = False
    """Whether it runs with the device's own shapes."""

    @abstractmethod
    def checks(self) -> Checks:
        """Those that apply, by name. The first is that the part runs, which the others need."""

    def run(self, kind: str, name: str) -> Iterator[Outcome]:
        for place, (title, check) in enumerate(self.checks().items()):
            problem = None
            with nullcontext() if self.AS_DEPLOYED else usual_padding(), computing():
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


class _Stretched(Batching):
    def padded(self, length: int, buckets: Sequence[int], total: int) -> int:
        return 2 * super().padded(length, buckets, total)


def usual_padding() -> AbstractContextManager:
    """A CPU's shapes. Clips stay whole, since tiles would take `framewise` on trust."""
    return changed(batching=Batching(current_devices().mesh.size, tiles=False))


def more_padding() -> AbstractContextManager:
    """Within it, the pipeline pads everything to twice the usual length."""
    return changed(batching=_Stretched(current_devices().mesh.size, tiles=False))


def trace_again() -> None:
    """Whatever a plugin does while it is traced shows only in a new trace."""
    compiled.cache_clear()


def with_frames(clip: Utterance, frames: np.ndarray) -> Utterance:
    return clip._replace(frames=(frames,), seconds=clip.seconds * len(frames) / len(clip.frames[0]))


def awkward(clip: Utterance) -> dict[str, Utterance]:
    """The clip, and versions of it that tend to divide by zero."""
    frames = clip.frames[0]
    return {
        "speech": clip,
        "one frame": with_frames(clip, frames[:1]),
        "equal frames": with_frames(clip, 0 * frames + frames[:1]),
        "frames of zeros": with_frames(clip, 0 * frames),
    }


@contextmanager
def given(description: str) -> Iterator[None]:
    """Adds the input to the message of a plugin's failure."""
    try:
        yield
    except PluginError as error:
        raise PluginError(f"for {description}, {error}") from error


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


def require_near_own_takes(vectors: np.ndarray, advice: str) -> None:
    """`vectors` describe the enrolment takes, then the test clips."""
    takes, tests = np.split(vectors, [SPEAKERS * ENROLMENT_TAKES])
    voices = takes.reshape(SPEAKERS, ENROLMENT_TAKES, -1).mean(1)
    require_better_than_chance(-np.linalg.norm(tests[:, None] - voices, axis=2), advice)


def reloaded(state: Any) -> Any:
    """The state as a gallery or a background file gives it back."""
    stored = dump_state(state)
    try:
        return load_state(stored)
    except PluginError as error:
        raise PluginError(f"{error}; define the class at the top level of a module") from error
