"""Splitting a table's lines into cells."""

import csv
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from typing import Self

from fewvox.sources.folders import has_audio_extension


def split(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)


def split_tabs(
    lines: Iterator[str], width: int, path_at: int, names_at: Collection[int]
) -> Iterator[list[str]]:
    """Spreadsheets quote the cells of a TSV, but Common Voice and most scripts do not.

    So a line whose quotes do not pair up is split at every tab, if it is a whole row. A stray
    quote in the cells at `names_at` would change a name, and is still an error.
    """
    feed = _Feed(lines, width, path_at)
    rows = split(feed, "\t")
    while True:
        feed.taken.clear()
        try:
            cells = next(rows, None)
        except csv.Error:
            line, *swallowed = feed.taken
            cells = [_unquote(cell) for cell in line.rstrip("\n").split("\t")]
            is_in_name = any(cells[at].startswith('"') for at in names_at if at < len(cells))
            if is_in_name or not feed.is_row(line):
                raise
            feed.again.extendleft(reversed(swallowed))
        if cells is None:
            return
        yield cells


def _unquote(cell: str) -> str:
    try:
        return "".join(next(split([cell], "\t")))
    except csv.Error:
        return cell.lstrip()


class _Feed:
    """Lines for a CSV reader. They stop where an open quote would swallow the next row."""

    def __init__(self, lines: Iterator[str], width: int, path_at: int) -> None:
        self._lines, self._width, self._path_at = lines, width, path_at
        self.taken: list[str] = []
        """The lines of the row that is being read."""
        self.again: deque[str] = deque()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        line = self.again.popleft() if self.again else next(self._lines)
        if self.taken and self.is_row(self.taken[0]) and self.is_row(line):
            self.again.appendleft(line)
            raise StopIteration
        self.taken.append(line)
        return line

    def is_row(self, line: str) -> bool:
        cells = line.split("\t")
        path = cells[self._path_at] if self._path_at < len(cells) else ""
        return len(cells) >= self._width or has_audio_extension(path)
