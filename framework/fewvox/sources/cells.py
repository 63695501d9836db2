"""Times and channels as people write them."""

import math
import re
import unicodedata

from fewvox.core.errors import InputError

_BLANKS = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
_CHANNEL_NAMES = {"a": 0, "l": 0, "left": 0, "b": 1, "r": 1, "right": 1}
_CLOCK = re.compile(r"(?:(\d{1,4}):)?(\d{1,4}):([0-5]\d(?:[.,]\d+)?)")
_GROUPED = re.compile(r"[1-9]\d{0,2}([., '])\d{3}(?:\1\d{3})*(?!\1)([.,]\d+)?")


def parse_seconds(cell: str, column: str, decimal_comma: bool = False) -> float | None:
    """Seconds from `90.5`, `90,5`, `90.5 s` or `1:30.5`. A blank is None.

    `decimal_comma` says that the file's other numbers settle what `1,234` means.
    """
    try:
        if math.isfinite(seconds := float(cell)) and "_" not in cell:
            return seconds
    except ValueError:
        pass
    text = unicodedata.normalize("NFKC", cell).strip().casefold()
    if text in _BLANKS:
        return None
    if clock := _CLOCK.fullmatch(text):
        return 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + float(clock[3].replace(",", "."))
    text = text.removesuffix("s").rstrip()
    if grouped := _GROUPED.fullmatch(text):
        if grouped[2] or grouped[1] not in ".,":
            text = text.replace(grouped[1], "")
        elif grouped[1] == "," and not decimal_comma:
            raise InputError(
                f"{column} {cell.strip()!r} is ambiguous; "
                f"write {text.replace(',', '.')} or {text.replace(',', '')}"
            )
    if not re.fullmatch(r"-?\d{0,15}[.,]?\d+", text):
        raise InputError(f"{column} {cell.strip()!r} is not a time; write seconds, such as 1.5")
    return float(text.replace(",", "."))


def parse_channel(cell: str) -> int | None:
    text = cell.strip().casefold()
    if text in _BLANKS:
        return None
    if text in _CHANNEL_NAMES:
        return _CHANNEL_NAMES[text]
    if number := re.fullmatch(r"(\d{1,4})(?:[.,]0*)?", text):
        return int(number[1])
    raise InputError(f"channel {cell.strip()!r} is not a number from 0, or left or right")
