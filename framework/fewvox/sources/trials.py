"""Trials as `enrol test target` (Kaldi), `1 enrol test` (VoxCeleb), `enrol test 1` (CN-Celeb)."""

import csv
import os
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from fewvox.core.errors import InputError
from fewvox.core.limits import MAX_TRIALS
from fewvox.sources.folders import has_audio_extension
from fewvox.sources.labels import normalise_id, normalise_name
from fewvox.sources.listing import read_rows

_MOST_TITLE_LINES = 20
_DECIDING_ROWS = 100


@dataclass(frozen=True, slots=True)
class _Form:
    """Which cell of a row holds what."""

    enrol: int
    test: int
    label: int
    is_target: dict[str, bool]
    shown: str


_WORDS = {"target": True, "nontarget": False, "non-target": False}
_DIGITS = {"1": True, "0": False}
_KALDI = _Form(0, 1, 2, _WORDS, "`enrol test target|nontarget`")
_VOXCELEB = _Form(1, 2, 0, _DIGITS, "`1|0 enrol test`")
_CNCELEB = _Form(0, 1, 2, _DIGITS, "`enrol test 1|0`")
_ANY_FORM = f"expected {_KALDI.shown}, {_VOXCELEB.shown} or {_CNCELEB.shown}"


@dataclass(frozen=True, eq=False)
class TrialList:
    """Trial `i` sets `enrol_names[enrol_index[i]]` against `test_names[test_index[i]]`."""

    path: str
    enrol_names: list[str]
    test_names: list[str]
    enrol_index: np.ndarray
    test_index: np.ndarray
    targets: np.ndarray
    rows: np.ndarray
    titles: dict[int, list[str]]
    """The words of the rows above the first trial. One that names a clip is a mistyped trial."""
    expected: str
    """What to say of a row that is not in the list's form."""
    respellings: dict[str, str]
    """Other spellings of a speaker's name, each with the one in `enrol_names`."""

    def __len__(self) -> int:
        return len(self.targets)


def read_trials(path: str | os.PathLike[str]) -> TrialList:
    """Read a trial list. One `InputError` lists every row that is not a trial."""
    enrol_names = _EnrolNames()
    test_names: dict[str, int] = {}
    titles: dict[int, list[str]] = {}
    numbers, problems = array("i"), []
    lines = (
        (row, line)
        for row, line in enumerate(read_rows(Path(path), MAX_TRIALS), 1)
        if line.strip(' \t\n,;"') and not line.startswith("#")
    )
    forms, top = _choose_forms(path, lines)
    expected = f"expected {' or '.join(form.shown for form in forms)}"
    for row, line in chain(top, lines):
        if trial := _parse(line, forms):
            enrol, test, is_target = trial
            enrol_at = enrol_names[normalise_id(enrol)]
            test_at = test_names.setdefault(normalise_id(test), len(test_names))
            numbers.extend((enrol_at, test_at, is_target, row))
        elif numbers:
            problems.append(f"{path}, row {row}: {expected}")
        elif len(titles) < _MOST_TITLE_LINES:
            titles[row] = [normalise_id(word) for cells in _splits(line) for word in cells]
        else:
            break
    if problems or not numbers:
        raise InputError(*problems or [f"{path}: holds no trials; {_ANY_FORM} on each row"])
    enrol_index, test_index, targets, rows = np.asarray(numbers).reshape(-1, 4).T
    columns = enrol_names.listed, list(test_names), enrol_index, test_index, targets == 1, rows
    return TrialList(str(path), *columns, titles, expected, enrol_names.respellings)


class _EnrolNames(dict[str, int]):
    """Each name's index. The spellings of a speaker's name share one; those of a path do not."""

    def __init__(self) -> None:
        self.listed: list[str] = []
        self.respellings: dict[str, str] = {}
        self._by_spelling: dict[str, int] = {}

    def __missing__(self, name: str) -> int:
        is_path = "/" in name or "\\" in name or has_audio_extension(name)
        index = len(self.listed)
        self[name] = index if is_path else self._by_spelling.setdefault(normalise_name(name), index)
        if self[name] == index:
            self.listed.append(name)
        else:
            self.respellings[name] = self.listed[self[name]]
        return self[name]


def _choose_forms(
    path: str | os.PathLike[str], lines: Iterator[tuple[int, str]]
) -> tuple[Sequence[_Form], list[tuple[int, str]]]:
    """The forms that a list's rows may take, and the lines that were read to find out.

    With numbers for names, `1 7 0` could be VoxCeleb's or CN-Celeb's, so the other rows decide.
    They vote, because a title such as "Trial list 1" passes for a row.
    """
    top, unclear_row = [], None
    votes: Counter[str] = Counter()
    for row, line in lines:
        top.append((row, line))
        first, last = _parse(line, [_VOXCELEB]), _parse(line, [_CNCELEB])
        if first and last:
            unclear_row = unclear_row or row
            continue
        place = "first" if first else "last" if last else "none"
        votes["words" if _parse(line, [_KALDI]) else place] += 1
        if votes.total() == _DECIDING_ROWS:
            break
    if votes["last"] > votes["first"] + votes["words"]:
        return (_KALDI, _CNCELEB), top
    if unclear_row and votes["first"] <= votes["last"]:
        raise InputError(
            f"{path}, row {unclear_row}: could be {_VOXCELEB.shown} or {_CNCELEB.shown}, and the "
            f"other rows do not settle it; write {_KALDI.shown}"
        )
    return (_KALDI, _VOXCELEB), top


def _parse(line: str, forms: Sequence[_Form]) -> tuple[str, str, bool] | None:
    for cells in _splits(line):
        if len(cells) == 3:
            for form in forms:
                if (label := cells[form.label].lower()) in form.is_target:
                    return cells[form.enrol], cells[form.test], form.is_target[label]
    return None


def _splits(line: str) -> Iterator[list[str]]:
    """A line's cells under each delimiter that it might have."""
    if '"' not in line and "," not in line and ";" not in line:
        yield line.split()
    for delimiter in "\t,; ":
        try:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        except csv.Error:
            continue
        yield [cell for cell in map(str.strip, cells) if cell]
