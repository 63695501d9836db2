"""The rows of a gallery: takes, voices and named parts, each with a checksum."""

import secrets
import sqlite3
import threading
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fewvox.errors import InputError, suggest
from fewvox.gallery.database import damaged
from fewvox.gallery.results import Speaker
from fewvox.sources import normalise_name

if TYPE_CHECKING:
    from fewvox.gallery.takes import Take
    from fewvox.pipeline.enrolment import Voice


def known_name(path: Path, name: str, names: Collection[str]) -> str:
    """The name as the gallery spells it."""
    if (name := normalise_name(name)) not in names:
        raise InputError(f"{path}: has no speaker {name!r}; {suggest(name, names)}")
    return name


def summarise(takes: Iterable[tuple[str, str | None, float]]) -> list[Speaker]:
    """Each speaker's totals, from the speaker, text and seconds of speech of every take."""
    found: dict[str, list[tuple[str | None, float]]] = {}
    for speaker, text, seconds in takes:
        found.setdefault(speaker, []).append((text, seconds))
    return [
        Speaker(
            speaker,
            len(own),
            round(sum(seconds for _, seconds in own), 2),
            tuple(sorted({text for text, _ in own if text})),
        )
        for speaker, own in sorted(found.items())
    ]


class Store:
    """One transaction's view of the tables. Listing speakers needs neither JAX nor a plugin."""

    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self.path, self._connection = path, connection
        self._lock = threading.Lock()

    def part(self, name: str) -> bytes | None:
        row = self._run("SELECT checksum, data FROM parts WHERE name = ?", name).fetchone()
        return row and self._checked(*row)

    def set_part(self, name: str, data: bytes | None) -> None:
        self._run("DELETE FROM parts WHERE name = ?", name)
        if data is not None:
            self._run("INSERT INTO parts VALUES (?, ?, ?)", name, zlib.crc32(data), data)

    def mark_changed(self) -> None:
        """Tells whoever has the gallery loaded to load it again."""
        self.set_part("revision", secrets.token_hex(8).encode())

    def speakers(self) -> list[Speaker]:
        return summarise(self._run("SELECT speaker, text, speech_seconds FROM takes"))

    def takes(self, audio: Callable[[int], bytes] | None = None) -> "list[Take]":
        """Their audio is read by row when needed: by default, within this transaction."""
        from fewvox.gallery.takes import Take

        columns = "rowid, speaker, text, digest, sample_rate, length, speech_seconds"
        return [
            Take(*fields, flac=partial(audio or self.audio, row))  # type: ignore[misc]
            for row, *fields in self._run(f"SELECT {columns} FROM takes").fetchall()
        ]

    def audio(self, row: int) -> bytes:
        with self._lock:
            found = self._run("SELECT checksum, data FROM takes WHERE rowid = ?", row).fetchone()
        return self._checked(*found)

    def add_takes(self, takes: "Iterable[Take]") -> None:
        for take in takes:
            facts = take.digest, take.sample_rate, take.length, take.speech_seconds
            self._insert("takes", take.speaker, take.text, *facts, data=take.flac())

    def rename_takes(self, old: str, new: str) -> None:
        """A take that both have is kept once."""
        self._run("UPDATE OR IGNORE takes SET speaker = ? WHERE speaker = ?", new, old)
        self.delete("takes", [old])

    def voices(self, telephone: bool | None = None) -> "Iterator[Voice]":
        """Those of the telephone band, or the widest that each has, or with None all."""
        from fewvox.pipeline.enrolment import Voice
        from fewvox.state import load_state

        query = "SELECT speaker, text, seconds, telephone, checksum, data FROM voices"
        if telephone:
            query += " WHERE telephone"
        elif telephone is not None:
            query += """ WHERE rowid IN (SELECT row FROM
                (SELECT rowid AS row, min(telephone) FROM voices GROUP BY speaker, text))"""
        for speaker, text, seconds, narrow, *blob in self._run(query):
            yield Voice(speaker, text, seconds, bool(narrow), load_state(self._checked(*blob)))

    def add_voices(self, voices: "Iterable[Voice]") -> None:
        from fewvox.state import dump_state

        for voice in voices:
            labels = voice.speaker, voice.text, voice.telephone, voice.seconds
            self._insert("voices", *labels, data=dump_state(voice.states, checksum=False))

    def delete(self, table: str, speakers: Collection[str] | None = None) -> None:
        """The takes or the voices of those speakers, or of everyone."""
        rows = self._run(f"SELECT rowid, speaker FROM {table}").fetchall()
        doomed = [(row,) for row, speaker in rows if speakers is None or speaker in speakers]
        self._connection.executemany(f"DELETE FROM {table} WHERE rowid = ?", doomed)

    def _insert(self, table: str, *values: Any, data: bytes) -> None:
        slots = ", ".join("?" * (len(values) + 2))
        self._run(f"INSERT INTO {table} VALUES ({slots})", *values, zlib.crc32(data), data)

    def _checked(self, checksum: int, data: Any) -> bytes:
        if not isinstance(data, bytes) or zlib.crc32(data) != checksum:
            raise damaged(self.path)
        return data

    def _run(self, statement: str, *values: Any) -> sqlite3.Cursor:
        return self._connection.execute(statement, values)
