"""The columns of a manifest, whether its rows are CSV or JSON."""

import re
from collections.abc import Sequence

from fewvox.errors import InputError
from fewvox.sources.cells import parse_channel, parse_seconds
from fewvox.sources.listing import Listing, Locator

_UNITS = ("", "s", "sec", "secs", "seconds", "time", "times", "timesec", "timeseconds")
# The first name present wins, so the others may be unrelated extra columns.
_NAMES = {
    "path": ["path", "filepath", "audiofilepath", "audiopath", "filename", "file", "audio", "wav"],
    "speaker": ["speaker", "speakerid", "speakername", "spk", "spkid"],
    "text": ["text", "phrase", "word"],
    "start": [name + unit for name in ("start", "begin", "offset") for unit in _UNITS],
    "end": [name + unit for name in ("end", "stop") for unit in _UNITS],
    "duration": ["duration" + unit for unit in _UNITS],
    "channel": ["channel"],
}
_SWALLOWED_ROW = re.compile(r"\n.*\w\.\w{3,4}\b")
_OTHER_UNIT = re.compile(r"(start|end)(time)?(ms|msec|milliseconds|min|minutes|samples?|frames?)")


def _simplify(heading: str) -> str:
    return "".join(filter(str.isalnum, heading.casefold()))


def find_columns(headings: Sequence[str]) -> dict[str, int]:
    """The position of each known column, whatever its case, spaces and punctuation."""
    simple = [_simplify(heading) for heading in headings]
    found = {}
    for column, names in _NAMES.items():
        if name := next((name for name in names if name in simple), None):
            found[column] = simple.index(name)
    if "end" in found or "start" not in found:
        found.pop("duration", None)
    return found


class Columns:
    """Turns the rows under one set of headings into clips."""

    def __init__(self, headings: Sequence[str], decimal_comma: bool = False) -> None:
        self._positions = find_columns(headings)
        self._decimal_comma = decimal_comma
        if "path" not in self._positions:
            raise InputError("has no `path`")
        simple = [_simplify(heading) for heading in headings]
        for column, position in self._positions.items():
            if simple.count(simple[position]) > 1:
                raise InputError(f"has two `{column}` columns; remove one")
        for heading, name in zip(headings, simple, strict=True):
            if (match := _OTHER_UNIT.fullmatch(name)) and match[1] not in self._positions:
                raise InputError(f"{heading!r} is not read; give `{match[1]}` in seconds")

    def add_clip(
        self, cells: Sequence[object], origin: str, listing: Listing, locator: Locator
    ) -> None:
        """Add the clip of one row, or every problem that it has."""
        known = len(listing.problems)
        fields: dict = {}
        for column, position in self._positions.items():
            try:
                if (value := self._parse(column, cells[position])) is not None:
                    fields[column] = value
            except InputError as error:
                listing.problems.append(f"{origin}: {error}")
        if not (written := fields.pop("path", None)):
            if len(listing.problems) == known:
                listing.problems.append(f"{origin}: the path is blank")
            return
        if "duration" in fields:
            fields["end"] = fields.get("start", 0.0) + fields.pop("duration")
        name = written.replace("\\", "/")
        if "end" in fields or fields.get("start"):
            end = f"{fields['end']:.10g}" if "end" in fields else ""
            name += f"@{fields.get('start', 0):.10g}-{end}"
        if "channel" in fields:
            name += f":{fields['channel']}"
        listing.add(name, locator.locate(written, origin), origin=origin, **fields)

    def _parse(self, column: str, cell: object) -> str | float | None:
        if cell is None:
            return None
        if not isinstance(cell, str):
            raise InputError(f"{column} must be text or a number")
        if column in ("path", "speaker", "text"):
            if "\n" in (text := cell.strip()):
                if column != "text" or _SWALLOWED_ROW.search(text):
                    raise InputError(f"{column} runs over several lines; look for a stray quote")
                return " ".join(text.split())
            return text or None
        if column == "channel":
            return parse_channel(cell)
        return parse_seconds(cell, column, self._decimal_comma)
