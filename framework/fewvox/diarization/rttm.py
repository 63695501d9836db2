"""Writing who speaks when as RTTM."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from itertools import count, product
from pathlib import Path
from typing import NamedTuple

from fewvox.core.clips import Clip
from fewvox.core.text import printable


class _Recording(NamedTuple):
    name: str
    path: Path


def rttm_line(file_id: str, channel: int | None, start: float, end: float, speaker: str) -> str:
    """One turn. `channel` counts from 0, as a clip's does; RTTM counts from 1."""
    span = f"{(channel or 0) + 1} {start:.3f} {end - start:.3f}"
    return f"SPEAKER {as_field(file_id)} {span} <NA> <NA> {as_field(speaker)} <NA> <NA>"


def file_ids(clips: Sequence[Clip]) -> list[str]:
    """Each clip's file id: its list's id for the recording, or else its file's stem.

    The clips of one recording share an id, and different recordings never do.
    """
    recordings = _recordings(clips)
    ids = _tell_apart(list(dict.fromkeys(recordings)))
    return [ids[recording] for recording in recordings]


def _recordings(clips: Sequence[Clip]) -> list[_Recording]:
    first_paths: dict[tuple[str, str], Path] = {}
    recordings = []
    for clip in clips:
        path = Path(os.path.abspath(clip.path or clip.id))  # noqa: PTH100 - it also removes `..`
        name = as_field(clip.recording or path.stem)
        # Within one list, a recording may have a file for each channel.
        if clip.recording and clip.origin:
            place = clip.origin.rpartition(", ")[0]
        else:
            place = os.path.realpath(path)
        recordings.append(_Recording(name, first_paths.setdefault((name, place), path)))
    return recordings


def _tell_apart(recordings: list[_Recording]) -> dict[_Recording, str]:
    """A shared name gains as few folders as it needs, or else its extension, or else a number."""
    ids: dict[_Recording, str] = {}
    taken: set[str] = set()
    deepest = max((len(recording.path.parts) for recording in recordings), default=0)
    for has_extension, depth in product((False, True), range(deepest)):
        tried = {r: _longer_name(r, depth, has_extension) for r in recordings if r not in ids}
        uses = Counter(tried.values())
        ids |= {r: name for r, name in tried.items() if uses[name] == 1 and name not in taken}
        taken.update(ids.values())
    for recording in recordings:
        if recording not in ids:
            numbered = (f"{recording.name}_{number}" for number in count(1))
            ids[recording] = next(name for name in numbered if name not in taken)
            taken.add(ids[recording])
    return ids


def _longer_name(recording: _Recording, depth: int, has_extension: bool) -> str:
    folders = recording.path.parts[1:-1][-depth:] if depth else ()
    extension = recording.path.suffix if has_extension else ""
    return as_field("_".join([*folders, recording.name]) + extension)


def as_field(text: str) -> str:
    """RTTM has no quoting, so a space becomes `_`."""
    return re.sub(r"\s", "_", printable(text))
