"""Results go to standard output and messages to standard error. Users' text stays text."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from fewvox.text import printable

MOST_LINES = 200


def print_json(value: Any) -> None:
    """One line of JSON."""
    print(json.dumps(value, allow_nan=False), flush=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns that are never wrapped or cut, so that they can be piped."""
    lines = [[printable(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def say(message: str, label: str = "") -> None:
    """A message for the person at the terminal."""
    lines = message.split("\n")
    for line in lines[:MOST_LINES]:
        print(f"{label}: " * bool(label) + printable(line), file=sys.stderr)
    if len(lines) > MOST_LINES:
        print(f"… and {len(lines) - MOST_LINES} more", file=sys.stderr)
