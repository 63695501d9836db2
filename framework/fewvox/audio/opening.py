"""Choosing a clip's decoder from the first bytes of its file, never from its name."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from itertools import chain
from typing import BinaryIO

import soundfile

from fewvox.audio import sndfile
from fewvox.audio.pipes import as_pipe, blocks_of
from fewvox.audio.recording import ArrayRecording, Recording, UnknownFormatError
from fewvox.audio.sphere import check_sphere
from fewvox.audio.unfinished import is_unfinished, with_all_its_sound
from fewvox.core.clips import RAW_PCM_ADVICE, STANDARD_INPUT, Clip, as_samples
from fewvox.core.errors import InputError
from fewvox.core.files import describe, file_problem

_HEADER_BYTES = 1028
"""A SPHERE header, and the signature of any compression after it."""


@contextmanager
def open_recording(clip: Clip) -> Iterator[Recording]:
    """The whole recording that `clip` is part of."""
    if clip.samples is not None:
        yield ArrayRecording(as_samples(clip.samples), clip.sample_rate or 0)
    elif clip.content is not None:
        with ExitStack() as stack:
            yield _open_content(clip.content, stack)
    elif clip.path is None:
        raise InputError("has no path, content or samples")
    elif clip.path == STANDARD_INPUT:
        if sys.stdin.isatty():
            raise InputError("pipe audio to standard input, or name a file")
        with _open_with_ffmpeg(_inspect(sys.stdin.buffer)[0]) as recording:
            yield recording
    else:
        with ExitStack() as stack:
            try:
                file = stack.enter_context(open(clip.path, "rb", buffering=0))  # noqa: PTH123
                recording = _open_file(file, stack)
            except (OSError, ValueError) as error:
                raise InputError(file_problem(clip.path) or describe(error)) from None
            yield recording


def _open_content(content: bytes, stack: ExitStack) -> Recording:
    try:
        return _open_file(_MemoryFile(content), stack)
    except UnknownFormatError as error:
        raise InputError(f"{error}; {RAW_PCM_ADVICE} with its rate") from None


class _MemoryFile(io.BytesIO):
    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        """A damaged header may point anywhere, and a decoder's callback cannot raise."""
        with suppress(ValueError, OverflowError):
            return super().seek(offset, whence)
        return super().seek(0, os.SEEK_END)


def _open_file(file: BinaryIO, stack: ExitStack) -> Recording:
    file, header, size = _inspect(file)
    if size and header.startswith(sndfile.SIGNATURES):
        try:
            sound = stack.enter_context(sndfile.SequentialFile(file))
            sndfile.check_complete(sound, header, size)
            if sndfile.reads_whole(sound, header, file):
                return sndfile.SndfileRecording(sound)
        except soundfile.LibsndfileError:
            pass
        file.seek(0)
    return stack.enter_context(_open_with_ffmpeg(file))


def _inspect(file: BinaryIO) -> tuple[BinaryIO, bytes, int | None]:
    """The file for a decoder, its first bytes, and its size unless it has to be read as a pipe."""
    file = file if file.seekable() else as_pipe(blocks_of(file))
    if not (header := file.read(_HEADER_BYTES)):
        raise InputError("is empty")
    check_sphere(header)
    if file.seekable():
        size = file.seek(0, os.SEEK_END)
        needs_mending = is_unfinished(file, header, size)
        file.seek(0)
        if not needs_mending:
            return file, header, size
    elif header.startswith(b"RIFX"):  # FFmpeg takes its samples for little-endian.
        raise InputError("is a big-endian WAV, which cannot be read from a pipe; name the file")
    else:
        file = as_pipe(chain([header], blocks_of(file)))
    return as_pipe(with_all_its_sound(file)), header, None


def _open_with_ffmpeg(file: BinaryIO) -> AbstractContextManager[Recording]:
    from fewvox.audio.ffmpeg import open_with_ffmpeg

    return open_with_ffmpeg(file)
