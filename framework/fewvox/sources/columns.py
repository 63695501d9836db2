"""The columns of a manifest, whether its rows are CSV or JSON."""

import re
from collections.abc import Sequence
from functools import partial

from fewvox.core.errors import InputError
from fewvox.sources import speechbrain
from fewvox.sources.cells import parse_channel, parse_seconds
from fewvox.sources.listing import Listing, Locator
from fewvox.sources.pipes import locate_piped

_UNITS = ("", "s", "sec", "secs", "seconds", "time", "times", "timesec", "timeseconds")
# NeMo's and Common Voice's words for a speaker. In other lists they may mean something else.
_LOOSE_SPEAKER_NAMES = ["clientid", "label"]
_NEMO_NO_SPEAKER, _NEMO_NO_TEXT = ("infer", "UNK", "-"), "-"
# The first name present wins, so the others may be unrelated extra columns.
_NAMES = {
    "path": ["path", "filepath", "audiofilepath", "audiopath", "filename", "file", "audio", "wav"],
    "speaker": ["speaker", "speakerid", "speakername", "spk", "spkid", *_LOOSE_SPEAKER_NAMES],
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
    if is_common_voice(headings) and "sentence" in simple:
        found.setdefault("text", simple.index("sentence"))
    if "start" not in found or ("end" in found and not _is_speechbrain(simple, found)):
        found.pop("duration", None)
    return found


def is_common_voice(headings: Sequence[str]) -> bool:
    return "clientid" in map(_simplify, headings)


def _is_speechbrain(simple: list[str], positions: dict[str, int]) -> bool:
    has_stop = "end" in positions and simple[positions["end"]] == "stop"
    return has_stop and {"id", "wav", "start"} <= set(simple)


class Columns:
    """Turns the rows under one set of headings into clips.

    `in_samples` says that the start and the end are known to count samples.
    """

    def __init__(
        self,
        headings: Sequence[str],
        listing: Listing,
        locator: Locator,
        decimal_comma: bool = False,
        in_samples: bool = False,
    ) -> None:
        self._positions = find_columns(headings)
        self._listing, self._locator = listing, locator
        self._decimal_comma, self._in_samples = decimal_comma, in_samples
        if "path" not in self._positions:
            raise InputError("has no `path`")
        simple = [_simplify(heading) for heading in headings]
        speaker = simple[self._positions["speaker"]] if "speaker" in self._positions else None
        if speaker in _LOOSE_SPEAKER_NAMES and listing.pattern and listing.pattern.has_speaker:
            del self._positions["speaker"]
        self._has_label = speaker == "label"
        self._is_nemo = simple[self._positions["path"]] == "audiofilepath"
        self._may_count_samples = in_samples or _is_speechbrain(simple, self._positions)
        for column, position in self._positions.items():
            if simple.count(simple[position]) > 1:
                raise InputError(f"has two `{column}` columns; remove one")
        for heading, name in zip(headings, simple, strict=True):
            if (match := _OTHER_UNIT.fullmatch(name)) and match[1] not in self._positions:
                raise InputError(f"{heading!r} is not read; give `{match[1]}` in seconds")

    def add_clip(self, cells: Sequence[object], origin: str, name: str | None = None) -> None:
        """Add the clip of one row, or every problem that it has. `name` is the list's id for it."""
        listing = self._listing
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
        if self._is_nemo or self._has_label:
            self._drop_placeholders(fields)
        try:
            if written.endswith("|"):
                pipe = locate_piped(written[:-1], origin, self._locator)
                written = path = pipe.path
                if (channel := pipe.file_channel(fields.pop("channel", None))) is not None:
                    fields["channel"] = channel
            else:
                path = self._locator.locate(written, origin)
            if self._may_count_samples:
                self._to_seconds(fields, path)
        except InputError as error:
            listing.problems.append(f"{origin}: {error}")
            return
        if "duration" in fields:
            fields["end"] = fields.get("start", 0.0) + fields.pop("duration")
        listing.add(name or _clip_id(written, fields), path, origin=origin, **fields)

    def _drop_placeholders(self, fields: dict) -> None:
        if self._has_label and fields.get("speaker") in _NEMO_NO_SPEAKER:
            del fields["speaker"]
        if self._is_nemo and fields.get("text") == _NEMO_NO_TEXT:
            del fields["text"]
        if self._is_nemo and fields.get("duration") == 0:
            del fields["duration"]

    def _to_seconds(self, fields: dict, path: str) -> None:
        start, stop = fields.get("start", 0.0), fields.get("end")
        duration = fields.pop("duration", None)
        header = partial(self._locator.header, path)
        if self._in_samples:
            units = found.rate if (start or stop) and (found := header()) else 1
        else:
            units = speechbrain.units_per_second(start, stop, duration, header)
        fields.update({key: fields[key] / units for key in ("start", "end") if key in fields})

    def _parse(self, column: str, cell: object) -> str | float | None:
        if cell is None:
            return None
        if not isinstance(cell, str):
            if column == "speaker" and self._has_label:
                return None  # a list of classes, say, which names no speaker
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


def _clip_id(written: str, fields: dict) -> str:
    name = written.replace("\\", "/")
    if "end" in fields or fields.get("start"):
        end = f"{fields['end']:.10g}" if "end" in fields else ""
        name += f"@{fields.get('start', 0):.10g}-{end}"
    if "channel" in fields:
        name += f":{fields['channel']}"
    return name
