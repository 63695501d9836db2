"""What is in force for the current work: the device, the cluster, progress and the stopwatch."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, Protocol


class Progress(Protocol):
    """The part of `rich.progress.Progress` that fewvox uses."""

    def add_task(self, description: str, *, total: float | None) -> Any:
        """Starts a bar, and returns its id."""

    def advance(self, task_id: Any, advance: float = 1) -> None:
        """Moves a bar on."""

    def remove_task(self, task_id: Any) -> None:
        """Takes a bar away."""


@dataclass
class Stopwatch:
    """Seconds by stage. A stage that starts inside another pauses it."""

    seconds: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    stage: str | None = None
    since: float = 0.0

    def switch(self, stage: str | None) -> str | None:
        """Starts timing `stage`, and returns the one that was being timed."""
        now, previous = time.perf_counter(), self.stage
        if previous:
            self.seconds[previous] += now - self.since
        self.stage, self.since = stage, now
        return previous


@dataclass(frozen=True)
class Context:
    """The choices that change how fast an answer comes, but not the answer."""

    device: str | None = None
    cluster: Any = None
    """A `Cluster`, if the work is spread over one."""
    batching: Any = None
    """A `Batching` to use in place of the devices' own."""
    progress: Progress | None = None
    stopwatch: Stopwatch | None = None


_current: ContextVar[Context] = ContextVar("fewvox_context")


def current() -> Context:
    """The context in force."""
    return _current.get(None) or Context()


@contextmanager
def changed(**changes: Any) -> Iterator[None]:
    """Changes fields of the context within the block."""
    token = _current.set(replace(current(), **changes))
    try:
        yield
    finally:
        _current.reset(token)


@contextmanager
def stopwatch() -> Iterator[dict[str, float]]:
    """Yields the seconds that each stage takes within the block."""
    watch = Stopwatch()
    with changed(stopwatch=watch):
        yield watch.seconds


@contextmanager
def stage(name: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Times a stage and shows its progress. Yields a function to call with each amount done."""
    watch, bar = current().stopwatch or Stopwatch(), current().progress
    task = bar.add_task(name, total=total) if bar else None
    outer = watch.switch(name)
    try:
        yield lambda amount: bar.advance(task, amount) if bar else None
    finally:
        watch.switch(outer)
        if bar:
            bar.remove_task(task)


def spread[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Result]:
    """`map` for large tasks: on the cluster if there is one, else here, one after another."""
    cluster = current().cluster
    return cluster.map(function, items) if cluster else map(function, items)
