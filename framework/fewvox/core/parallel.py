"""`map` on threads or processes, in order, working a bounded way ahead of its consumer."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context

CORES = os.process_cpu_count() or 1


def on_threads[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int = CORES + 1,
    ahead: int | None = None,
) -> Iterator[Result]:
    """For work that releases the interpreter lock. Each call sees the caller's context. `ahead` is
    how many results may wait, by default enough to keep the threads busy."""
    with ThreadPoolExecutor(threads) as pool:
        calls = (pool.submit(copy_context().run, function, item) for item in items)
        yield from _results(calls, 2 * threads - 1 if ahead is None else ahead + 1)


def on_processes[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], processes: int
) -> Iterator[Result]:
    """For work that holds the lock. The processes are reused, and never import `__main__`."""
    from loky import get_reusable_executor

    pool, folder = get_reusable_executor(processes), os.getcwd()  # noqa: PTH109
    calls = (pool.submit(_call_in, folder, function, item) for item in items)
    return _results(calls, 2 * processes)


def _call_in[Item, Result](folder: str, function: Callable[[Item], Result], item: Item) -> Result:
    os.chdir(folder)
    return function(item)


def _results[Result](calls: Iterator[Future[Result]], most_pending: int) -> Iterator[Result]:
    pending: deque[Future[Result]] = deque()
    try:
        for call in calls:
            pending.append(call)
            if len(pending) >= most_pending:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for call in pending:
            call.cancel()
