"""Finding gaps and joins in an Ogg file from its pages, without decoding it (RFC 3533)."""

import struct
from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple

from fewvox.audio.recording import DAMAGED
from fewvox.audio.timing import JITTER_SECONDS
from fewvox.core.errors import InputError

_PAGE_HEADER = struct.Struct("<4sxBqI8xB")
_BEGINS_STREAM, _ENDS_STREAM = 2, 4
_FULL_SEGMENT = 255
_OPUS_RATE = 48_000
# By the configuration in a packet's first byte: SILK, hybrid and CELT (RFC 6716, section 3.1).
_OPUS_FRAME_SAMPLES = [480, 960, 1920, 2880] * 3 + [480, 960] * 2 + [120, 240, 480, 960] * 4


class _Page(NamedTuple):
    flags: int
    granule: int
    """The samples up to the last packet that ends here: 0 for headers, and -1 if none ends."""
    serial: int
    segments: bytes
    body: bytes


def is_unbroken(file: BinaryIO) -> bool:
    """Whether an Opus or Vorbis file is one recording, whose timestamps count its samples.

    Raises `InputError` if its last page is cut short.
    """
    pages = _pages(file)
    if not (first := next(pages, None)):
        return True
    rate, samples_in = _codec(first.body)
    samples, origin, packet, breaks = 0, None, b"", 0
    for flags, granule, serial, segments, body in pages:
        if flags & _BEGINS_STREAM and origin is not None:
            breaks += 1
        if serial != first.serial:
            continue
        start = 0
        for size in segments:
            packet = packet or body[start : start + size]
            start += size
            if size < _FULL_SEGMENT and packet:
                samples += samples_in(packet)
                packet = b""
        if granule > 0:
            origin = granule - samples if origin is None else origin
            jump = granule - samples - origin
            # The last page steps back to trim the encoder's padding.
            breaks += (jump if flags & _ENDS_STREAM else abs(jump)) > JITTER_SECONDS * rate
    return not breaks


def _pages(file: BinaryIO) -> Iterator[_Page]:
    """The pages up to the end, or to the first that is damaged."""
    file.seek(0)
    while len(header := file.read(_PAGE_HEADER.size)) == _PAGE_HEADER.size:
        signature, flags, granule, serial, count = _PAGE_HEADER.unpack(header)
        if signature != b"OggS":
            return
        segments = file.read(count)
        body = file.read(size := sum(segments))
        if len(segments) < count or len(body) < size:
            raise InputError(DAMAGED)
        yield _Page(flags, granule, serial, segments, body)


def _codec(header: bytes) -> tuple[int, Callable[[bytes], int]]:
    """The rate at which granules count, and a function that gives a packet's samples."""
    if header.startswith(b"OpusHead"):
        return _OPUS_RATE, _opus_samples
    rate, exponents = int.from_bytes(header[12:16], "little"), int.from_bytes(header[28:29])
    # A Vorbis packet adds half a block. Encoders define a short mode and then a long one.
    halves = 2 ** (exponents & 15) // 2, 2 ** (exponents >> 4) // 2
    return rate, lambda packet: halves[packet[0] >> 1 & 1]


def _opus_samples(packet: bytes) -> int:
    code = packet[0] & 3
    frames = (1, 2, 2)[code] if code < 3 else int.from_bytes(packet[1:2]) & 63
    return frames * _OPUS_FRAME_SAMPLES[packet[0] >> 3]
