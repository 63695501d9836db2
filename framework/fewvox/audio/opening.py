"""Choosing a clip's decoder from the first bytes of its file, never from its name."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import BinaryIO

import numpy as np
import soundfile

from fewvox.audio import sndfile
from fewvox.audio.recording import ArrayRecording, Recording
from fewvox.clips import STANDARD_INPUT, Clip
from fewvox.errors import InputError
from fewvox.files import describe, file_problem


@contextmanager
def open_recording(clip: Clip) -> Iterator[Recording]:
    """The whole recording that `clip` is part of."""
    if clip.samples is not None:
        yield ArrayRecording(np.asarray(clip.samples), clip.sample_rate or 0)
    elif clip.path is None:
        raise InputError("has neither a path nor samples")
    elif clip.path == STANDARD_INPUT:
        if sys.stdin.isatty():
            raise InputError("pipe audio to standard input, or name a file")
        with _open_with_ffmpeg(sys.stdin.buffer) as recording:
            yield recording
    else:
        with ExitStack() as stack:
            try:
                file = stack.enter_context(open(clip.path, "rb", buffering=0))  # noqa: PTH123
                recording = _open_file(file, stack)
            except (OSError, ValueError) as error:
                raise InputError(file_problem(clip.path) or describe(error)) from None
            yield recording


def _open_file(file: BinaryIO, stack: ExitStack) -> Recording:
    if file.seekable():
        header = file.read(sndfile.HEADER_BYTES)
        if not header:
            raise InputError("is empty")
        file.seek(0)
        if header.startswith(sndfile.SIGNATURES):
            try:
                sound = stack.enter_context(sndfile.SequentialFile(file))
                if sndfile.reads_whole(sound, header, file):
                    return sndfile.SndfileRecording(sound, header, file)
            except soundfile.LibsndfileError:
                pass
            file.seek(0)
    return stack.enter_context(_open_with_ffmpeg(file))


def _open_with_ffmpeg(file: BinaryIO) -> AbstractContextManager[Recording]:
    from fewvox.audio.ffmpeg import open_with_ffmpeg

    return open_with_ffmpeg(file)
