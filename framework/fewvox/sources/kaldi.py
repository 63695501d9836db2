"""Kaldi data folders: `wav.scp`, and any of `segments`, `utt2spk` and `text`."""

import re
import sys
from pathlib import Path

from fewvox.core.errors import InputError
from fewvox.sources.cells import parse_channel, parse_seconds
from fewvox.sources.labels import normalise_id
from fewvox.sources.listing import Listing, Locator, conventional_folders, read_rows
from fewvox.sources.pipes import PipedFile, locate_piped

_Table = dict[str, tuple[int, str]]
_ARCHIVE_OFFSET = re.compile(r"\.ark:\d+$")


def read_kaldi(scp: Path, listing: Listing) -> None:
    files, mono_pipes = _locate_files(scp, listing)
    segments, utt2spk, text = (scp.with_name(name) for name in ("segments", "utt2spk", "text"))
    is_segmented, has_speakers = segments.exists(), utt2spk.exists()
    speakers = _read_table(utt2spk, listing) if has_speakers else {}
    texts = _read_table(text, listing) if text.exists() else {}
    listed_in = segments if is_segmented else scp
    utterances = _read_table(segments, listing) if is_segmented else files
    for utterance, (row, value) in utterances.items():
        origin = f"{listed_in}, row {row}"
        _, speaker = speakers.pop(utterance, (0, None))
        _, words = texts.pop(utterance, (0, None))
        try:
            recording, span = _parse_segment(value, files) if is_segmented else (utterance, {})
            if pipe := mono_pipes.get(recording):
                span["channel"] = pipe.file_channel(span.get("channel"))
            if has_speakers and not speaker:
                raise InputError(f"{utterance!r} has no speaker in {utt2spk}")
        except InputError as error:
            listing.problems.append(f"{origin}: {error}")
        else:
            listing.add(
                utterance,
                files[recording][1],
                speaker=speaker,
                text=words,
                origin=origin,
                recording=recording,
                **span,
            )
    listing.problems.extend(
        f"{utt2spk}, row {row}: {utterance!r} is not in {listed_in}"
        for utterance, (row, _) in speakers.items()
    )


def _locate_files(scp: Path, listing: Listing) -> tuple[_Table, dict[str, PipedFile]]:
    """Each recording's path, and the pipes that pick or mix a file's channels."""
    mono_pipes = {}
    locator = Locator(listing, conventional_folders(scp.parent))
    files = _read_table(scp, listing)
    for recording, (row, written) in files.items():
        origin = f"{scp}, row {row}"
        if written.endswith("|"):
            try:
                pipe = locate_piped(written[:-1], origin, locator)
            except InputError as error:
                listing.problems.append(f"{origin}: {error}")
                continue
            files[recording] = row, pipe.path
            if pipe.is_mono:
                mono_pipes[recording] = pipe
        elif not written or _ARCHIVE_OFFSET.search(written):
            listing.problems.append(f"{origin}: expected an id and the path of an audio file")
        else:
            files[recording] = row, locator.locate(written.strip('"'), origin)
    return files, mono_pipes


def _parse_segment(value: str, files: _Table) -> tuple[str, dict]:
    """The id of a segment's recording, and its span."""
    fields = value.split()
    if len(fields) not in (3, 4):
        raise InputError("expected an utterance, a recording, a start and an end")
    if (recording := normalise_id(fields[0])) not in files:
        raise InputError(f"the recording {recording!r} is not in wav.scp")
    end = parse_seconds(fields[2], "end")
    return sys.intern(recording), {
        "start": parse_seconds(fields[1], "start") or 0.0,
        "end": None if end == -1 else end,
        "channel": parse_channel(fields[3]) if len(fields) == 4 else None,
    }


def _read_table(path: Path, listing: Listing) -> _Table:
    """Each line's first word, with the row number and the rest of the line."""
    table: _Table = {}
    for row, line in enumerate(read_rows(path), 1):
        if (fields := line.split(maxsplit=1)) and fields[0] != "#":
            key = normalise_id(fields[0])
            if key in table:
                listing.problems.append(f"{path}, row {row}: {key!r} repeats row {table[key][0]}")
            else:
                table[key] = row, "".join(fields[1:]).strip()
    return table
