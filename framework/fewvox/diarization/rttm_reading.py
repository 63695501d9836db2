"""Reading RTTM files: references, and other tools' turns."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import NamedTuple, Self

from fewvox.core.clips import Clip
from fewvox.core.errors import InputError, suggest
from fewvox.core.files import read_lines
from fewvox.core.limits import MAX_RTTM_SPEAKERS
from fewvox.diarization.rttm import file_ids
from fewvox.sources.labels import normalise_id

NAME_FIELD, FIELDS_AFTER_NAME = 7, 2
OVERRUN_SECONDS = 2.0
OTHER_TYPES = {
    *("SEGMENT", "NOSCORE", "NO_RT_METADATA", "LEXEME", "NON-LEX", "NON-SPEECH", "FILLER"),
    *("EDIT", "IP", "SU", "CB", "A/P", "SPKR-INFO"),
}

type Turns = list[tuple[float, float, str]]
type Paths = str | PathLike[str] | Iterable[str | PathLike[str]]


class Record(NamedTuple):
    """A line of the type `SPEAKER`."""

    recording: str
    start: float
    end: float
    speaker: str


def parse_line(line: str, origin: str) -> Record | None:
    """None for a blank line, a comment or a record of another type."""
    fields = line.lstrip("\ufeff").split()
    if not fields or fields[0].startswith((";", "#")) or fields[0].upper() in OTHER_TYPES:
        return None
    # A space in the recording's id would shift the length into the place after it.
    start, seconds, shifted = map(_number, [*fields[3:6], "", "", ""][:3])
    is_whole = len(fields) > NAME_FIELD and not math.isnan(start + seconds) and math.isnan(shifted)
    if fields[0].upper() != "SPEAKER" or not is_whole:
        example = "SPEAKER talk 1 0.50 2.25 <NA> <NA> ana <NA> <NA>"
        raise InputError(f"{origin}: is not RTTM, whose lines read `{example}`")
    if min(start, seconds) < 0 or math.isinf(start + seconds):
        raise InputError(f"{origin}: a turn cannot start at {start:g} s and last {seconds:g} s")
    name = " ".join(fields[NAME_FIELD:-FIELDS_AFTER_NAME] or fields[NAME_FIELD:][:1])
    return Record(normalise_id(fields[1]), start, start + seconds, normalise_id(name))


def _number(field: str) -> float:
    try:
        return float(field)
    except ValueError:
        return math.nan


class Rttm(NamedTuple):
    """The turns of each recording."""

    origin: str
    turns: Mapping[str, Turns]

    @classmethod
    def read(cls, paths: Paths) -> Self:
        """Of files, and of the `.rttm` files in folders."""
        given = [Path(each) for each in ([paths] if isinstance(paths, str | PathLike) else paths)]
        files = (f for p in given for f in (sorted(p.glob("*.rttm")) if p.is_dir() else [p]))
        records = (
            parse_line(line, f"{file}, line {number}")
            for file in dict.fromkeys(files)
            for number, line in enumerate(read_lines(file), 1)
        )
        return cls.of(", ".join(map(str, given)), records)

    @classmethod
    def of(cls, origin: str, records: Iterable[Record | None]) -> Self:
        turns = defaultdict(list)
        for recording, start, end, speaker in filter(None, records):
            turns[recording].append((start, end, speaker))
        for recording, own in turns.items():
            if len({speaker for *_, speaker in own}) > MAX_RTTM_SPEAKERS:
                limit = f"more than the limit of {MAX_RTTM_SPEAKERS:,} speakers"
                raise InputError(f"{origin}: {recording} has {limit}")
        return cls(origin, dict(turns))

    def ids_of(self, clips: Sequence[Clip]) -> list[str]:
        """Each clip's recording. A lone recording need not have the id that a lone one has here."""
        ids = list(map(normalise_id, file_ids(clips)))
        if len(set(ids)) == 1 and len(self.turns) <= 1:
            return [next(iter(self.turns), ids[0])] * len(ids)
        if missing := [name for name in dict.fromkeys(ids) if name not in self.turns]:
            problem = "{}: has no turns of the recording {!r}; {}".format
            raise InputError(*(problem(self.origin, n, suggest(n, self.turns)) for n in missing))
        return ids

    def turns_of(self, clips: Sequence[Clip]) -> list[Turns]:
        """Those within each clip, timed from the start of its recording."""
        return [
            [
                (max(start, clip.start), min(end, clip.end or end), speaker)
                for start, end, speaker in self.turns.get(name, ())
                if end > clip.start and start < (clip.end or math.inf)
            ]
            for clip, name in zip(clips, self.ids_of(clips), strict=True)
        ]

    def check_length(self, clip: Clip, turns: Turns, seconds: float) -> None:
        """Refuses turns that cannot be of a clip of that length, since they would name others."""
        latest, end = max((turn[1] for turn in turns), default=0), clip.start + seconds
        if latest > end + OVERRUN_SECONDS:
            cause = f"ends at {end:.1f} s, but {self.origin} has a turn until {latest:.1f} s"
            raise InputError(clip.problem(f"{cause}; is it another recording's?"))
