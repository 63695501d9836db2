"""Reading the user's text files, and writing files so that none is left half written."""

import gzip
import os
import secrets
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fewvox.core.errors import InputError
from fewvox.core.interrupts import stop_if_interrupted
from fewvox.core.limits import MAX_TEXT_BYTES


def read_text(path: str | os.PathLike[str], verbatim: bool = False) -> str:
    """The whole of a UTF-8 file."""
    return "".join(read_lines(path, verbatim))


def read_lines(path: str | os.PathLike[str], verbatim: bool = False) -> Iterator[str]:
    """The lines of a UTF-8 file, which may be gzipped, in constant memory. `verbatim` keeps a byte
    order mark, and the lines' own ends."""
    encoding, newline = ("utf-8", "") if verbatim else ("utf-8-sig", None)
    path = Path(path)
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    too_large = f"{path}: is larger than the limit of {MAX_TEXT_BYTES / 2**30:g} GiB; split it"
    not_text = f"{path}: is not UTF-8 text; save it as UTF-8 (in Excel, as 'CSV UTF-8')"
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(too_large)
        with opener(path, "rt", encoding=encoding, newline=newline) as file:
            room = MAX_TEXT_BYTES
            while line := file.readline(room + 1):
                if "\0" in line:
                    raise InputError(not_text)
                if (room := room - len(line)) < 0:
                    raise InputError(too_large)
                yield line
    except UnicodeDecodeError:
        raise InputError(not_text) from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: {describe(error)}") from None


def describe(error: Exception) -> str:
    """Why a file could not be used, without the error number or the path."""
    if isinstance(error, FileNotFoundError):
        return "no such file"
    cause = getattr(error, "strerror", None) or str(error)
    return cause[:1].lower() + cause[1:]


def file_problem(path: str) -> str | None:
    """What one `stat` shows to be wrong with an audio file."""
    try:
        status = os.stat(path)  # noqa: PTH116 - building a Path takes longer than the call
    except (OSError, ValueError) as error:
        return "is a URL; download it first" if "://" in path else describe(error)
    if stat.S_ISDIR(status.st_mode):
        return "is a folder, not an audio file"
    return "is empty" if stat.S_ISREG(status.st_mode) and not status.st_size else None


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise now, before the long work, if `atomic_write` could not write `path`."""
    path = Path(path)
    with _writing(path):
        if not _is_stream(path):
            _create_beside(path).unlink()


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A context manager that yields a temporary path with the same extension. If the block
    succeeds, that file replaces `path`."""
    path = Path(path)
    with _writing(path):
        if _is_stream(path):
            yield path
            return
        temporary = _create_beside(path)
        try:
            if path.exists():
                temporary.chmod(path.stat().st_mode)
            yield temporary
            stop_if_interrupted()
            temporary.replace(path.resolve())
        finally:
            temporary.unlink(missing_ok=True)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        if path.is_dir():
            raise InputError(f"{path}: is a folder; give the name of a file to write")
        if not path.parent.is_dir():
            raise InputError(f"{path}: cannot be written: there is no folder {path.parent}")
        if path.exists() and not os.access(path, os.W_OK):
            raise InputError(f"{path}: cannot be written: it is read-only")
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {describe(error)}") from None


def _is_stream(path: Path) -> bool:
    """A pipe or a device, such as /dev/null, is written to and never replaced."""
    return path.exists() and not path.is_file()


def _create_beside(path: Path) -> Path:
    temporary = path.resolve().with_name(f".fewvox-{secrets.token_hex(6)}{path.suffix}")
    temporary.touch(exist_ok=False)
    return temporary
