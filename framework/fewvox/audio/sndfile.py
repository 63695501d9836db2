"""Decoding with libsndfile: WAV, FLAC, AIFF, NIST SPHERE, Ogg and their relatives."""

import io
import os
import re
import struct
from typing import BinaryIO

import numpy as np
import soundfile

from fewvox.audio import ogg
from fewvox.audio.recording import DAMAGED, Recording, truncated
from fewvox.core.errors import InputError

# MP3 is left to FFmpeg: libsndfile guesses the length of some files, and stops at its guess.
SIGNATURES = (
    b"RIFF",
    b"RIFX",
    b"RF64",
    b"riff",
    b"fLaC",
    b"FORM",
    b"NIST",
    b"OggS",
    b"caff",
    b".snd",
)

_SEEKS_EXACTLY = ("PCM", "FLOAT", "DOUBLE", "ULAW", "ALAW")
_SHORTEST_SEEK = 1 << 14
_UNKNOWN_FRAMES = 1 << 62
# A program that writes to a pipe cannot know the size, and states about 2 or 4 GiB instead.
_PLACEHOLDER_SIZES = (range(0x7F00_0000, 0x8001_0000), range(0xFFFF_0000, 1 << 32))
_SIZE_FIELDS = {
    b"RIFF": "<4xI",
    b"RIFX": ">4xI",
    b"FORM": ">4xI",
    b"RF64": "<20xq",
    b"riff": "<16xq",
}
_SIZE_SLACK = 64
_OGG_HAS_MORE, _OGG_HAS_NO_END = "Junk after the last page", "lacks an end-of-stream bit"


class SequentialFile(soundfile.SoundFile):
    """After each read of a seekable file, soundfile seeks, and FLAC decodes its frames again."""

    def __init__(self, file: BinaryIO) -> None:
        # libsndfile closes the descriptor when it refuses a file, so it gets one of its own.
        super().__init__(file if isinstance(file, io.BytesIO) else os.dup(file.fileno()))

    def seekable(self) -> bool:
        return False


class SndfileRecording(Recording):
    def __init__(self, sound: SequentialFile) -> None:
        frames = sound.frames if sound.frames < _UNKNOWN_FRAMES else None
        super().__init__(sound.samplerate, sound.channels, frames)
        self._sound = sound

    def read(self, count: int) -> np.ndarray:
        if self.frames is not None:
            count = min(count, self.frames - self.position)
        block = np.empty((count, self.channels), np.float32)
        if not count:
            return block
        try:
            found = self._sound.buffer_read_into(block, "float32")
        except soundfile.LibsndfileError:
            raise InputError(DAMAGED) from None
        self.position += found
        if found < count and self.frames is not None:
            raise truncated(self.position, self.frames)
        return block[:found]

    def skip_to(self, frame: int) -> None:
        is_worth_it = frame - self.position > _SHORTEST_SEEK and frame < (self.frames or 0)
        if is_worth_it and self._sound.subtype.startswith(_SEEKS_EXACTLY):
            try:
                self.position = self._sound.seek(frame)
            except soundfile.LibsndfileError:
                raise InputError(DAMAGED) from None
        super().skip_to(frame)


def reads_whole(sound: SequentialFile, header: bytes, file: BinaryIO) -> bool:
    """libsndfile misses the audio of a WAV whose stated length is zero, and guesses the length of
    MP3 in one. It stops at the first join of a chained Ogg, and closes up the gaps in one."""
    if sound.frames <= 0 or sound.subtype.startswith("MPEG"):
        return False
    if not header.startswith(b"OggS"):
        return True
    # The decoder shares the file's position.
    position = file.tell()
    is_unbroken = ogg.is_unbroken(file)
    file.seek(position)
    return is_unbroken and _OGG_HAS_MORE not in sound.extra_info


def check_complete(sound: SequentialFile, header: bytes, size: int) -> None:
    """libsndfile reads what is left of a cut-off file without complaint."""
    if sound.frames <= 0:
        return  # FFmpeg is left to judge it
    if field := _SIZE_FIELDS.get(header[:4]):
        [stated] = struct.unpack_from(field, header)
        if size + _SIZE_SLACK < stated and not any(stated in r for r in _PLACEHOLDER_SIZES):
            raise truncated(size, stated)
    elif header.startswith(b"NIST"):
        count = re.search(rb"sample_count -i (\d+)", header)
        if count and sound.frames < int(count[1]):
            raise truncated(sound.frames, int(count[1]))
    elif header.startswith(b"OggS") and all(
        note in sound.extra_info for note in (_OGG_HAS_MORE, _OGG_HAS_NO_END)
    ):
        raise InputError(DAMAGED)
