"""Results as tables, and tables as CSV and Markdown."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from fewvox.core.text import printable
from fewvox.experiments.comparisons import Comparison, MixtureSearch, as_comparison
from fewvox.experiments.results import Result
from fewvox.measures import Interval

MEASURE_NAMES = {"error_rate": "Error", "eer": "EER"}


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


def tables(results: Result | Comparison) -> list[Table]:
    """The results, then the differences or the search's winners where there are any."""
    comparison = as_comparison(results)
    found = [results_table(comparison)]
    if isinstance(comparison, MixtureSearch):
        found.append(winners_table(comparison))
    elif comparison.differences:
        found.append(differences_table(comparison))
    return found


def results_table(comparison: Comparison) -> Table:
    columns: dict[str, Callable[[Result], str | None]] = {
        "Error % (95%)": lambda result: _percent(result.error_rate, result.error_rate_interval),
        "EER % (95%)": lambda result: _percent(result.eer, result.eer_interval),
        "minDCF": lambda result: None if result.min_dcf is None else f"{result.min_dcf:.3f}",
        "Strangers named %": lambda result: _percent(
            result.open_set.strangers_named if result.open_set else None
        ),
        "Accepted and right %": lambda result: _percent(
            result.open_set.accepted_and_right if result.open_set else None
        ),
        "Parameters": lambda result: f"{result.parameters_per_voice:,.0f}",
        "Enrol s": lambda result: f"{result.seconds['enrol']:.2f}",
        "Score s": lambda result: f"{result.seconds['score']:.2f}",
    }
    cells = {heading: list(map(cell, comparison)) for heading, cell in columns.items()}
    shown = {heading: column for heading, column in cells.items() if any(column)}
    names = [list(result.settings.values()) or [result.recipe] for result in comparison]
    rows = [
        [*(printable(str(name)) for name in row_names), *(cell or "–" for cell in row)]
        for row_names, *row in zip(names, *shown.values(), strict=True)
    ]
    first = comparison[0]
    headings = [printable(key) for key in comparison.varied] or ["Recipe"]
    return Table(
        title=f"Results of {printable(first.recipe)}" if comparison.varied else "Results",
        headings=[*headings, *shown],
        rows=rows,
        name_columns=len(headings),
        note=f"{first.speakers:,} enrolled, {first.tests:,} test clips, "
        f"{len(first.trials.scores):,} trials. Intervals resample speakers.",
        caveats=_caveats(comparison),
    )


def _caveats(comparison: Comparison) -> list[str]:
    """Each caveat once, after the results that it is about."""
    about: dict[str, list[Result]] = {}
    for result in comparison:
        for caveat in result.caveats:
            about.setdefault(caveat, []).append(result)
    lines = []
    for caveat, results in about.items():
        is_about_all = len(results) == len(comparison)
        names = dict.fromkeys(each.recipe if is_about_all else each.label for each in results)
        lines.append(printable(f"{'; '.join(names)}: {caveat}"))
    return lines


def differences_table(comparison: Comparison) -> Table:
    rows = [
        [
            printable(pair.first),
            printable(pair.second),
            f"{100 * pair.difference:+.1f} "
            f"({100 * pair.interval[0]:+.1f} to {100 * pair.interval[1]:+.1f})",
            f"{pair.p_value:.3f}" if pair.p_value >= 0.001 else "< 0.001",
            f"{'B' if pair.difference < 0 else 'A'} is better"
            if pair.significant
            else "not significant",
        ]
        for pair in comparison.differences
    ]
    allowance = "picking the best point afterwards" if comparison.varied else "the number of pairs"
    return Table(
        title="Paired differences",
        headings=["A", "B", f"{MEASURE_NAMES[comparison.measure]} B − A (95%)", "p", "Verdict"],
        rows=rows,
        name_columns=2,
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
    records = [_flat(result) for result in comparison]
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


def _percent(rate: float | None, interval: Interval | None = None) -> str | None:
    if rate is None:
        return None
    spread = f" ({100 * interval[0]:.1f}–{100 * interval[1]:.1f})" if interval else ""
    return f"{100 * rate:.1f}{spread}"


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
