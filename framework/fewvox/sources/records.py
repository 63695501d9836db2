"""JSON Lines manifests, with one object for each clip."""

import json
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from pathlib import Path

from fewvox.errors import InputError
from fewvox.sources import lhotse
from fewvox.sources.columns import Columns
from fewvox.sources.listing import Listing, Locator, read_rows

# Numbers stay as written, so that the speaker 1.10 is not 1.1.
_decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str).decode


def read_records(path: Path, listing: Listing) -> None:
    records = _records(path, listing)
    if (first := next(records, None)) is None:
        return
    if lhotse.is_record(first[1]):
        lhotse.read_lhotse(path, first[1], listing)
        return
    locator = Locator(listing, [path.parent, Path()])
    columns_of = lru_cache(Columns)
    for origin, record in chain([first], records):
        try:
            columns_of(tuple(record)).add_clip(list(record.values()), origin, listing, locator)
        except InputError as error:
            listing.problems.append(f"{origin}: {error}")


def _records(path: Path, listing: Listing) -> Iterator[tuple[str, dict]]:
    """The objects in a file, one on each line or all in one array."""
    lines = read_rows(path)
    for row, line in enumerate(lines, 1):
        if not line.strip():
            continue
        is_array = line.lstrip().startswith("[")
        try:
            value = _decode(line + "".join(lines) if is_array else line)
        except json.JSONDecodeError as error:
            at = row + error.lineno - 1 if is_array else row
            listing.problems.append(f"{path}, row {at}: is not valid JSON: {error.msg.lower()}")
            continue
        except RecursionError:
            value = [None]
        for item, record in enumerate(value if is_array else [value], 1):
            origin = f"{path}, item {item}" if is_array else f"{path}, row {row}"
            if isinstance(record, dict):
                yield origin, record
            else:
                listing.problems.append(f'{origin}: expected an object, as {{"path": "a.wav"}}')
