"""Takes: enrolment audio as a gallery keeps it, 16-bit mono FLAC at the recording's own rate."""

import hashlib
import io
import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any, Self

import numpy as np
import soundfile

from fewvox.audio import check_clips, condition
from fewvox.audio.conditioning import Detect
from fewvox.audio.cutting import GatheredCut, cut_clips
from fewvox.audio.opening import open_recording
from fewvox.core.clips import STANDARD_INPUT, Clip, file_key, holding
from fewvox.core.errors import InputError
from fewvox.core.files import describe
from fewvox.core.parallel import on_threads
from fewvox.core.sequences import indices_by
from fewvox.execution.context import stage

HIGHEST_RATE = 48_000
FULL_SCALE = 2**15
SPOOLED_BYTES = 2**26


@dataclass(frozen=True, slots=True)
class Take:
    """One recording of a speaker. It stands in for its samples, and decodes them on demand."""

    speaker: str
    text: str | None
    digest: str
    sample_rate: int
    length: int
    speech_seconds: float
    flac: Callable[[], bytes]
    learnt: bool = False
    source: Clip | None = None
    """Where a new take came from. This and the fields below are not stored."""
    clipped: float = 0.0
    removed_seconds: float = 0.0
    """How much was cut out as a second voice."""

    @property
    def clip(self) -> Clip:
        samples: Any = self
        name = f"a take of {self.speaker}"
        if self.source:
            name = ": ".join(filter(None, [self.source.origin, self.source.path])) or self.source.id
        return Clip(
            name, None, self.speaker, self.text, samples=samples, sample_rate=self.sample_rate
        )

    def __len__(self) -> int:
        return self.length

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return soundfile.read(io.BytesIO(self.flac()), dtype="int16")[0]

    def cut_to(self, kept: np.ndarray) -> Self:
        """Only the samples of that mask. The digest stays, so that the whole is known again."""
        samples, share = np.asarray(self)[kept], float(kept.mean())
        return replace(
            self,
            length=len(samples),
            speech_seconds=share * self.speech_seconds,
            flac=partial(bytes, _encoded(samples, self.sample_rate)),
            removed_seconds=(self.length - len(samples)) / self.sample_rate,
        )


@contextmanager
def record(clips: Sequence[Clip], detect: Detect | None) -> Iterator[list[Take]]:
    """The clips as takes, which last for the block. One error lists every clip that is unusable."""
    unnamed = "has no speaker; name one with --speaker or --pattern, or give a folder for each"
    problems = [clip.problem(unnamed) for clip in clips if not clip.speaker]
    if problems := problems + check_clips(clips) or ["there is nothing to enrol"] * (not clips):
        raise InputError(*problems)
    files = indices_by(file_key(clip) or index for index, clip in enumerate(clips))
    found: dict[int, Take | str] = {}
    with SpooledTemporaryFile(SPOOLED_BYTES) as file:
        spool = _Spool(file)
        with stage("read", len(clips)) as advance:
            for part in on_threads(partial(_record_file, clips, detect, spool), files.values()):
                found |= part
                advance(len(part))
        takes = [found[index] for index in range(len(clips))]
        if problems := [take for take in takes if isinstance(take, str)]:
            raise InputError(*problems)
        yield [take for take in takes if isinstance(take, Take)]


def rereadable(clip: Clip) -> Clip:
    """The clip, read into memory if it comes from a pipe: it may be needed in both bands."""
    if not is_pipe(clip):
        return clip
    [(_, cut, rate)] = _cuts([(0, clip)])
    if isinstance(cut, InputError):
        raise InputError(clip.problem(str(cut)))
    return holding(clip, cut.samples, rate)


def is_pipe(clip: Clip) -> bool:
    """Whether the clip can be read only once."""
    if clip.file:
        with suppress(OSError, ValueError):
            return clip.file == STANDARD_INPUT or Path(clip.file).is_fifo()
    return False


class _Spool:
    """Holds new audio outside the gallery, so that readers can go on while it is fitted."""

    def __init__(self, file: Any) -> None:
        self._file, self._lock = file, threading.Lock()

    def keep(self, data: bytes) -> Callable[[], bytes]:
        with self._lock:
            try:
                start = self._file.seek(0, os.SEEK_END)
                self._file.write(data)
                self._file.flush()
            except OSError as error:
                raise InputError(f"cannot write a temporary file: {describe(error)}") from error
        return partial(self._read, start, len(data))

    def _read(self, start: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)


def _cuts(numbered: list[tuple[int, Clip]]) -> Iterator[tuple[int, GatheredCut | InputError, int]]:
    try:
        with open_recording(numbered[0][1]) as recording:
            rate = min(recording.rate, HIGHEST_RATE)
            yield from ((*cut, rate) for cut in cut_clips(recording, numbered, rate))
    except InputError as error:
        yield from ((index, error, 0) for index, _ in numbered)


def _record_file(
    clips: Sequence[Clip], detect: Detect | None, spool: _Spool, indices: list[int]
) -> dict[int, Take | str]:
    found: dict[int, Take | str] = {}
    for index, cut, rate in _cuts([(index, clips[index]) for index in indices]):
        clip = clips[index]
        try:
            if isinstance(cut, InputError):
                raise cut
            samples = _sixteen_bits(cut.samples)
            speech_seconds = condition(samples, rate, detect).speech_seconds
        except InputError as error:
            found[index] = clip.problem(str(error))
            continue
        digest = hashlib.sha256(samples.astype("<i2", copy=False).data).hexdigest()[:32]
        found[index] = Take(
            *(clip.speaker or "", clip.text, digest, rate, len(samples), speech_seconds),
            flac=spool.keep(_encoded(samples, rate)),
            source=clip,
            clipped=cut.converter.clipped,
        )
    return found


def _encoded(samples: np.ndarray, rate: int) -> bytes:
    flac = io.BytesIO()
    soundfile.write(flac, samples, rate, "PCM_16", format="FLAC")
    return flac.getvalue()


def _sixteen_bits(samples: np.ndarray) -> np.ndarray:
    """Centred and raised by a power of two, which loses nothing of a 16-bit recording."""
    if not len(samples):
        return samples.astype(np.int16)
    low, high = float(samples.min()), float(samples.max())
    doublings = 16 - math.frexp(high - low)[1]
    np.ldexp(samples, doublings, out=samples)
    samples -= math.ceil(math.ldexp((low + high) / 2, doublings))
    return samples.round(out=samples).clip(-FULL_SCALE, FULL_SCALE - 1, samples).astype(np.int16)
