"""The application, and the one place where errors become exit codes."""

import atexit
import errno
import gc
import os
import sys
import traceback
import warnings
from typing import Annotated, Any

import typer

from fewvox.core.errors import FewvoxError, FewvoxWarning
from fewvox.core.files import describe
from fewvox.core.interrupts import interruptible
from fewvox_cli.commands import (
    catalogue,
    demo,
    diarization,
    experiments,
    gallery,
    preparation,
    recognition,
    training,
)
from fewvox_cli.help import HELP_OPTION, Commands
from fewvox_cli.printing import say, show, standard_streams

INPUT_ERROR, INTERNAL_ERROR = 2, 3
INTERRUPTED, READER_GONE = 130, 141
"""As a shell reports SIGINT and SIGPIPE."""

app = typer.Typer(
    name="fewvox",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings=HELP_OPTION,
    cls=Commands,
)

EXPERIMENTS, GALLERIES, PARTS = "Experiments", "Galleries", "Plugins and recipes"
app.command(rich_help_panel=EXPERIMENTS)(demo.demo)
app.command(rich_help_panel=EXPERIMENTS)(experiments.evaluate)
app.command(rich_help_panel=EXPERIMENTS)(experiments.compare)
app.command(rich_help_panel=EXPERIMENTS)(experiments.sweep)
app.command(rich_help_panel=EXPERIMENTS)(experiments.fit_mixtures)
app.command(rich_help_panel=EXPERIMENTS)(preparation.features)
app.command(rich_help_panel=EXPERIMENTS)(preparation.embed)
app.command(rich_help_panel=EXPERIMENTS)(training.train)
app.command(rich_help_panel=EXPERIMENTS)(preparation.train_background)
app.command(rich_help_panel=GALLERIES)(recognition.enrol)
app.command("enroll", hidden=True)(recognition.enrol)
app.command(rich_help_panel=GALLERIES)(recognition.identify)
app.command(rich_help_panel=GALLERIES)(recognition.verify)
app.command(rich_help_panel=GALLERIES)(diarization.diarize)
app.command("diarise", hidden=True)(diarization.diarize)
app.add_typer(gallery.app, name="gallery", rich_help_panel=GALLERIES)
app.add_typer(catalogue.plugins_app, name="plugins", rich_help_panel=PARTS)
app.command(rich_help_panel=PARTS)(catalogue.recipes)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        show(f"fewvox {version('fewvox')}")
        raise typer.Exit


@app.callback()
def fewvox(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Speaker recognition from very little speech."""


def main(arguments: list[str] | None = None) -> None:
    """Runs one command and exits: 0 on success, 1 on rejection, 2 on bad input, 3 on a bug."""
    atexit.register(gc.freeze)  # Or else exiting spends 0.2 s on collecting JAX's objects.
    with warnings.catch_warnings(), standard_streams():
        warnings.simplefilter("default", FewvoxWarning)
        warnings.showwarning = _show_warning
        try:
            with interruptible():
                app(arguments, prog_name="fewvox")
        except KeyboardInterrupt:
            sys.exit(INTERRUPTED)
        except SystemExit as stop:
            # Typer and Rich exit with 1 here, which would read as a rejection.
            if isinstance(stop.__context__, BrokenPipeError):
                sys.exit(READER_GONE)
            raise
        except Exception as error:
            _fail(*_diagnose(error))


def _diagnose(error: Exception) -> tuple[str, int]:
    if isinstance(error, FewvoxError):
        return str(error), INPUT_ERROR
    if isinstance(error, MemoryError):
        return "out of memory; split the job, or run it on a larger machine", INPUT_ERROR
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"the output cannot be written: {describe(error)}", INPUT_ERROR
    return f"internal error, {type(error).__name__}: {error}", INTERNAL_ERROR


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    say(str(message), "warning")


def _fail(message: str, status: int) -> None:
    if os.environ.get("FEWVOX_TRACEBACK"):
        traceback.print_exc()
    elif status == INTERNAL_ERROR:
        message += "\nset FEWVOX_TRACEBACK=1 to see where"
    say(message, "error")
    sys.exit(status)
