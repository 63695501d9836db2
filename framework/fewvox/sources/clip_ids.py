"""A clip's id as a source: `call.mp3@12.5-64:1` is that span and channel of that file."""

import os
import re

from fewvox.core.clips import STANDARD_INPUT, Clip

_NUMBER = r"\d+(?:\.\d+)?(?:e[-+]\d+)?"
_SUFFIX = re.compile(
    rf"(?:@(?P<start>{_NUMBER})-(?P<end>{_NUMBER})?)?(?::(?P<channel>\d{{1,4}}))?(?:#\d+)*"
)


def parse_clip_id(written: str) -> Clip | None:
    """The clip that an id names. The longest part of it that is a file's name is the file."""
    for mark in reversed([*re.finditer("[@:#]", written)]):
        path = os.path.expanduser(written[: mark.start()])  # noqa: PTH111 - Path's may raise
        if (parts := _SUFFIX.fullmatch(written, mark.start())) and os.path.lexists(path):
            return Clip(
                written,
                f"./{path}" if path == STANDARD_INPUT else path,
                start=float(parts["start"] or 0),
                end=float(parts["end"]) if parts["end"] else None,
                channel=int(parts["channel"]) if parts["channel"] else None,
            )
    return None
