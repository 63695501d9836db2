"""CSV and TSV manifests, as spreadsheets save them and as people type them."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from fewvox.core.errors import InputError
from fewvox.sources.columns import Columns, find_columns, is_common_voice
from fewvox.sources.folders import has_audio_extension
from fewvox.sources.listing import Listing, Locator, read_rows
from fewvox.sources.records import read_raw_list, starts_like_json
from fewvox.sources.splitting import split, split_tabs

_DELIMITERS = ",\t;| "
_HEADER_SEARCH_LINES = 100
_DECIMAL_COMMA = re.compile(r"(^|\t)(\d+,(\d\d?|\d{4,})|0,\d+)(\t|$)")


def read_table(path: Path, listing: Listing) -> None:
    lines = read_rows(path)
    top = list(islice(lines, _HEADER_SEARCH_LINES))
    if starts_like_json(top):
        read_raw_list(path, chain(top, lines), listing)
        return
    folders = [path.parent, Path()]
    if not (header := _find_header(top)):
        _read_bare_paths(path, top, lines, listing, Locator(listing, folders))
        return
    header_row, delimiter, headings = header
    if is_common_voice(headings) and (clips := path.parent / "clips").is_dir():
        folders.insert(0, clips)
    decimal_comma = delimiter == ";" or any(map(_DECIMAL_COMMA.search, top))
    try:
        columns = Columns(headings, listing, Locator(listing, folders), decimal_comma)
    except InputError as error:
        raise InputError(f"{path}, row {header_row}: {error}") from None
    where, width, row = f"{path}, row ", len(headings), header_row
    try:
        for cells in _rows(chain(top[header_row:], lines), delimiter, headings):
            row += 1
            if not "".join(cells).strip() or cells == headings or _is_comment(cells):
                continue
            if len(cells) > width and "".join(cells[width:]).strip():
                listing.problems.append(
                    f"{where}{row}: has {len(cells)} cells under {width} headings; "
                    f"put quotes round a cell that holds {delimiter!r}"
                )
            else:
                cells += [""] * (width - len(cells))
                columns.add_clip(cells, f"{where}{row}")
    except csv.Error as error:
        raise InputError(f"{where}{row + 1}: look for a stray quote ({error})") from None


def _rows(lines: Iterator[str], delimiter: str, headings: list[str]) -> Iterator[list[str]]:
    if delimiter != "\t":
        return split(lines, delimiter)
    found = find_columns(headings)
    names_at = [found[column] for column in ("path", "speaker") if column in found]
    return split_tabs(lines, len(headings), found["path"], names_at)


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and not any(map(has_audio_extension, cells))


def _find_header(lines: list[str]) -> tuple[int, str, list[str]] | None:
    """The row number, delimiter and cells of the line that names the most known columns."""
    best, most = None, (0, 0)
    for row, line in enumerate(lines, 1):
        for delimiter in _DELIMITERS:
            try:
                cells = next(split([line], delimiter), [])
            except csv.Error:
                continue
            found = find_columns(cells)
            # Split at spaces, a title such as "Audio for each speaker" would pass for a header.
            if "path" not in found or (delimiter == " " and len(found) < len(line.split())):
                continue
            if (merit := (len(found), cells[found["path"]].strip().lower() == "path")) > most:
                best, most = (row, delimiter, cells), merit
    return best


def _read_bare_paths(
    path: Path, top: list[str], rest: Iterator[str], listing: Listing, locator: Locator
) -> None:
    """A list with no header is unambiguous only if each line is just an audio file."""
    filled = [line.strip() for line in top if line.strip() and not _is_comment([line])]
    if not all(has_audio_extension(line) and not set(line) & set(",;\t") for line in filled):
        raise InputError(f"{path}: has no header with a `path` column; add one, as `path,speaker`")
    columns = Columns(["path"], listing, locator)
    for row, line in enumerate(chain(top, rest), 1):
        if line.strip() and not _is_comment([line]):
            columns.add_clip([line], f"{path}, row {row}")
