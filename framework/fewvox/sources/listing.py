"""What every kind of list shares: finding its files, and gathering its clips and problems."""

import os
import re
import sys
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from fewvox.core.clips import Clip, span_problem
from fewvox.core.errors import InputError
from fewvox.core.files import file_problem, read_lines
from fewvox.core.limits import MAX_MANIFEST_ROWS
from fewvox.sources.headers import read_header
from fewvox.sources.labels import Pattern, normalise_name

# SpeechBrain's `{data_root}/` and `$data_root/`. Capitals after `$` are the shell's variables.
_PLACEHOLDER = re.compile(r"(\{\w+\}|\$[a-z][a-z\d_]*)[/\\]+")


@dataclass
class Listing:
    """The clips and problems found so far, and the caller's labels, which every clip gets."""

    pattern: Pattern | None = None
    speaker: str | None = None
    text: str | None = None
    channel: int | None = None
    allow_missing: bool = False
    clips: list[Clip] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    _uses: dict[str, int] = field(default_factory=dict)

    @property
    def entries(self) -> int:
        """How many clips and problems it holds."""
        return len(self.clips) + len(self.problems)

    def add(self, name: str, path: str | None, **fields: Any) -> None:
        """Add a clip with the given fields of `Clip`. Its id is `name`, numbered if repeated."""
        if self.pattern and path:
            self._read_pattern(self.pattern, path, fields)
        fields["speaker"] = _label(self.speaker or fields.get("speaker"))
        fields["text"] = _label(self.text or fields.get("text"))
        if self.channel is not None:
            fields["channel"] = self.channel
        clip = Clip(self._unique(name), path, **fields)
        if cause := span_problem(clip):
            self.problems.append(clip.problem(cause))
        self.clips.append(clip)

    def _unique(self, name: str) -> str:
        unique = name
        while unique in self._uses:
            self._uses[name] += 1
            unique = f"{name}#{self._uses[name]}"
        self._uses[unique] = 1
        return unique

    def _read_pattern(self, pattern: Pattern, path: str, fields: dict) -> None:
        """The labels in a list stand. A pattern fills their gaps, and overrules folders' names."""
        is_listed = bool(fields.get("origin"))
        try:
            for label, value in pattern.labels(path).items():
                if not (is_listed and fields.get(label)):
                    fields[label] = value
        except InputError as error:
            if not (is_listed and fields.get("speaker")):
                self.problems.append(Clip(path, origin=fields.get("origin")).problem(str(error)))


def _label(written: str | None) -> str | None:
    return sys.intern(normalise_name(written)) or None if written else None


class Locator:
    """Finds a list's audio files. A relative path is tried in each of `folders` in turn."""

    def __init__(self, listing: Listing, folders: Sequence[Path]) -> None:
        self._listing = listing
        self._prefixes = ["" if folder == Path() else f"{folder}{os.sep}" for folder in folders]
        self._latest: tuple[str, str, str | None] = ("", "", "no such file")
        self.header = lru_cache(1024)(read_header)

    def locate(self, written: str, origin: str) -> str:
        """The path to open. If there is no such file, that is a problem of the row at `origin`."""
        if written != self._latest[0]:
            self._latest = (written, *self._search(written))
        _, path, cause = self._latest
        if cause and (placeholder := _PLACEHOLDER.match(written)) and not os.path.lexists(path):
            self._listing.problems.append(
                f"{origin}: {written}: no such file; work in the folder that {placeholder[1]} "
                "stands for, or write that folder's path in its place"
            )
        elif cause and not self._listing.allow_missing:
            self._listing.problems.append(f"{origin}: {path}: {cause}")
        return sys.intern(path)

    def _search(self, written: str) -> tuple[str, str | None]:
        if "://" in written:
            return written, "is a URL; download it first"
        likeliest = None
        for path in self._candidates(written):
            if not (cause := file_problem(path)):
                return path, None
            likeliest = likeliest or (path, cause)
            # An empty file is the one that was meant, so look no further.
            if os.path.lexists(path):
                return path, cause
        assert likeliest
        return likeliest

    def _candidates(self, written: str) -> Iterator[str]:
        path = os.path.expanduser(written.replace("\\", "/"))  # noqa: PTH111 - Path is slow
        for prefix in [""] if os.path.isabs(path) else self._prefixes:  # noqa: PTH117
            yield "./-" if prefix + path == "-" else prefix + path
            if not path.isascii():
                yield prefix + unicodedata.normalize("NFC", path)
                yield prefix + unicodedata.normalize("NFD", path)
        if placeholder := _PLACEHOLDER.match(written):
            yield from self._candidates(written[placeholder.end() :])


def conventional_folders(folder: Path) -> list[Path]:
    """Kaldi and lhotse write paths from where they were run, usually above the list."""
    return [Path(), folder, *list(folder.absolute().parents)[:3]]


def read_rows(path: Path, limit: int | None = None) -> Iterator[str]:
    """The lines of a list. One with too many is refused before any is parsed."""
    limit = limit or MAX_MANIFEST_ROWS
    could_exceed = path.is_file() and (path.suffix == ".gz" or path.stat().st_size > limit)
    if could_exceed and any(number > limit for number, _ in enumerate(read_lines(path))):
        raise InputError(f"{path}: has more than the limit of {limit:,} rows; split it")
    return read_lines(path)


def is_json_filler(line: str) -> bool:
    """Whether a line of JSON is blank or a comment."""
    return line.isspace() or line.lstrip().startswith(("#", "//"))
