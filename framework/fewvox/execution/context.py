"""Where and how work runs: devices, threads or a cluster, progress and the stopwatch."""

import os
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

if TYPE_CHECKING:
    from fewvox.execution.cluster import Cluster

Item = TypeVar("Item")
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Progress(Protocol):
    """The part of `rich.progress.Progress` that fewvox uses."""

    def add_task(self, description: str, *, total: float | None) -> Any: ...
    def advance(self, task_id: Any, advance: float = 1) -> None: ...
    def remove_task(self, task_id: Any) -> None: ...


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
class Runtime:
    """The choices that change how fast an answer comes, but not the answer."""

    device: str | None = None
    cluster: "Cluster | None" = None
    progress: Progress | None = None
    stopwatch: Stopwatch | None = None


_current: ContextVar[Runtime] = ContextVar("fewvox_runtime")


def current() -> Runtime:
    """The runtime in force."""
    return _current.get(None) or Runtime()


@contextmanager
def _changed(**changes: Any) -> Iterator[None]:
    token = _current.set(replace(current(), **changes))
    try:
        yield
    finally:
        _current.reset(token)


@contextmanager
def running(
    *, device: str | None = None, dask: str | None = None, progress: Progress | None = None
) -> Iterator[None]:
    """Within the block, work runs on `device` (cpu, gpu or tpu), is spread over the Dask scheduler
    at the address `dask`, and is shown on `progress`, a `rich.progress.Progress`."""
    outer = current()
    with ExitStack() as stack:
        cluster = outer.cluster
        if dask:
            from fewvox.execution.cluster import connect

            cluster = stack.enter_context(connect(dask))
        elif device:
            from fewvox.execution.devices import find_devices

            find_devices(device)
        progress = progress or outer.progress
        with _changed(device=device or outer.device, cluster=cluster, progress=progress):
            yield


@contextmanager
def stopwatch() -> Iterator[dict[str, float]]:
    """Yields the seconds that each stage takes within the block."""
    watch = Stopwatch()
    with _changed(stopwatch=watch):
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


def spread(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """`map` for large tasks: on the cluster if there is one, else here, one after another."""
    runtime = current()
    if runtime.cluster:
        return runtime.cluster.map(function, items, runtime.device)
    return map(function, items)


def on_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` for compiled calls, a few at a time: one alone is too small to fill the cores."""
    with ThreadPoolExecutor(CORES + 1) as pool:
        pending: deque[Future[Result]] = deque()
        try:
            for item in items:
                pending.append(pool.submit(copy_context().run, function, item))
                if len(pending) > 2 * CORES:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
