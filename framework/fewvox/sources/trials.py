"""Trial lists, as Kaldi's `enrol test target` or VoxCeleb's `1 a.wav b.wav`."""

import csv
import os
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fewvox.clips import Clip
from fewvox.errors import InputError
from fewvox.limits import MAX_TRIALS
from fewvox.sources.folders import has_audio_extension
from fewvox.sources.labels import normalise_id, normalise_name
from fewvox.sources.listing import read_rows

_KALDI_LABELS = {"target": True, "nontarget": False, "non-target": False}
_VOXCELEB_LABELS = {"1": True, "0": False}
_EXPECTED = "expected `enrol test target|nontarget` or `1|0 enrol test`"
_MOST_TITLE_LINES = 20


@dataclass(frozen=True, eq=False)
class Trials:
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
    respellings: dict[str, str]
    """Other spellings of a speaker's name, each with the one in `enrol_names`."""

    def __len__(self) -> int:
        return len(self.targets)


class MatchedTrials(NamedTuple):
    enrol: list[Clip]
    """The clips to enrol. Each one's speaker is one of the trials' `enrol_names`."""
    test: list[Clip]
    """One clip for each of the trials' `test_names`, in that order."""
    enrol_index: np.ndarray
    """For each trial, an index into the trials' `enrol_names`."""
    test_index: np.ndarray
    """For each trial, an index into `test`."""


def read_trials(path: str | os.PathLike[str]) -> Trials:
    """Read a trial list. One `InputError` lists every row that is not a trial."""
    enrol_names = _EnrolNames()
    test_names: dict[str, int] = {}
    titles: dict[int, list[str]] = {}
    numbers, problems = array("i"), []
    for row, line in enumerate(read_rows(Path(path), MAX_TRIALS), 1):
        if not line.strip(' \t\n,;"') or line.startswith("#"):
            continue
        if trial := _parse(line):
            enrol, test, is_target = trial
            enrol_at = enrol_names[normalise_id(enrol)]
            test_at = test_names.setdefault(normalise_id(test), len(test_names))
            numbers.extend((enrol_at, test_at, is_target, row))
        elif numbers:
            problems.append(f"{path}, row {row}: {_EXPECTED}")
        elif len(titles) < _MOST_TITLE_LINES:
            titles[row] = [normalise_id(word) for cells in _splits(line) for word in cells]
        else:
            break
    if problems or not numbers:
        raise InputError(*problems or [f"{path}: holds no trials; {_EXPECTED} on each row"])
    enrol_index, test_index, targets, rows = np.asarray(numbers).reshape(-1, 4).T
    columns = enrol_names.listed, list(test_names), enrol_index, test_index, targets == 1, rows
    return Trials(str(path), *columns, titles, enrol_names.respellings)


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


def _parse(line: str) -> tuple[str, str, bool] | None:
    for cells in _splits(line):
        if len(cells) == 3:
            if (label := cells[2].lower()) in _KALDI_LABELS:
                return cells[0], cells[1], _KALDI_LABELS[label]
            if cells[0] in _VOXCELEB_LABELS:
                return cells[1], cells[2], _VOXCELEB_LABELS[cells[0]]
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


def match_trials(
    trials: Trials, enrol_clips: Sequence[Clip], test_clips: Sequence[Clip]
) -> MatchedTrials:
    """Find the clips that the trials name. One `InputError` lists every unknown name.

    A name is a clip's id, or the end of its path, with or without the extension. On the
    enrolment side it may also be a speaker, whose clips then make one voice.
    """
    takes: dict[str, list[Clip]] = {}
    for clip in enrol_clips:
        if clip.speaker:
            takes.setdefault(normalise_name(clip.speaker), []).append(clip)
    by_speaker = {name: takes.get(normalise_name(name)) for name in trials.enrol_names}
    enrol = _find_clips([name for name, clips in by_speaker.items() if not clips], enrol_clips)
    title_words = [word for words in trials.titles.values() for word in words]
    test = _find_clips([*trials.test_names, *title_words], test_clips)
    problems = [
        f"{trials.path}, row {row}: {_EXPECTED}"
        for row, words in trials.titles.items()
        if any(test[word] for word in words)
    ]
    problems += [
        f"{trials.path}: {name!r} and {other!r} look the same but are no speaker; "
        "if they are two files, give their extensions"
        for other, name in trials.respellings.items()
        if not by_speaker[name]
    ]
    for kind, names, index, found in (
        ("enrolment speaker or clip", trials.enrol_names, trials.enrol_index, enrol),
        ("test clip", trials.test_names, trials.test_index, test),
    ):
        first_rows = trials.rows[np.unique(index, return_index=True)[1]]
        for name, row in zip(names, first_rows.tolist(), strict=True):
            if name in found and len(clips := found[name]) != 1:
                cause = f"could be {clips[0].id} or {clips[1].id}" if clips else f"is no {kind}"
                problems.append(f"{trials.path}, row {row}: {name!r} {cause}")
    if problems:
        raise InputError(*problems)
    voices = [
        clip if clip.speaker == name else replace(clip, speaker=name)
        for name in trials.enrol_names
        for clip in by_speaker[name] or enrol[name]
    ]
    tests = [test[name][0] for name in trials.test_names]
    return MatchedTrials(voices, tests, trials.enrol_index, trials.test_index)


def _find_clips(names: list[str], clips: Sequence[Clip]) -> dict[str, list[Clip]]:
    """The clips that each name could mean. An id wins over the end of a path."""
    by_id = {normalise_id(clip.id): clip for clip in clips}
    spelt = {name: name.replace("\\", "/").removeprefix("./") for name in names}
    by_ending: dict[str, list[Clip]] = {end: [] for end in spelt.values() if end not in by_id}
    for clip in clips if by_ending else ():
        for ending in _endings(clip):
            if ending in by_ending:
                by_ending[ending].append(clip)
    return {
        name: [named] if (named := by_id.get(name) or by_id.get(end)) else by_ending[end]
        for name, end in spelt.items()
    }


def _endings(clip: Clip) -> set[str]:
    if clip.path is None:
        return set()
    path = normalise_id(os.path.abspath(clip.path)).replace(os.sep, "/")  # noqa: PTH100
    stem = os.path.splitext(path)[0]  # noqa: PTH122
    starts = [0, *(at + 1 for at, character in enumerate(path) if character == "/")]
    return {whole[start:] for whole in (path, stem) for start in starts}
