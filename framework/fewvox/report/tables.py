"""Results as tables, and tables as CSV and Markdown."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fewvox.core.text import printable
from fewvox.experiments.comparisons import Comparison, MixtureSearch, as_comparison
from fewvox.experiments.conditions import TEST_CONDITION
from fewvox.experiments.results import Result
from fewvox.measures import Interval
from fewvox.report.wording import label_in_words, setting_title, value_in_words

MEASURE_NAMES = {"error_rate": "Error", "eer": "EER"}
CLLR_NOTE = "Cllr is fair only to calibrated scores; minCllr is what the best calibration leaves."
SIZE_NOTE = "Parameters count any network and learnt background, and one voice."
TARGETS_FOR_HUNDREDTHS = 1000


@dataclass(frozen=True)
class Table:
    """Cells of plain text. Whatever shows a table escapes them for its own medium."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    name_columns: int = 1
    """How many columns, from the left, hold names and not numbers."""
    note: str = ""
    caveats: Sequence[str] = ()


def tables(results: Result | Comparison, for_paper: bool = False) -> list[Table]:
    """The results, then the differences or the search's winners where there are any. `for_paper`
    puts the settings in words, and leaves out the times, which include compilation."""
    comparison = as_comparison(results)
    found = [results_table(comparison, for_paper)]
    if isinstance(comparison, MixtureSearch):
        found.append(winners_table(comparison))
    elif comparison.differences:
        found.append(differences_table(comparison, for_paper))
    return found


def results_table(comparison: Comparison, for_paper: bool) -> Table:
    first = comparison[0]
    percent = partial(_percent, _decimals(first))
    has_shared = any(result.shared_parameters for result in comparison)
    columns: dict[str, Callable[[Result], str | None]] = {
        "Error % (95%)": lambda result: percent(result.error_rate, result.error_rate_interval),
        "EER % (95%)": lambda result: percent(result.eer, result.eer_interval),
        f"minDCF({first.target_prior:g})": lambda result: _cost(result.min_dcf),
        "Cllr": lambda result: _cost(result.cllr),
        "minCllr": lambda result: _cost(result.min_cllr),
        "Strangers named %": lambda result: percent(
            result.open_set.strangers_named if result.open_set else None
        ),
        "Accepted and right %": lambda result: percent(
            result.open_set.accepted_and_right if result.open_set else None
        ),
        "Per voice": lambda result: f"{result.parameters_per_voice:,.0f}" if has_shared else None,
        "Parameters": lambda result: f"{result.parameters:,.0f}",
    }
    if not for_paper:
        columns["Enrol s"] = lambda result: f"{result.seconds['enrol']:.2f}"
        columns["Score s"] = lambda result: f"{result.seconds['score']:.2f}"
    cells = {heading: list(map(cell, comparison)) for heading, cell in columns.items()}
    shown = {heading: column for heading, column in cells.items() if any(column)}
    recipe_columns = 0 if comparison.is_sweep else 1
    rows = [
        [
            *[printable(result.recipe)] * recipe_columns,
            *_values(result, for_paper),
            *(cell or "–" for cell in row),
        ]
        for result, *row in zip(comparison, *shown.values(), strict=True)
    ]
    headings = ["Recipe"] * recipe_columns + _keys(comparison, for_paper)
    notes = [
        f"{first.speakers:,} enrolled, {first.tests:,} test clips, "
        f"{len(first.trials.scores):,} trials. Intervals resample speakers.",
        *[CLLR_NOTE] * ("Cllr" in shown),
        *[SIZE_NOTE] * has_shared,
        *_conditions(comparison),
    ]
    return Table(
        title=f"Results of {printable(first.recipe)}" if comparison.is_sweep else "Results",
        headings=[*headings, *shown],
        rows=rows,
        name_columns=len(headings),
        note="\n".join(notes),
        caveats=_caveats(comparison, for_paper),
    )


def _keys(comparison: Comparison, for_paper: bool) -> list[str]:
    return [printable(setting_title(key) if for_paper else key) for key in comparison.varied]


def _values(result: Result, for_paper: bool) -> list[str]:
    spell = value_in_words if for_paper else str
    return [printable(spell(value)) for value in result.settings.values()]


def _label(result: Result, for_paper: bool) -> str:
    return printable(label_in_words(result) if for_paper else result.label)


def _conditions(comparison: Comparison) -> list[str]:
    """A sentence on what the test conditions were, if there are any."""
    meanings = dict.fromkeys(
        f"{result.settings[TEST_CONDITION]} ({meaning})"
        for result in comparison
        if (meaning := result.provenance.get("condition"))
    )
    return [f"Conditions: {', '.join(meanings)}."] if meanings else []


def _caveats(comparison: Comparison, for_paper: bool) -> list[str]:
    """Each caveat once, after the results that it is about."""
    lines = []
    for caveat in dict.fromkeys(caveat for result in comparison for caveat in result.caveats):
        exempt = {result.recipe for result in comparison if caveat not in result.caveats}
        names = dict.fromkeys(
            _label(result, for_paper) if result.recipe in exempt else result.recipe
            for result in comparison
            if caveat in result.caveats
        )
        lines.append(printable(f"{'; '.join(names)}: {caveat}"))
    return lines


