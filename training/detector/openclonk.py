"""Reads OpenClonk's packed folders, in which it keeps its sound effects."""

import gzip
import struct
from collections.abc import Iterator
from pathlib import Path

_HEADER_BYTES, _ENTRY_BYTES, _NAME_BYTES = 204, 316, 260


def packed_files(path: Path) -> Iterator[tuple[str, bytes]]:
    """Each file's path within the pack, and its contents."""
    return _files(gzip.decompress(b"\x1f\x8b" + path.read_bytes()[2:]), "")


def _files(pack: bytes, folder: str) -> Iterator[tuple[str, bytes]]:
    # The header's bytes are masked, and each three of them are reversed.
    count = (pack[38] ^ 237) + 256 * (pack[37] ^ 237)
    contents = pack[_HEADER_BYTES + count * _ENTRY_BYTES :]
    for index in range(count):
        name, _, is_folder, size, _, offset = struct.unpack_from(
            f"<{_NAME_BYTES}s5i", pack, _HEADER_BYTES + index * _ENTRY_BYTES
        )
        path, data = folder + name.split(b"\0")[0].decode("latin-1"), contents[offset:][:size]
        yield from _files(data, f"{path}/") if is_folder else [(path, data)]
