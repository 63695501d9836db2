"""Telling what kind of source the user gave, and reading it."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from numbers import Real
from pathlib import Path
from typing import IO, Any

import numpy as np

from fewvox.core.clips import STANDARD_INPUT, Clip, as_samples
from fewvox.core.errors import InputError
from fewvox.core.files import describe
from fewvox.sources.clip_ids import parse_clip_id
from fewvox.sources.contents import is_content, name_of, read_content
from fewvox.sources.folders import read_folder, starts_like_audio
from fewvox.sources.kaldi import read_kaldi
from fewvox.sources.labels import Pattern, normalise_name
from fewvox.sources.listing import Listing
from fewvox.sources.records import read_records
from fewvox.sources.tables import read_table

type Source = (
    str
    | os.PathLike[str]
    | bytes
    | bytearray
    | memoryview
    | IO[bytes]
    | Clip
    | tuple[np.ndarray, int]
    | Mapping[str, "Source"]
    | Iterable["Source"]
)
"""Audio with optional labels, in any form that `read_clips` accepts."""

_LIST_READERS = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt", ".lst", ".list"], read_table),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], read_records),
    ".scp": read_kaldi,
}
_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")
_CLIP_FIELDS = [field.name for field in fields(Clip) if field.name not in ("id", "path")]


def read_clips(
    source: Source,
    *,
    pattern: str | None = None,
    speaker: str | None = None,
    text: str | None = None,
    channel: int | None = None,
    allow_missing: bool = False,
) -> list[Clip]:
    """Lists the clips of a source, in order and with unique ids, without decoding any audio.

    `source` is one of these, an iterable of sources, or a mapping from speakers' names to sources:

    - an audio file, as a path, bytes or a binary file object, or `-` for standard input;
    - a folder of audio files, a manifest (CSV, TSV, JSON or lhotse), or a Kaldi data folder;
    - a `Clip`, a clip id such as `call.mp3@26-34.5`, or `(samples, sample_rate)`.

    `pattern` reads labels from paths, as in `{text}_{speaker}_{take}.wav`. `speaker`, `text` and
    `channel` (counted from 0) override those of every clip.

    Raises one `InputError` that lists every problem. A file that a manifest lists but that is
    missing is a problem, unless `allow_missing`. A directly named file is checked only on loading.
    """
    if speaker is not None and not normalise_name(speaker):
        raise InputError("the speaker's name is blank")
    listing = Listing(Pattern(pattern) if pattern else None, speaker, text, channel, allow_missing)
    _read(source, listing)
    if listing.problems:
        raise InputError(*listing.problems)
    return listing.clips


def _read(source: Any, listing: Listing) -> None:
    if isinstance(source, Clip):
        _read_clip(source, listing)
    elif isinstance(source, str | os.PathLike):
        try:
            _read_path(os.fspath(source), listing)
        except InputError as error:
            listing.problems.extend(error.problems)
        except OSError as error:
            listing.problems.append(f"{source}: {describe(error)}")
    elif is_content(source):
        _read_clip(Clip(name_of(source), content=source), listing)
    elif isinstance(source, Mapping):
        for speaker, part in source.items():
            _read(part, replace(listing, speaker=listing.speaker or str(speaker)))
    elif isinstance(source, tuple) and len(source) == 2 and any(map(_is_rate, source)):
        # SciPy returns the rate first.
        samples, rate = source[::-1] if _is_rate(source[0]) else source
        listing.add("array", None, samples=as_samples(samples), sample_rate=round(rate))
    elif isinstance(source, Real) or getattr(getattr(source, "dtype", None), "kind", "O") in "iuf":
        raise InputError("samples need their rate: give (samples, sample_rate)")
    elif isinstance(source, Iterable):
        for part in source:
            _read(part, listing)
    else:
        expected = "a path, bytes, a binary file or (samples, sample_rate)"
        raise InputError(f"expected {expected}, not {type(source).__name__}")


def _read_clip(clip: Clip, listing: Listing) -> None:
    values = {key: getattr(clip, key) for key in _CLIP_FIELDS}
    try:
        if clip.content is not None:
            values["content"] = read_content(clip.content)
    except InputError as error:
        listing.problems.append(clip.problem(str(error)))
    else:
        listing.add(clip.id, clip.path, **values)


def _is_rate(value: object) -> bool:
    return isinstance(value, Real) and 1 < float(value) < math.inf


def _read_path(written: str, listing: Listing) -> None:
    if not written:
        raise InputError("a path is blank")
    path = Path(os.path.expanduser(written))  # noqa: PTH111 - Path's raises for an unknown user
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    known = listing.entries
    if written == STANDARD_INPUT or "://" in written:
        listing.add(written, written)
    elif (path / "wav.scp").exists():
        read_kaldi(path / "wav.scp", listing)
    elif path.is_dir():
        read_folder(path, listing)
    elif not path.exists() and (clip := parse_clip_id(written)):
        _read_clip(clip, listing)
    elif suffix in _LIST_READERS and not starts_like_audio(path):
        _LIST_READERS[suffix](path, listing)
    elif suffix in _WORKBOOKS:
        raise InputError(f"{path}: is a workbook; save the sheet as 'CSV UTF-8'")
    elif not suffix and not path.exists():
        raise InputError(f"{path}: no such file or folder")
    else:
        listing.add(written, str(path) if written.startswith("~") else written)
    if listing.entries == known:
        raise InputError(f"{path}: lists no clips")
