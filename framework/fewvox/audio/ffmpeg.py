"""Decoding with FFmpeg: MP3, M4A, AMR, WebM, the sound of a video, and any pipe."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer

from fewvox.audio.recording import DAMAGED, Recording, to_float, truncated
from fewvox.errors import InputError

# Only formats that hold their own audio. A playlist or a concat list would open other files.
_FORMATS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,eac3,flac,flv,matroska,mov,mp3,mpeg,mpegts,"
    "nistsphere,ogg,w64,wav,wv"
)
_OPTIONS = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}
_PROMPT_START = {"max_probe_packets": "1", "analyzeduration": "200000"}
_REFUSED_PACKETS = 4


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

    def _reads(self) -> Generator[bytes, int, None]:
        """PyAV swallows a Ctrl-C during a read, so this notes it and ends the file instead.

        A generator resumes inside its `try`, where a function could be interrupted before it.
        """
        # `read1` returns what a pipe holds now, where `read` would wait for a full buffer.
        read, data = getattr(self._file, "read1", self._file.read), b""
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
    def reporting(self, cause: str) -> Iterator[None]:
        try:
            yield
        except av.FFmpegError:
            if not self.was_interrupted:
                raise InputError(cause) from None
        if self.was_interrupted:
            raise KeyboardInterrupt


@contextmanager
def open_with_ffmpeg(file: BinaryIO) -> Iterator[Recording]:
    source = _Nameless(file)
    options = _OPTIONS if file.seekable() else _OPTIONS | _PROMPT_START
    with source.reporting(f"is not audio in a known format, or {DAMAGED}"):
        container = av.open(source, "r", container_options=options, metadata_errors="ignore")
    with container:
        yield FfmpegRecording(container, source)


class FfmpegRecording(Recording):
    def __init__(self, container: InputContainer, source: _Nameless) -> None:
        if not container.streams.audio:
            raise InputError("has no sound track")
        self._stated_seconds = _stated_seconds(container)
        self._blocks = _decode(container, source)
        if (first := next(self._blocks, None)) is None:
            raise InputError("holds no samples")
        self._pending, rate = first
        super().__init__(rate, self._pending.shape[1], None)

    @property
    def expected_seconds(self) -> float | None:
        return self._stated_seconds

    def read(self, count: int) -> np.ndarray:
        pieces, found = [self._pending], len(self._pending)
        while found < count and (decoded := next(self._blocks, None)):
            pieces.append(decoded[0])
            found += len(decoded[0])
        joined = np.concatenate(pieces) if len(pieces) > 1 else self._pending
        self._pending = joined[count:]
        self.position += min(found, count)
        seconds = self.position / self.rate
        # A codec's delay and padding make the stated length a little more than the decoded one.
        if found < count and seconds < 0.98 * (self._stated_seconds or 0) - 0.25:
            raise truncated(seconds, self._stated_seconds or 0)
        return joined[:count]


def _stated_seconds(container: InputContainer) -> float | None:
    """The length, where the file records it and FFmpeg has not guessed it from the bit rate."""
    stream, name = container.streams.audio[0], container.format.name
    # An MP3 starts after zero only if it has an encoder's header, which also counts its frames.
    is_recorded = name.startswith(("mov", "flac")) or (name == "mp3" and stream.start_time)
    if is_recorded and stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    if name.startswith("matroska") and len(container.streams) == 1 and not stream.duration:
        return container.duration and container.duration / av.time_base
    return None


def _decode(container: InputContainer, source: _Nameless) -> Iterator[tuple[np.ndarray, int]]:
    """Blocks of frames × channels with their rate, all in the form of the first."""
    first = None
    for frame in _frames(container, source):
        if isinstance(frame, float):
            if first:
                yield np.zeros((round(frame * first[0]), first[1]), np.float32), first[0]
            continue
        form = (frame.sample_rate, frame.layout.nb_channels)
        if form != (first := first or form):
            raise InputError("changes its sample rate or channels midway; convert it to WAV")
        samples = frame.to_ndarray()
        samples = samples.T if frame.format.is_planar else samples.reshape(-1, form[1])
        yield samples if samples.dtype == np.float32 else to_float(samples), form[0]


def _frames(container: InputContainer, source: _Nameless) -> Iterator[av.AudioFrame | float]:
    """The decoded frames, and the seconds of each packet that the decoder refuses.

    A few of those are tags or padding. AMR has many, as it sends no sound during pauses.
    """
    stream, refused = container.streams.audio[0], 0
    if stream.codec_context is None:
        raise InputError("is in a codec that FFmpeg cannot decode")
    is_amr = stream.codec_context.name.startswith("amr")
    with source.reporting(DAMAGED):
        for count, packet in enumerate(container.demux(stream)):
            try:
                yield from packet.decode()
            except av.FFmpegError:
                refused += not is_amr
                if refused > _REFUSED_PACKETS + count // 100:
                    raise
                yield min(float((packet.duration or 0) * (packet.time_base or 0)), 1.0)
