"""Decoding with FFmpeg: MP3, M4A, AMR, WebM, the sound of a video, and any pipe."""

import math
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer

from fewvox.audio.pipes import reader_of
from fewvox.audio.recording import DAMAGED, Recording, UnknownFormatError, to_float, truncated
from fewvox.audio.timing import JITTER_SECONDS, TimedBlock, fill_gaps
from fewvox.core.errors import InputError

# Only formats that hold their own audio. A playlist or a concat list would open other files.
_FORMATS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,eac3,flac,flv,matroska,mov,mp3,mpeg,mpegts,"
    "nistsphere,ogg,w64,wav,wv"
)
_OPTIONS = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}
_PROMPT_START = {"max_probe_packets": "1", "analyzeduration": "200000"}
_REFUSED_PACKETS = 4

# The formats with timestamps, by where their time starts. In the rest, FFmpeg counts packets.
_TIMED_FROM_ZERO = ("matroska", "mov")
_TIMED_FROM_FIRST_PACKET = ("asf", "flv", "mpeg", "ogg")
_OTHER_CLOCK_SECONDS = 60
"""A later start, or a longer jump in an MPEG stream, shows a broadcast's clock and not a wait."""


class _Nameless:
    """A file without its name, which FFmpeg would take as a hint or even as a URL."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.was_interrupted = False
        reads = self._reads()
        next(reads)
        self.read = reads.send
        if file.seekable():
            self.seek, self.tell = self._seek, file.tell

    def _reads(self) -> Generator[bytes, int]:
        """PyAV swallows a Ctrl-C during a read, so this notes it and ends the file instead.

        A generator resumes inside its `try`, where a function could be interrupted before it.
        """
        read, data = reader_of(self._file), b""
        try:
            while True:
                data = read((yield data))
        except KeyboardInterrupt:
            self.was_interrupted = True
        while True:
            yield b""

    def _seek(self, offset: int, whence: int) -> int:
        try:
            return self._file.seek(offset, whence)
        except OSError:
            return -1

    @contextmanager
    def reporting(self, cause: str, kind: type[InputError] = InputError) -> Iterator[None]:
        try:
            yield
        except av.FFmpegError:
            if not self.was_interrupted:
                raise kind(cause) from None
        if self.was_interrupted:
            raise KeyboardInterrupt


@contextmanager
def open_with_ffmpeg(file: BinaryIO) -> Iterator[Recording]:
    source = _Nameless(file)
    options = _OPTIONS if file.seekable() else _OPTIONS | _PROMPT_START
    with source.reporting(f"is not audio in a known format, or {DAMAGED}", UnknownFormatError):
        container = av.open(source, "r", container_options=options)
    with container:
        yield FfmpegRecording(container, source)


class FfmpegRecording(Recording):
    def __init__(self, container: InputContainer, source: _Nameless) -> None:
        if not container.streams.audio:
            raise InputError("has no sound track")
        stream = container.streams.audio[0]
        if stream.codec_context is None:
            raise InputError("is in a codec that FFmpeg cannot decode")
        packets = container.demux(stream)
        with source.reporting(DAMAGED):
            first_packet = next(packets)
        frames = _frames(stream, chain([first_packet], packets), source)
        if (first := next((f for f in frames if not isinstance(f, float)), None)) is None:
            raise InputError("holds no samples")
        super().__init__(first.sample_rate, first.layout.nb_channels, None)
        blocks = _timed_blocks(
            chain([first], frames), self.rate, self.channels, _seconds(stream, 1)
        )
        self._blocks: Iterator[np.ndarray] = (block for _, block in blocks)
        if (origin := _origin(container, first_packet.pts, first.pts)) is not None:
            is_spliced = container.format.name.startswith("mpeg")
            longest_gap = _OTHER_CLOCK_SECONDS if is_spliced else math.inf
            self._blocks = fill_gaps(blocks, self.rate, origin, longest_gap)
        self._stated_seconds = _stated_seconds(container, origin or 0)
        self._pending = np.zeros((0, self.channels), np.float32)

    @property
    def expected_seconds(self) -> float | None:
        return self._stated_seconds

    def read(self, count: int) -> np.ndarray:
        pieces, found = [self._pending], len(self._pending)
        while found < count and (block := next(self._blocks, None)) is not None:
            pieces.append(block)
            found += len(block)
        joined = np.concatenate(pieces) if len(pieces) > 1 else self._pending
        self._pending = joined[count:]
        self.position += min(found, count)
        seconds = self.position / self.rate
        # A codec's delay and padding make the stated length a little more than the decoded one.
        if found < count and seconds < 0.98 * (self._stated_seconds or 0) - 0.25:
            raise truncated(seconds, self._stated_seconds or 0)
        return joined[:count]


def _timed_blocks(
    frames: Iterator[av.AudioFrame | float], rate: int, channels: int, tick: float
) -> Iterator[TimedBlock]:
    for frame in frames:
        if isinstance(frame, float):
            yield None, np.zeros((round(frame * rate), channels), np.float32)
        elif (frame.sample_rate, frame.layout.nb_channels) != (rate, channels):
            raise InputError("changes its sample rate or channels midway; convert it to WAV")
        else:
            yield None if (pts := frame.pts) is None else pts * tick, _samples(frame, channels)


def _samples(frame: av.AudioFrame, channels: int) -> np.ndarray:
    """Frames × channels as float32."""
    if channels == 1 and frame.format.name == "fltp":  # most speech, and `to_ndarray` is slow
        return np.ndarray((frame.samples, 1), np.float32, frame.planes[0])
    samples = frame.to_ndarray()
    samples = samples.T if frame.format.is_planar else samples.reshape(-1, channels)
    return samples if samples.dtype == np.float32 else to_float(samples)


def _origin(
    container: InputContainer, first_packet: int | None, first_frame: int | None
) -> float | None:
    """The time that a player shows as 0:00, from the sound's first timestamps if it has them."""
    stream, name = container.streams.audio[0], container.format.name
    if first_frame is None or not name.startswith(_TIMED_FROM_ZERO + _TIMED_FROM_FIRST_PACKET):
        return None
    # The stream's `start_time` will not do: FFmpeg gives a late track that of the others.
    start = _seconds(stream, first_frame if first_packet is None else first_packet)
    origin = start if container.start_time is None else container.start_time / av.time_base
    if name.startswith(_TIMED_FROM_ZERO) and origin < _OTHER_CLOCK_SECONDS:
        origin = 0
    # In a track that starts on time, the first frame is later only by the codec's delay.
    return _seconds(stream, first_frame) if start - origin <= JITTER_SECONDS else origin


