"""WAV, RF64 and AIFF files whose sound runs on past the length in their header.

A recorder updates the header now and then, and may be stopped in between. But a finished file can
also have bytes after its sound: chunks, tags, padding or a little junk.
"""

import io
import re
from collections.abc import Iterator
from itertools import repeat
from typing import BinaryIO, Literal, NamedTuple

from fewvox.audio.pipes import BLOCK_BYTES, blocks_of

_ByteOrder = Literal["little", "big"]
_BYTE_ORDERS: dict[bytes, _ByteOrder] = {
    b"RIFFWAVE": "little",
    b"RF64WAVE": "little",
    b"FORMAIFF": "big",
    b"FORMAIFC": "big",
}
_MOST_METADATA_BYTES = 1 << 22
_MOST_JUNK_BYTES = 1 << 12

# Sound does not match these by chance: ID3v2, APE and ID3v1 tags, a list, or a second file.
_TAG = re.compile(
    rb"(?:(?:id3|ID3) ....)?ID3[\2-\4]\0.[\0-\x7f]{4}|APETAGEX|TAG.{125}\Z"
    rb"|LIST....(?:INFO|adtl)|RIFF....WAVE|FORM....AIF",
    re.DOTALL,
)
# Sound may well match these: any name, and a size of less than 16 MiB.
_CHUNKS = {
    "little": re.compile(rb"[ -~]{4}(...\0)", re.DOTALL),
    "big": re.compile(rb"[ -~]{4}(\0...)", re.DOTALL),
}


class _Header(NamedTuple):
    byte_order: _ByteOrder
    sound_bytes: int
    expects_chunks: bool
    """Whether the stated size of the file leaves room for a chunk after the sound."""
    endless: bytes
    """The header itself, with the sound's size changed to the largest that FFmpeg takes."""


def is_unfinished(file: BinaryIO, start: bytes, size: int) -> bool:
    """Whether a seekable file, with these first bytes, has more sound than its header states."""
    header = _read_header(io.BytesIO(start))
    if header == start:  # it runs on past them
        file.seek(0)
        header = _read_header(file)
    if not isinstance(header, _Header):
        return False
    if (stated_end := len(header.endless) + header.sound_bytes) + _MOST_JUNK_BYTES >= size:
        return False
    file.seek(stated_end)
    return any(_unstated_sound(file, header))


def with_all_its_sound(file: BinaryIO) -> Iterator[bytes]:
    """A file that ends where its sound does, and states no length. Other formats pass through."""
    if not isinstance(header := _read_header(file), _Header):
        yield header
        yield from blocks_of(file)
        return
    yield header.endless
    if not header.sound_bytes and not file.seekable():
        yield from blocks_of(file)  # a live stream, which must not be held back
        return
    yield from blocks_of(file, header.sound_bytes)
    yield from _unstated_sound(file, header)


def _read_header(file: BinaryIO) -> _Header | bytes:
    """Reads up to the sound. If it is not found, returns the bytes that were read."""
    read = bytearray(file.read(12))
    order = _BYTE_ORDERS.get(bytes(read[:4] + read[8:]))
    while order and len(read) < _MOST_METADATA_BYTES:
        read += (chunk := file.read(8))
        if len(chunk) < 8:
            break
        if chunk.startswith((b"data", b"SSND")):
            fields, endless = (slice(4, 8), slice(-4, None)), b"\xff" * 4
            if read.startswith(b"RF64"):
                fields, endless = (slice(20, 28), slice(28, 36)), (1 << 62).to_bytes(8, order)
            file_bytes, sound_bytes = (int.from_bytes(read[field], order) for field in fields)
            read[fields[1]] = endless
            return _Header(order, sound_bytes, file_bytes >= len(read) + sound_bytes, bytes(read))
        size = int.from_bytes(chunk[4:], order)
        read += file.read(min(size + size % 2, _MOST_METADATA_BYTES))
    return bytes(read)


def _unstated_sound(file: BinaryIO, header: _Header) -> Iterator[bytes]:
    """The sound in the rest of a file, which is read from the stated end of its sound."""
    silent_blocks = 0
    while (block := file.read(BLOCK_BYTES)) and not block.strip(b"\0"):
        silent_blocks += 1
    held = bytearray(block + file.read(BLOCK_BYTES))
    start = held.lstrip(b"\0")
    # A chunk of odd size is padded with a byte, which need not be zero.
    for at in {0, header.sound_bytes % 2}:
        is_chunk = header.expects_chunks and _CHUNKS[header.byte_order].match(start, at)
        if is_chunk or _TAG.match(start, at):
            return
    silence = repeat(bytes(BLOCK_BYTES), silent_blocks)
    # The end is held back, as tags may have been added to an unfinished file.
    for block in blocks_of(file):
        held += block
        if len(held) > _MOST_METADATA_BYTES + BLOCK_BYTES:
            yield from silence
            yield bytes(held[:BLOCK_BYTES])
            del held[:BLOCK_BYTES]
    is_long = len(held) > _MOST_METADATA_BYTES
    del held[_end_of_sound(held, header.byte_order) :]
    if is_long or len(held.strip(b"\0")) > _MOST_JUNK_BYTES:
        yield from silence
        yield bytes(held)


def _end_of_sound(data: bytearray, order: _ByteOrder) -> int:
    """Where the first tag starts, or the run of chunks that leads exactly to it or to the end."""
    end = tag.start() if (tag := _TAG.search(data)) else len(data)
    chunks = re.compile(b"(?=%s)" % _CHUNKS[order].pattern, re.DOTALL).finditer(data, 0, end)
    for chunk in reversed([*chunks]):
        size = int.from_bytes(chunk[1], order)
        if end - chunk.start() - 8 in (size, size + size % 2):
            end = chunk.start()
    return end
