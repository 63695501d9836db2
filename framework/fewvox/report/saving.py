"""Writing reports and figures to files."""

import json
import os
from collections.abc import Callable
from pathlib import Path

from fewvox.core.errors import InputError
from fewvox.core.files import atomic_write, check_writable, describe
from fewvox.experiments.comparisons import Comparison, as_comparison
from fewvox.experiments.results import Result
from fewvox.report.latex import to_latex
from fewvox.report.tables import Table, records_to_csv, tables, to_csv, to_markdown
from fewvox.report.training import training_plots, training_records, training_table
from fewvox.trainer.results import TrainingRun

type Reported = Result | Comparison | TrainingRun


def _html(results: Reported) -> str:
    from fewvox.report.page import to_html, training_page

    if isinstance(results, TrainingRun):
        return training_page(results)
    return to_html(as_comparison(results))


def _csv(results: Reported) -> str:
    if isinstance(results, TrainingRun):
        return records_to_csv(training_records(results))
    return to_csv(as_comparison(results))


def _tables(results: Reported, for_paper: bool = False) -> list[Table]:
    if isinstance(results, TrainingRun):
        return [training_table(results)]
    return tables(results, for_paper)


_FORMATS: dict[str, Callable[[Reported], str]] = {
    ".html": _html,
    ".json": lambda results: json.dumps(results.to_dict(), allow_nan=False, indent=2) + "\n",
    ".csv": _csv,
    ".md": lambda results: "\n".join(map(to_markdown, _tables(results))),
    ".tex": lambda results: to_latex(_tables(results, for_paper=True)),
}


def check_report(path: str | os.PathLike[str], is_folder_pending: bool = False) -> None:
    """Raise now, before the long work, if `save_report` would refuse `path`. Only its name is
    checked if that work is to make its folder."""
    if Path(path).suffix.lower() not in _FORMATS:
        raise InputError(f"{path}: a report's name must end in one of {', '.join(_FORMATS)}")
    if not is_folder_pending:
        check_writable(path)


def save_report(results: Result | Comparison | TrainingRun, path: str | os.PathLike[str]) -> None:
    """Writes a report in the format that the extension of `path` names: a self-contained page with
    figures (`.html`), or tables (`.json`, `.csv`, `.md`, or `.tex` for LaTeX)."""
    check_report(path)
    text = _FORMATS[Path(path).suffix.lower()](results)
    with atomic_write(path) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def check_figures(folder: str | os.PathLike[str]) -> None:
    """Raise now, before the long work, if `save_figures` could not write into `folder`."""
    check_writable(Path(folder, "det.svg") if Path(folder).exists() else folder)


def save_figures(
    results: Result | Comparison | TrainingRun, folder: str | os.PathLike[str]
) -> list[Path]:
    """Writes each figure of the report into `folder`, as SVG, PNG and PDF, and returns their
    paths."""
    from fewvox.report.figures import plots
    from fewvox.report.images import render

    try:
        Path(folder).mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot be made: {describe(error)}") from None
    paths = []
    if isinstance(results, TrainingRun):
        drawn = training_plots(results)
    else:
        drawn = plots(as_comparison(results))
    for plot in drawn:
        for image_format in ("svg", "png", "pdf"):
            paths.append(Path(folder, f"{plot.name}.{image_format}"))
            with atomic_write(paths[-1]) as temporary:
                temporary.write_bytes(render(plot, image_format))
    return paths
