"""Running a function on each chunk of a corpus, and keeping what fits of the frames."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from fewvox.core.parallel import on_threads
from fewvox.execution.batching import current_batching
from fewvox.execution.context import changed, current, spread

MOST_CHUNKS_KEPT = 16
"""Of a larger job, the little that could be kept would not repay its memory."""


def run_chunks[Result](
    function: Callable[..., Result], tasks: Sequence[tuple], ahead: Callable[[Any], None] | None
) -> Iterator[Result]:
    """`function(*task)` for each task, which starts with a chunk of a corpus.

    On an accelerator, `ahead` runs on the next chunks meanwhile, so that the device is kept fed.
    """
    batching, run = current_batching(), partial(_run, function)
    room = batching.kept_bytes if len(tasks) <= MOST_CHUNKS_KEPT else 0
    results: Iterable[tuple[Result, list[tuple]]]
    if ahead and batching.on_device and len(tasks) > 1 and not current().cluster:
        results = map(run, on_threads(partial(_prepare, ahead), tasks, threads=2))
    else:
        results = spread(run, tasks)
    for (chunk, *_), (result, measured) in zip(tasks, results, strict=True):
        for entry, (facts, problem) in zip(chunk.entries, measured, strict=True):
            entry.facts, entry.problem = facts, problem
            if (room := room - entry.kept_bytes) < 0:
                entry.frames = entry.audio = None
        yield result


def _run[Result](function: Callable[..., Result], task: tuple) -> tuple[Result, list[tuple]]:
    """A worker's entries are copies, so what it measured travels back with the result."""
    return function(*task), [(entry.facts, entry.problem) for entry in task[0].entries]


def _prepare(ahead: Callable[[Any], None], task: tuple) -> tuple:
    with changed(stopwatch=None, progress=None):
        ahead(task[0])
    return task
