"""Results go to standard output and messages to standard error. Users' text stays text."""

import io
import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, TextIO

from fewvox.core.text import printable

MOST_LINES = 200

_results: ContextVar[TextIO] = ContextVar("results")


@contextmanager
def standard_streams() -> Iterator[None]:
    """Both streams write UTF-8, and `show` keeps standard output while plugins lose it."""
    streams = [each for each in (sys.stdout, sys.stderr) if isinstance(each, io.TextIOWrapper)]
    for stream in streams:
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    _results.set(sys.stdout)
    try:
        yield
    finally:
        for stream in streams:
            try:
                stream.flush()
            except OSError:  # Python would try again as it exits, and change the status.
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def show(text: str = "", end: str = "\n") -> None:
    """Part of the command's result, written at once."""
    print(text, end=end, file=_results.get(), flush=True)


def print_json(value: Any) -> None:
    """One line of JSON."""
    show(json.dumps(value, allow_nan=False))


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns that are never wrapped or cut, so that they can be piped."""
    lines = [[printable(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in lines
    )


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    show(format_table(header, rows))


def print_records(
    records: Iterable[Any], as_json: bool, header: Sequence[str], rows: Iterable[Sequence[object]]
) -> None:
    """A line of JSON for each record, or else the table."""
    if as_json:
        for record in records:
            print_json(record.to_json())
    else:
        print_table(header, rows)


def say(message: str, label: str = "") -> None:
    """A message for the person at the terminal."""
    lines = message.split("\n")
    with suppress(OSError):  # There is nowhere left to say that this failed.
        for line in lines[:MOST_LINES]:
            print(f"{label}: " * bool(label) + printable(line), file=sys.stderr)
        if len(lines) > MOST_LINES:
            print(f"… and {len(lines) - MOST_LINES} more", file=sys.stderr)
