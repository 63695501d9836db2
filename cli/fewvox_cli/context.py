"""Turning the shared options into a registry and a runtime."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout
from pathlib import Path
from typing import Any

import fewvox
from fewvox_cli.options import DeviceKind


@contextmanager
def with_plugins(plugins: list[Path] | None) -> Iterator["fewvox.Registry"]:
    """The registry. Within the block, whatever a plugin prints goes to standard error."""
    with redirect_stdout(sys.stderr):
        yield fewvox.Registry.load(plugins or ())


@contextmanager
def working(
    plugins: list[Path] | None = None,
    device: DeviceKind | None = None,
    *,
    quiet: bool = False,
    dask: str | None = None,
) -> Iterator["fewvox.Registry"]:
    """Runs a command's work, with progress on a terminal. Print results after the block."""
    with (
        with_plugins(plugins) as registry,
        _progress_bars(shown=sys.stderr.isatty() and not quiet) as progress,
        fewvox.running(device=device and device.value, dask=dask, progress=progress),
    ):
        yield registry


def _progress_bars(*, shown: bool) -> AbstractContextManager[Any]:
    if not shown:
        return nullcontext()
    from rich.console import Console
    from rich.progress import Progress

    return Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