def _stated_seconds(container: InputContainer, origin: float) -> float | None:
    """The length, where the file records it and FFmpeg has not guessed it from the bit rate."""
    stream, name = container.streams.audio[0], container.format.name
    # An MP3 starts after zero only if it has an encoder's header, which also counts its frames.
    if name in ("flac", "nistsphere") or (name == "mp3" and stream.start_time):
        end = _seconds(stream, stream.duration or 0)
    elif name.startswith("mov") and stream.duration:
        end = _seconds(stream, (stream.start_time or 0) + stream.duration)
    elif name.startswith("matroska") and len(container.streams) == 1 and not stream.duration:
        end = (container.duration or 0) / av.time_base
    else:
        return None
    return end - origin if end > max(origin, 0) else None


def _seconds(stream: av.AudioStream, ticks: int) -> float:
    return ticks * float(stream.time_base or 0)


def _frames(
    stream: av.AudioStream, packets: Iterator[av.Packet], source: _Nameless
) -> Iterator[av.AudioFrame | float]:
    """The decoded frames, and the seconds of each packet that the decoder refuses.

    A few of those are tags or padding. AMR has many, as it sends no sound during pauses.
    """
    refused = 0
    is_amr = stream.codec_context.name.startswith("amr")
    with source.reporting(DAMAGED):
        for count, packet in enumerate(packets):
            try:
                yield from packet.decode()
            except av.FFmpegError:
                refused += not is_amr
                if refused > _REFUSED_PACKETS + count // 100:
                    raise
                yield min(float((packet.duration or 0) * (packet.time_base or 0)), 1.0)
