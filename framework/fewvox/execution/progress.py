"""Progress bars on the terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from fewvox.execution.context import changed, current, stage


def terminal_progress(*, quiet: bool = False) -> AbstractContextManager[Any]:
    """A `rich.progress.Progress` on standard error, or None if that is not a terminal."""
    if not (sys.stderr and sys.stderr.isatty()):
        return nullcontext()
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True, quiet=quiet)
    return Progress(console=console, transient=True, redirect_stdout=False, disable=quiet)


@contextmanager
def progress_bar(description: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """A context manager for a plugin's long wait, such as a download. It yields a function to call
    with each amount done. The bar joins `running`'s `progress`, or else shows on a terminal."""
    given = current().progress
    with (
        nullcontext(given) if given else terminal_progress() as progress,
        changed(progress=progress, stopwatch=None),
        stage(description, total) as advance,
    ):
        yield advance
