"""Audio files that are given as bytes or as file objects."""

import inspect
import io
from typing import Any

from fewvox.core.clips import BYTES
from fewvox.core.errors import InputError
from fewvox.core.files import describe
from fewvox.core.limits import MAX_CONTENT_BYTES

_BLOCK_BYTES = 2**20


def is_content(source: object) -> bool:
    return isinstance(source, BYTES) or hasattr(source, "read")


def name_of(source: object) -> str:
    name = getattr(source, "name", None)
    return name if name and isinstance(name, str) else "bytes"


def read_content(source: Any) -> bytes:
    """The whole file, as bytes that can be decoded again, on any thread or in another process.

    A file object that can seek is read from its start, and is left where it was.
    """
    if isinstance(source, BYTES):
        return bytes(source)
    if inspect.iscoroutinefunction(source.read):
        raise InputError("is read asynchronously; give the bytes of `await file.read()`")
    try:
        if isinstance(source.read(0), str):
            raise InputError('is open as text; open it with "rb"')
        if not (hasattr(source, "seekable") and source.seekable()):
            return _read_rest(source)
        position = source.tell()
        source.seek(0)
        try:
            return _read_rest(source)
        finally:
            source.seek(position)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot be read: {describe(error)}") from None


def _read_rest(file: Any) -> bytes:
    content = io.BytesIO()
    while (block := file.read(_BLOCK_BYTES)) != b"":
        if block is None:
            raise InputError("does not block until it has data; read it, and give the bytes")
        content.write(block)
        if content.tell() > MAX_CONTENT_BYTES:
            limit = f"{MAX_CONTENT_BYTES / 2**30:g} GiB"
            raise InputError(f"is larger than the limit of {limit} in memory; give its path")
    return content.getvalue()
