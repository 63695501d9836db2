"""The gallery's SQLite file: opening it safely, transactions, and what its failures mean."""

import os
import sqlite3
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from fewvox.core.errors import FewvoxWarning, InputError
from fewvox.core.files import describe
from fewvox.core.interrupts import stop_if_interrupted

APPLICATION_ID = int.from_bytes(b"fvox")
FORMAT_VERSION = 2
BUSY_SECONDS = 0.25
"""SQLite cannot be interrupted while it waits for a lock, so it waits in short turns."""

TABLES = (
    """CREATE TABLE parts (
        name TEXT PRIMARY KEY, checksum INTEGER NOT NULL, data BLOB NOT NULL)""",
    """CREATE TABLE takes (
        speaker TEXT NOT NULL, text TEXT, digest TEXT NOT NULL,
        sample_rate INTEGER NOT NULL, length INTEGER NOT NULL, speech_seconds REAL NOT NULL,
        checksum INTEGER NOT NULL, data BLOB NOT NULL, UNIQUE (speaker, digest))""",
    """CREATE TABLE voices (
        speaker TEXT NOT NULL, text TEXT, telephone INTEGER NOT NULL, seconds REAL NOT NULL,
        checksum INTEGER NOT NULL, data BLOB NOT NULL)""",
)

_NOT_A_GALLERY = "is not a fewvox gallery, and was left as it is"
_DAMAGED = "is damaged; restore it from a copy, or enrol again into a new gallery"
_CAUSES = {
    sqlite3.SQLITE_NOTADB: _NOT_A_GALLERY,
    sqlite3.SQLITE_FULL: "cannot be written: the disk is full",
    sqlite3.SQLITE_IOERR: "cannot be read or written: the disk is full or failing",
    sqlite3.SQLITE_READONLY: "cannot be written: it, or its folder, is read-only",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened: check its permissions and its folder's",
    sqlite3.SQLITE_TOOBIG: "cannot hold a take of more than 1 GB; cut it with `start` and `end`",
}


def damaged(path: Path) -> InputError:
    return InputError(f"{path}: {_DAMAGED}")


def holds_gallery(path: Path) -> bool:
    """False if there is nothing at `path`, or only an empty file. Anything else is an error."""
    if not os.path.exists(path):  # noqa: PTH110 - Path's raises in a folder that cannot be read
        return False
    with _connected(path) as connection:
        return _begin_reading(connection, path)


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """A consistent view. Writers wait for it to end before they commit, so keep it short."""
    with _connected(path) as connection:
        if not _begin_reading(connection, path):
            raise InputError(f"{path}: is empty; enrol someone first")
        yield connection


@contextmanager
def writing(path: Path, *, create: bool = False) -> Iterator[sqlite3.Connection]:
    """One transaction, after any other writer's. Readers go on until its pages reach the file."""
    is_new = create and _create(path)
    try:
        with _connected(path) as connection:
            if not (_begin_reading(connection, path) or create):
                raise InputError(f"{path}: is empty; enrol someone first")
            connection.rollback()
            connection.execute("PRAGMA secure_delete = ON")
            _patiently(connection, "BEGIN IMMEDIATE")
            if not _is_gallery(connection, path):
                _lay_out(connection, path)
            yield connection
            stop_if_interrupted()
            _patiently(connection, "COMMIT")
            if not path.exists():
                raise InputError(f"{path}: was deleted while it was being written; try again")
    except BaseException:
        # Reading undoes a write that failed half way, so that no journal is left beside the file.
        with suppress(OSError, InputError):
            if not holds_gallery(path) and is_new:
                path.unlink()
        raise


def format_of(connection: sqlite3.Connection) -> int:
    return connection.execute("PRAGMA user_version").fetchone()[0]


def compact(path: Path) -> None:
    """Rewrites the file, since SQLite may leave stale copies of rows within pages still in use."""
    try:
        with _connected(path) as connection:
            _patiently(connection, "VACUUM")
    except InputError as error:
        message = f"done, but scraps of old data may remain until `fewvox gallery refit`: {error}"
        warnings.warn(message, FewvoxWarning, stacklevel=2)


@contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    if not os.path.isfile(path):  # noqa: PTH113
        found = os.path.exists(path)  # noqa: PTH110
        raise InputError(f"{path}: {_NOT_A_GALLERY if found else 'no such gallery'}")
    try:
        with closing(
            sqlite3.connect(
                path.absolute(),  # In a URI, SQLite refuses the server of a Windows share.
                timeout=BUSY_SECONDS,
                isolation_level=None,
                check_same_thread=False,
            )
        ) as connection:
            connection.execute("PRAGMA trusted_schema = OFF")
            yield connection
    except sqlite3.ProgrammingError:
        raise
    except UnicodeDecodeError as error:  # SQLite's message quotes the damaged schema.
        raise damaged(path) from error
    except sqlite3.Error as error:
        raise InputError(f"{path}: {_CAUSES.get(_code(error), _DAMAGED)}") from error


def _begin_reading(connection: sqlite3.Connection, path: Path) -> bool:
    connection.execute("BEGIN")
    return _is_gallery(connection, path)


def _is_gallery(connection: sqlite3.Connection, path: Path) -> bool:
    if _patiently(connection, "PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        if path.stat().st_size:
            raise InputError(f"{path}: {_NOT_A_GALLERY}")
        return False
    if (version := format_of(connection)) > FORMAT_VERSION:
        raise InputError(
            f"{path}: has the newer format {version}, and this fewvox reads up to "
            f"{FORMAT_VERSION}; upgrade fewvox"
        )
    return True


def _create(path: Path) -> bool:
    try:
        os.close(os.open(path.resolve(), os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    except FileExistsError:
        return False
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {describe(error)}") from error
    return True


def _lay_out(connection: sqlite3.Connection, path: Path) -> None:
    path.chmod(0o600)
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    for table in TABLES:
        connection.execute(table)


def _patiently(connection: sqlite3.Connection, statement: str) -> sqlite3.Cursor:
    while True:
        try:
            return connection.execute(statement)
        except sqlite3.OperationalError as error:
            if _code(error) != sqlite3.SQLITE_BUSY:
                raise


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