def differences_table(comparison: Comparison, for_paper: bool) -> Table:
    by_label = {result.label: result for result in comparison}
    points = f"{{:+.{_decimals(comparison[0])}f}}".format

    def names(first: Result, second: Result) -> list[str]:
        if comparison.is_sweep:
            return [_label(first, for_paper), _label(second, for_paper)]
        return [*_values(first, for_paper), printable(first.recipe), printable(second.recipe)]

    rows = [
        [
            *names(by_label[pair.first], by_label[pair.second]),
            f"{points(100 * pair.difference)} "
            f"({points(100 * pair.interval[0])} to {points(100 * pair.interval[1])})",
            f"{pair.p_value:.3f}" if pair.p_value >= 0.001 else "< 0.001",
            f"{'B' if pair.difference < 0 else 'A'} is better"
            if pair.significant
            else "not significant",
        ]
        for pair in comparison.differences
    ]
    headings = [*([] if comparison.is_sweep else _keys(comparison, for_paper)), "A", "B"]
    allowance = (
        "picking the best point afterwards" if comparison.is_sweep else "the number of pairs"
    )
    return Table(
        title="Paired differences",
        headings=[*headings, f"{MEASURE_NAMES[comparison.measure]} B − A (95%)", "p", "Verdict"],
        rows=rows,
        name_columns=len(headings),
        note=f"In percentage points. p allows for {allowance}; the intervals do not.",
    )


def winners_table(search: MixtureSearch) -> Table:
    def line(seconds: float) -> float:
        return search.slope * seconds + search.intercept

    return Table(
        title="Best mixtures by duration",
        headings=["Seconds of speech", "Best mixtures", "On the line"],
        rows=[[f"{time:g}", str(count), f"{line(time):.1f}"] for time, count in search.winners],
        name_columns=0,
        note=f"The line is {search.slope:g}·t {search.intercept:+g}, which reaches "
        f"{line(search.longest_seconds):.0f} at the longest enrolment, "
        f"{search.longest_seconds:.0f} s. The winners were picked on the test clips.",
    )


def speakers_table(results: Sequence[Result]) -> Table:
    """Each speaker's errors under each result, hardest speaker first."""
    counts = [result.per_speaker for result in results]
    speakers = sorted(counts[0], key=lambda name: -sum(each[name]["errors"] for each in counts))
    return Table(
        title="Errors by speaker",
        headings=["Speaker", "Tests", *(printable(result.label) for result in results)],
        rows=[
            [
                printable(name),
                str(counts[0][name]["tests"]),
                *(str(each[name]["errors"]) for each in counts),
            ]
            for name in speakers
        ],
    )


def to_markdown(table: Table) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(map(_markdown_text, cells))} |"

    rule = "|:--" * table.name_columns + "|--:" * (len(table.headings) - table.name_columns) + "|"
    body = "\n".join([line(table.headings), rule, *map(line, table.rows)])
    paragraphs = [f"### {_markdown_text(table.title)}", body, table.note]
    return "\n\n".join(filter(None, [*paragraphs, *map(_markdown_text, table.caveats)])) + "\n"


def to_csv(comparison: Comparison) -> str:
    """One row a result, with rates as fractions at full precision."""
    return records_to_csv([_flat(result) for result in comparison])


def records_to_csv(records: Sequence[dict[str, Any]]) -> str:
    """A row for each record, and a column for each key that any has."""
    keys = list(dict.fromkeys(key for record in records for key in record))
    text = io.StringIO()
    rows: list[list[Any]] = [keys, *([record.get(key) for key in keys] for record in records)]
    csv.writer(text).writerows(
        [spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return text.getvalue()


def spreadsheet_text(text: str) -> str:
    """`text`, behind an apostrophe if a spreadsheet would take it for a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$~&])", r"\\\1", text)


def _decimals(result: Result) -> int:
    """Of a percentage."""
    return 2 if np.count_nonzero(result.trials.is_target) > TARGETS_FOR_HUNDREDTHS else 1


def _percent(decimals: int, rate: float | None, interval: Interval | None = None) -> str | None:
    if rate is None:
        return None
    middle, *ends = (f"{100 * each:.{decimals}f}" for each in (rate, *(interval or ())))
    return f"{middle} ({'–'.join(ends)})" if ends else middle


def _cost(cost: float | None) -> str | None:
    return None if cost is None else f"{cost:.3f}" if cost < 100 else f"{cost:.3g}"


def _flat(result: Result) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for key, value in result.to_dict().items():
        if key.endswith("_interval"):
            measure = key.removesuffix("_interval")
            record[f"{measure}_low"], record[f"{measure}_high"] = value or (None, None)
        elif key in ("settings", "open_set"):
            record |= value
        elif key in ("seconds", "top_n"):
            record |= {f"{key.removesuffix('_n')}_{name}": each for name, each in value.items()}
        elif key == "unscored":
            record[key] = len(value)
        elif key == "caveats":
            record[key] = " ".join(value)
        elif not isinstance(value, dict):
            record[key] = value
    return record
