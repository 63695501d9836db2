"""JSON manifests: an object for each clip, on its own line, in an array, or under its id."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from pathlib import Path

from fewvox.core.errors import InputError
from fewvox.sources import lhotse, speechbrain, wespeaker
from fewvox.sources.columns import Columns, find_columns
from fewvox.sources.listing import Listing, Locator, is_json_filler, read_rows

# Numbers stay as written, so that the speaker 1.10 is not 1.1.
_decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str).decode
_OPENS_JSON = re.compile(r'\s*[\[{][\s{]*("|$)')
_OPENS_DOCUMENT = re.compile(r'\s*(\[|\{\s*$|\{\s*"[^"]*"\s*:\s*\{)')


def read_records(path: Path, listing: Listing) -> None:
    _read(path, read_rows(path), listing, may_be_raw_list=False)


def starts_like_json(lines: Iterable[str]) -> bool:
    return bool(_OPENS_JSON.match(next((x for x in lines if not is_json_filler(x)), "")))


def read_raw_list(path: Path, lines: Iterator[str], listing: Listing) -> None:
    """JSON under another kind of list's name, as WeSpeaker writes it."""
    _read(path, lines, listing, may_be_raw_list=True)


def _read(path: Path, lines: Iterator[str], listing: Listing, may_be_raw_list: bool) -> None:
    records = _records(path, lines, listing)
    if (first := next(records, None)) is None:
        return
    if lhotse.is_record(first[2]):
        lhotse.read_lhotse(path, first[2], listing)
        return
    locator = Locator(listing, [path.parent, Path()])

    @lru_cache
    def columns_of(keys: tuple[str, ...], in_samples: bool) -> Columns:
        return Columns(keys, listing, locator, in_samples=in_samples)

    for origin, name, record in chain([first], records):
        try:
            if may_be_raw_list and wespeaker.is_record(record):
                name, record = record["key"], wespeaker.with_span(record)
            if in_samples := isinstance(record.get("wav"), dict) and "path" not in record:
                record = speechbrain.flatten(record)
            columns_of(tuple(record), in_samples).add_clip(list(record.values()), origin, name)
        except InputError as error:
            listing.problems.append(f"{origin}: {error}")


def _records(
    path: Path, lines: Iterator[str], listing: Listing
) -> Iterator[tuple[str, str | None, dict]]:
    """Each object in a file, after its place there and the id that it is kept under, if any."""
    entries: Iterable[tuple[str, str | None, object]]
    for row, value in _values(path, lines, listing):
        if isinstance(value, list):
            entries = ((f"{path}, item {at}", None, each) for at, each in enumerate(value, 1))
        elif isinstance(value, dict) and _is_keyed_by_id(value):
            entries = ((f"{path}, id {key!r}", key, {"id": key} | value[key]) for key in value)
        else:
            entries = [(f"{path}, row {row}", None, value)]
        for origin, name, record in entries:
            if isinstance(record, dict):
                yield origin, name, record
            else:
                listing.problems.append(f'{origin}: expected an object, as {{"path": "a.wav"}}')


def _is_keyed_by_id(value: dict) -> bool:
    for each in value.values():
        if not isinstance(each, dict):
            return False
    # One key such as `wav` is a column, not an id.
    return len(value) > 1 or (bool(value) and "path" not in find_columns(list(value)))


def _values(path: Path, lines: Iterator[str], listing: Listing) -> Iterator[tuple[int, object]]:
    """The value on each line, or one that runs to the end of the file, with its first row."""
    for row, line in enumerate(lines, 1):
        if is_json_filler(line):
            continue
        try:
            try:
                value = _decode(line)
            except json.JSONDecodeError:
                if not _OPENS_DOCUMENT.match(line):
                    raise
                line += "".join("\n" if is_json_filler(each) else each for each in lines)
                value = _decode(line)
        except json.JSONDecodeError as error:
            at = row + min(error.lineno - 1, line.rstrip().count("\n"))
            listing.problems.append(f"{path}, row {at}: is not valid JSON: {error.msg.lower()}")
            continue
        except RecursionError:
            value = None
        yield row, value
