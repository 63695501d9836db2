"""Writing reports and figures to files."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from fewvox.core.errors import InputError
from fewvox.core.files import atomic_write, check_writable, describe
from fewvox.report.contents import Contents, Reported, contents_of
from fewvox.report.latex import to_latex
from fewvox.report.tables import to_markdown

if TYPE_CHECKING:
    from fewvox.report.figures import Plot

IMAGE_FORMATS = "svg", "png", "pdf"


def _html(contents: Contents) -> str:
    from fewvox.report.page import to_html

    return to_html(contents)


_FORMATS: dict[str, Callable[[Contents], str]] = {
    ".html": _html,
    ".json": lambda contents: json.dumps(contents.data(), allow_nan=False, indent=2) + "\n",
    ".csv": lambda contents: contents.csv(),
    ".md": lambda contents: "\n".join(map(to_markdown, contents.tables(False))),
    ".tex": lambda contents: to_latex(contents.tables(True)),
}


def check_report(
    path: str | os.PathLike[str], is_folder_pending: bool = False, is_timeline: bool = False
) -> None:
    """Raise now, before the long work, if `save_report` would refuse `path`. Only its name is
    checked if that work is to make its folder."""
    suffixes = [*_FORMATS, *(f".{each}" for each in IMAGE_FORMATS if is_timeline)]
    if Path(path).suffix.lower() not in suffixes:
        raise InputError(f"{path}: a report's name must end in one of {', '.join(suffixes)}")
    if not is_folder_pending:
        check_writable(path)


def save_report(results: Reported, path: str | os.PathLike[str]) -> None:
    """Writes a report in the format that the extension of `path` names: a self-contained page with
    figures (`.html`), or tables (`.json`, `.csv`, `.md`, or `.tex` for LaTeX). What `diarize`
    returns may also be written as its timeline alone (`.png`, `.svg` or `.pdf`)."""
    contents = contents_of(results)
    check_report(path, is_timeline=contents.is_timeline)
    if as_text := _FORMATS.get(Path(path).suffix.lower()):
        _write(path, as_text(contents).encode(errors="backslashreplace"))
    else:
        _save_image(contents.plots()[0], Path(path))


def check_figures(folder: str | os.PathLike[str]) -> None:
    """Raise now, before the long work, if `save_figures` could not write into `folder`."""
    check_writable(Path(folder, "det.svg") if Path(folder).exists() else folder)


def save_figures(results: Reported, folder: str | os.PathLike[str]) -> list[Path]:
    """Writes each figure of the report into `folder`, as SVG, PNG and PDF, and returns their
    paths."""
    try:
        Path(folder).mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot be made: {describe(error)}") from None
    paths = []
    for plot in contents_of(results).plots():
        for image_format in IMAGE_FORMATS:
            paths.append(Path(folder, f"{plot.name}.{image_format}"))
            _save_image(plot, paths[-1])
    return paths


def _save_image(plot: "Plot", path: Path) -> None:
    from fewvox.report.images import render

    _write(path, render(plot, path.suffix[1:].lower()))


def _write(path: str | os.PathLike[str], content: bytes) -> None:
    with atomic_write(path) as temporary:
        temporary.write_bytes(content)
