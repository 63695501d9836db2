"""The rows of a gallery: takes, voices and named parts, all under checksums."""

import json
import secrets
import sqlite3
import threading
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fewvox.core.bands import Band
from fewvox.core.errors import InputError, suggest
from fewvox.gallery.database import FORMAT_VERSION, damaged, format_of
from fewvox.gallery.results import Speaker, StoredTake
from fewvox.sources import normalise_name

if TYPE_CHECKING:
    from fewvox.gallery.takes import Take
    from fewvox.pipeline.voices import Voice

COLUMNS = {
    "takes": "speaker, text, digest, sample_rate, length, speech_seconds",
    "voices": "speaker, text, seconds, telephone",
}
"""All but a row's data and its checksum. The part `index` holds a checksum of these."""
UNINDEXED = "index", "revision", "doubts"
"""The parts that `index` leaves out. `doubts` changes without a new revision."""
ID_LENGTH = 8
"""A take's id is the start of its digest."""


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
    """One transaction's view of the tables. Listing speakers needs neither JAX nor a plugin.

    Names and texts are given in today's spelling, which format 1 may not hold.
    """

    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self.path, self._connection = path, connection
        self._lock = threading.Lock()

    @property
    def format(self) -> int:
        return format_of(self._connection)

    def part(self, name: str) -> bytes | None:
        # Not through SQLite's index, whose entries no checksum covers.
        for row, found in self._run("SELECT rowid, name FROM parts NOT INDEXED").fetchall():
            if found == name:
                return self._data("parts", row)
        return None

    def set_part(self, name: str, data: bytes | None) -> None:
        self._run("DELETE FROM parts WHERE name = ?", name)
        if data is not None:
            self._insert("parts", name, data=data)

    def verify(self) -> None:
        """Raises if a row has gone, or any column but its data has changed."""
        stated = self.part("index")
        if (stated or self.format > 1) and stated != self._index():
            raise damaged(self.path)

    def mark_changed(self) -> None:
        """Ends a change. It tells whoever has the gallery loaded to load it again."""
        self._run(f"PRAGMA user_version = {FORMAT_VERSION}")
        self.set_part("thresholds", None)  # Format 1's, in place of `calibration`.
        self.set_part("index", self._index())
        self.set_part("revision", secrets.token_hex(8).encode())

    def speakers(self) -> list[Speaker]:
        return summarise((row[1], row[2], row[-1]) for row in self._distinct_takes())

    def takes(self, audio: Callable[[int], bytes] | None = None) -> "list[Take]":
        """Their audio is read by row when needed: by default, within this transaction."""
        from fewvox.gallery.takes import Take

        learnt, read = self._learnt(), audio or self.audio
        return [
            Take(*fields, flac=partial(read, row), learnt=fields[2] in learnt)  # type: ignore[misc]
            for row, *fields in self._distinct_takes()
        ]

    def listed_takes(self) -> list[StoredTake]:
        """By speaker, and oldest first."""
        learnt = self._learnt()
        takes = (
            StoredTake(
                speaker,
                digest[:ID_LENGTH],
                text,
                round(length / rate, 2),
                round(speech_seconds, 2),
                digest in learnt,
            )
            for _, speaker, text, digest, rate, length, speech_seconds in self._distinct_takes()
        )
        return sorted(takes, key=lambda take: take.speaker)

    def audio(self, row: int) -> bytes:
        with self._lock:
            return self._data("takes", row)

    def add_takes(self, takes: "Collection[Take]") -> None:
        for take in takes:
            facts = take.digest, take.sample_rate, take.length, take.speech_seconds
            self._insert("takes", take.speaker, take.text, *facts, data=take.flac())
        self._set_learnt(self._learnt() | {take.digest for take in takes if take.learnt})

    def delete_takes(self, takes: "Collection[Take]") -> None:
        keys = {(take.speaker, take.digest) for take in takes}
        doomed = [row[:1] for row in self._rows("takes") if (row[1], row[3]) in keys]
        self._connection.executemany("DELETE FROM takes WHERE rowid = ?", doomed)
        self._set_learnt(self._learnt() - {take.digest for take in takes if take.learnt})

    def rename_takes(self, old: str, new: str) -> None:
        """A take that both have is kept once."""
        rows = [(new, row) for row, speaker, *_ in self._rows("takes") if speaker == old]
        self._connection.executemany("UPDATE OR IGNORE takes SET speaker = ? WHERE rowid = ?", rows)
        self.delete("takes", [old])

    def respelt(self) -> set[str]:
        """The speakers whose voices were trained under another spelling of a name or a text."""
        labels = self._run("SELECT speaker, text FROM voices") if self.format == 1 else ()
        return {_spelt(*label)[0] for label in labels if _spelt(*label) != label}

    def voices(self, band: Band | None = None) -> "Iterator[Voice]":
        """Those of the telephone band, or for `WIDE` the widest that each has, or with None all.
        Those of `respelt` speakers are left out, so that they are trained again."""
        from fewvox.core.state import load_state
        from fewvox.pipeline.voices import Voice

        respelt = self.respelt()
        rows = [row for row in self._rows("voices") if row[1] not in respelt]
        wide = {(speaker, text) for _, speaker, text, _, narrow in rows if not narrow}
        for row, speaker, text, seconds, narrow in rows:
            is_widest = not narrow or (speaker, text) not in wide
            if band is None or (narrow if band == Band.TELEPHONE else is_widest):
                stored = load_state(self._data("voices", row))
                fields = stored if isinstance(stored, dict) else {"states": stored}  # Format 1.
                yield Voice(speaker, text, seconds, bool(narrow), **fields)

    def add_voices(self, voices: "Iterable[Voice]") -> None:
        from fewvox.core.state import dump_state

        for voice in voices:
            labels = voice.speaker, voice.text, voice.telephone, voice.seconds
            stored = {"states": voice.states, "qualities": voice.qualities}
            self._insert("voices", *labels, data=dump_state(stored, checksum=False))

    def delete(self, table: str, speakers: Collection[str] | None = None) -> None:
        """The takes or the voices of those speakers, or of everyone."""
        doomed = [row[:1] for row in self._rows(table) if speakers is None or row[1] in speakers]
        self._connection.executemany(f"DELETE FROM {table} WHERE rowid = ?", doomed)

    def _learnt(self) -> set[str]:
        """The digests of the learnt takes, which no enrolled take shares."""
        return set(json.loads(self.part("learnt") or "[]"))

    def _set_learnt(self, digests: set[str]) -> None:
        self.set_part("learnt", json.dumps(sorted(digests)).encode() if digests else None)

    def _distinct_takes(self) -> Iterable[tuple]:
        """Two spellings of a name may each hold the same take."""
        return {(row[1], row[3]): row for row in self._rows("takes")}.values()

    def _rows(self, table: str) -> list[tuple]:
        """Each row's number and `COLUMNS`."""
        rows = self._run(f"SELECT rowid, {COLUMNS[table]} FROM {table} ORDER BY rowid")
        return [(row, *_spelt(speaker, text), *rest) for row, speaker, text, *rest in rows]

    def _index(self) -> bytes:
        queries = [f"SELECT {columns}, checksum FROM {name}" for name, columns in COLUMNS.items()]
        queries.append(f"SELECT name, checksum FROM parts WHERE name NOT IN {UNINDEXED}")
        total = 0
        for query in queries:
            for line in sorted(map(ascii, self._run(query))):
                total = zlib.crc32(line.encode(), total)
        return b"%08x" % total

    def _insert(self, table: str, *values: Any, data: bytes) -> None:
        slots = ", ".join("?" * (len(values) + 2))
        self._run(f"INSERT INTO {table} VALUES ({slots})", *values, zlib.crc32(data), data)

    def _data(self, table: str, row: int) -> bytes:
        found = self._run(f"SELECT checksum, data FROM {table} WHERE rowid = ?", row).fetchone()
        if not found or not isinstance(found[1], bytes) or zlib.crc32(found[1]) != found[0]:
            raise damaged(self.path)
        return found[1]

    def _run(self, statement: str, *values: Any) -> sqlite3.Cursor:
        return self._connection.execute(statement, values)


def _spelt(speaker: str, text: str | None) -> tuple[str, str | None]:
    return normalise_name(speaker) or speaker, text and (normalise_name(text) or None)
