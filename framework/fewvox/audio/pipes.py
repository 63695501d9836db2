"""Pipes as blocks of bytes and back, so that a pipe can be looked at before it is decoded."""

import io
import sys
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

BLOCK_BYTES = 1 << 16


def blocks_of(file: BinaryIO, most: int = sys.maxsize) -> Iterator[bytes]:
    """The rest of a file, or `most` bytes of it, each block as soon as it arrives."""
    while most and (block := reader_of(file)(min(most, BLOCK_BYTES))):
        most -= len(block)
        yield block


def reader_of(file: BinaryIO) -> Callable[[int], bytes]:
    """`read1` returns what a pipe holds now, where `read` would wait for a full buffer."""
    return getattr(file, "read1", file.read)


def as_pipe(blocks: Iterator[bytes]) -> io.BufferedReader:
    return io.BufferedReader(_BlockReader(blocks))


class _BlockReader(io.RawIOBase):
    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks, self._pending = filter(None, blocks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        pending = self._pending or memoryview(next(self._blocks, b""))
        count = min(len(pending), len(buffer))
        buffer[:count], self._pending = pending[:count], pending[count:]
        return count
