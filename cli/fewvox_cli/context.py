"""Turning the shared options into a registry and a runtime."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fewvox
from fewvox.execution.progress import terminal_progress
from fewvox_cli import options
from fewvox_cli.printing import print_json, say


@dataclass(frozen=True)
class Running:
    """The options that most commands end with."""

    plugins: options.Plugins = None
    seed: options.Seed = 0
    device: options.Device = None
    as_json: options.Json = False
    quiet: options.Quiet = False

    def working(self) -> AbstractContextManager["fewvox.Registry"]:
        return working(self.plugins, self.device, quiet=self.quiet)

    @contextmanager
    def gallery(self, path: Path) -> Iterator["fewvox.Gallery"]:
        with self.working() as registry:
            yield fewvox.Gallery(path, registry)

    def done(self, result: dict[str, Any], message: str) -> None:
        """Prints `result` as JSON if that was asked for, or else says `message`."""
        if self.as_json:
            print_json(result)
        elif not self.quiet:
            say(message)


@dataclass(frozen=True)
class Enrolling(Running):
    """`Running`, for the commands whose seed defaults to the gallery's."""

    seed: options.GallerySeed = None  # type: ignore[assignment]


@contextmanager
def with_plugins(plugins: list[Path] | None) -> Iterator["fewvox.Registry"]:
    """The registry. Within the block, whatever a plugin prints goes to standard error."""
    with redirect_stdout(sys.stderr):
        yield fewvox.Registry.load(plugins or ())


@contextmanager
def working(
    plugins: list[Path] | None = None,
    device: options.DeviceKind | None = None,
    *,
    quiet: bool = False,
    dask: str | None = None,
) -> Iterator["fewvox.Registry"]:
    """Runs a command's work, with progress on a terminal. Print results after the block."""
    with (
        with_plugins(plugins) as registry,
        terminal_progress(quiet=quiet) as progress,
        fewvox.running(device=device and device.value, dask=dask, progress=progress),
    ):
        yield registry
