"""lhotse manifests: cuts, or supervisions with their recordings."""

import sys
from collections.abc import Iterator
from pathlib import Path

import msgspec

from fewvox.core.errors import InputError
from fewvox.sources.listing import Listing, Locator, conventional_folders, is_json_filler, read_rows
from fewvox.sources.pipes import locate_piped


class _Source(msgspec.Struct):
    type: str
    channels: list[int]
    source: str


class _Recording(msgspec.Struct):
    id: str
    sources: list[_Source]
    transforms: list[dict] | None = None


class _Supervision(msgspec.Struct):
    id: str
    recording_id: str
    start: float = 0.0
    duration: float | None = None
    channel: int | list[int] | None = 0
    speaker: str | int | None = None
    text: str | None = None


class _Cut(msgspec.Struct):
    id: str
    start: float
    duration: float
    recording: _Recording
    channel: int | list[int] = 0
    supervisions: list[_Supervision] = []


def is_record(record: dict) -> bool:
    is_lhotse = bool(record.keys() & {"sources", "recording_id", "supervisions", "tracks"})
    return is_lhotse and "id" in record and "path" not in record


def read_lhotse(path: Path, first_record: dict, listing: Listing) -> None:
    locator = Locator(listing, conventional_folders(path.parent))
    if "sources" in first_record:
        labels = path.with_name(path.name.replace("recordings", "supervisions"))
        has_labels = labels != path and labels.exists()
        spans = _supervised(path, labels, listing) if has_labels else _whole(path, listing)
    elif "recording_id" in first_record:
        recordings = path.with_name(path.name.replace("supervisions", "recordings"))
        if recordings == path or not recordings.exists():
            raise InputError(f"{path}: needs its recordings beside it, named with 'recordings'")
        spans = _supervised(recordings, path, listing)
    else:
        spans = _cuts(path, listing)
    for origin, span, recording in spans:
        try:
            source, channel = _find_channel(recording, span.channel)
            if source.type == "command":
                pipe = locate_piped(source.source, origin, locator)
                file, channel = pipe.path, pipe.file_channel(channel)
            else:
                file = locator.locate(source.source, origin)
        except InputError as error:
            listing.problems.append(f"{origin}: {error}")
            continue
        listing.add(
            span.id,
            file,
            speaker=None if span.speaker is None else str(span.speaker),
            text=span.text,
            start=span.start,
            end=None if span.duration is None else span.start + span.duration,
            channel=channel,
            origin=origin,
            recording=sys.intern(recording.id),
        )


_Spans = Iterator[tuple[str, _Supervision, _Recording]]


def _whole(path: Path, listing: Listing) -> _Spans:
    for origin, recording in _read(path, _Recording, listing):
        yield origin, _Supervision(recording.id, recording.id, channel=None), recording


def _supervised(recordings: Path, supervisions: Path, listing: Listing) -> _Spans:
    by_id = {recording.id: recording for _, recording in _read(recordings, _Recording, listing)}
    for origin, span in _read(supervisions, _Supervision, listing):
        if span.recording_id in by_id:
            yield origin, span, by_id[span.recording_id]
        else:
            listing.problems.append(f"{origin}: {span.recording_id!r} is not in {recordings}")


def _cuts(path: Path, listing: Listing) -> _Spans:
    for origin, cut in _read(path, _Cut, listing):
        spans = cut.supervisions or [_Supervision(cut.id, cut.recording.id, channel=cut.channel)]
        for span in spans:
            # A supervision is timed from the start of its cut, and may stick out of it.
            end = cut.duration if span.duration is None else span.start + span.duration
            span.duration = min(end, cut.duration) - max(span.start, 0)
            span.start = cut.start + max(span.start, 0)
            span.id = cut.id if len(spans) == 1 else span.id
            yield origin, span, cut.recording


def _read[Record](path: Path, kind: type[Record], listing: Listing) -> Iterator[tuple[str, Record]]:
    decoder = msgspec.json.Decoder(kind)
    for row, line in enumerate(read_rows(path), 1):
        try:
            if not is_json_filler(line):
                yield f"{path}, row {row}", decoder.decode(line)
        except msgspec.DecodeError as error:
            name = kind.__name__.strip("_").lower()
            listing.problems.append(f"{path}, row {row}: is not a plain lhotse {name}: {error}")


def _find_channel(
    recording: _Recording, channel: int | list[int] | None
) -> tuple[_Source, int | None]:
    """The source that holds a recording's channel, and the channel's number within it."""
    if any(transform.get("name") != "Resample" for transform in recording.transforms or []):
        raise InputError("the recording has transforms; save its audio with lhotse first")
    wanted = [channel] if isinstance(channel, int) else channel or []
    for source in recording.sources:
        if set(wanted) <= set(source.channels) and (wanted or len(recording.sources) == 1):
            if source.type not in ("file", "command"):
                raise InputError(f"the audio is a {source.type}; fewvox reads only local files")
            is_one_of_several = len(wanted) == 1 < len(source.channels)
            return source, source.channels.index(wanted[0]) if is_one_of_several else None
    raise InputError(f"no single file of {recording.id!r} holds the channels {wanted or 'needed'}")
