"""A line for each trial, in Kaldi's layout or as CSV."""

import csv
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import quote

import numpy as np

from fewvox.core.files import atomic_write
from fewvox.experiments.comparisons import Comparison
from fewvox.experiments.results import Result
from fewvox.experiments.scored import Trials
from fewvox.report.tables import spreadsheet_text

NO_SCORE = -1e30
"""Stands for a trial with no score: below any real one, and a number that any tool can read."""
_BLOCK = 2**16


def save_scores(results: Result | Comparison, path: str | os.PathLike[str]) -> list[Path]:
    """Writes each trial's score, and returns the paths of the files.

    Lines are Kaldi's `enrol test score`, or CSV with a label if `path` ends in `.csv`. A trial with
    no score gets −1e30. A comparison gets a file for each result: `scores.txt` becomes
    `scores-1-hmvqm.txt` and so on.
    """
    path = Path(path)
    if isinstance(results, Result):
        _write(results.trials, path)
        return [path]
    paths = []
    for number, result in enumerate(results, start=1):
        label = re.sub(r"[^A-Za-z0-9.=-]+", "_", result.label)[:100]
        paths += save_scores(result, path.with_name(f"{path.stem}-{number}-{label}{path.suffix}"))
    return paths


def _write(trials: Trials, path: Path) -> None:
    with (
        atomic_write(path) as temporary,
        temporary.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file,
    ):
        if path.suffix.lower() == ".csv":
            writer = csv.writer(file)
            writer.writerow(["enrol", "test", "score", "label"])
            writer.writerows(
                (enrol, test, f"{score:.9g}", "target" if is_target else "nontarget")
                for enrol, test, score, is_target in _rows(trials, spreadsheet_text)
            )
        else:
            file.writelines(
                f"{enrol} {test} {score:.9g}\n"
                for enrol, test, score, _ in _rows(trials, _one_word)
            )


def _rows(trials: Trials, escape: Callable[[str], str]) -> Iterator[tuple[str, str, float, bool]]:
    enrolled = np.array([escape(name) for name in trials.enrolled], dtype=object)
    clips = np.array([escape(name) for name in trials.clips], dtype=object)
    for start in range(0, len(trials.scores), _BLOCK):
        block = slice(start, start + _BLOCK)
        yield from zip(
            enrolled[trials.enrolled_index[block]].tolist(),
            clips[trials.clip_index[block]].tolist(),
            np.maximum(trials.scores[block], NO_SCORE).tolist(),
            trials.is_target[block].tolist(),
            strict=True,
        )


def _one_word(name: str) -> str:
    """Kaldi splits a line at white space, so it is written as in a URL: `Ana%20Lee`."""
    return re.sub(r"\s", lambda found: quote(found[0]), name)
