"""Loading clips: many at once on threads, one at a time, or as a stream."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache, partial
from typing import Literal

import numpy as np

from fewvox.audio.conditioning import Audio, Detect, condition_cut
from fewvox.audio.cutting import TOO_LONG, Cut, GatheredCut, cut_clips, expected_seconds
from fewvox.audio.opening import open_recording
from fewvox.core.clips import STANDARD_INPUT, Clip, file_key, span_problem
from fewvox.core.errors import InputError, NoSpeechError
from fewvox.core.files import file_problem
from fewvox.core.limits import MAX_CLIP_SECONDS
from fewvox.core.parallel import CORES
from fewvox.core.sequences import evenly, indices_by

_MOST_THREADS = 8
_FILES_PER_JOB = 32
_SAMPLES_PER_TURN = 1 << 21
_TINY_SECONDS, _LONG_SECONDS = 2, 600
_STREAM_BLOCK_SECONDS = 0.25

_Loaded = tuple[int, Audio | str]
_Decoded = tuple[int, GatheredCut | InputError]
# A job yields None to say that what follows is too large to decode ahead of its use.
_Job = Generator[_Decoded | None]
_Finish = Callable[[Iterable[_Decoded]], Iterator[_Loaded]]
_Turn = tuple[list[_Loaded], Literal["finished", "paused", "long"]]


class NoSpeech(str):
    """The problem of a clip that was read, but holds no speech."""

    __slots__ = ()


def check_clips(clips: Sequence[Clip]) -> list[str]:
    """The problems that show without opening a file. `load_audio` reports these and the rest."""
    problem_of_file = cache(file_problem)
    problems = []
    for clip in clips:
        cause = span_problem(clip)
        if not cause and clip.end is not None and clip.end - clip.start > MAX_CLIP_SECONDS:
            cause = TOO_LONG
        if not cause and clip.file not in (None, STANDARD_INPUT):
            cause = problem_of_file(clip.file)
        if cause:
            problems.append(clip.problem(cause))
    return problems


def load_audio(
    clips: Sequence[Clip], sample_rate: int, detect: Detect | None = None
) -> Iterator[tuple[int, Audio | str]]:
    """Decodes and conditions clips. Yields each one's index with its audio, or with a one-line
    message if it cannot be used, in any order.

    `detect` finds the speech, in place of the energy detector. A file is decoded once, however
    many clips are cut from it. Threads work a bounded way ahead.
    """
    by_file = indices_by(file_key(clip) or index for index, clip in enumerate(clips))
    files = list(by_file.values())
    threads = 1 if _are_tiny(clips, files) else min(CORES, _MOST_THREADS)
    step = min(len(files) // (8 * threads) + 1, _FILES_PER_JOB)
    finish = partial(_condition, clips, sample_rate, detect)
    jobs = (_decode(clips, files[i : i + step], sample_rate) for i in range(0, len(files), step))
    # Ctrl-C cannot interrupt a thread that waits on a pipe.
    if len(files) <= 1 or STANDARD_INPUT in by_file:
        for job in jobs:
            yield from finish(filter(None, job))
    else:
        yield from _run_ahead(jobs, finish, threads)


def load_all(sample_rate: int, clips: Sequence[Clip]) -> list[tuple[int, Audio | str]]:
    """`load_audio` as a task for another process."""
    return list(load_audio(clips, sample_rate))


def decode_audio(clip: Clip, sample_rate: int) -> np.ndarray:
    """A clip's mono samples, unconditioned."""
    with _naming(clip), open_recording(clip) as recording:
        [(_, cut)] = cut_clips(recording, [(0, clip)], sample_rate)
        if isinstance(cut, InputError):
            raise cut
        return cut.samples


def stream_audio(clip: Clip, sample_rate: int) -> Iterator[np.ndarray]:
    """A clip's mono samples, unconditioned, in short blocks. The clip may be of any length."""
    with _naming(clip), open_recording(clip) as recording:
        cut = Cut(clip, recording, sample_rate)
        recording.skip_to(cut.first)
        while not cut.is_finished:
            samples = cut.take(recording.read(round(_STREAM_BLOCK_SECONDS * recording.rate)))
            if len(samples):
                yield samples


@contextmanager
def _naming(clip: Clip) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(clip.problem(str(error))) from None


def _decode(clips: Sequence[Clip], files: list[list[int]], sample_rate: int) -> _Job:
    for indices in files:
        numbered = [(index, clips[index]) for index in indices]
        try:
            with open_recording(numbered[0][1]) as recording:
                lengths = (expected_seconds(clip, recording) for _, clip in numbered)
                if any(seconds is None or seconds > _LONG_SECONDS for seconds in lengths):
                    yield None
                yield from cut_clips(recording, numbered, sample_rate)
        except InputError as error:
            yield from ((index, error) for index in indices)


def _condition(
    clips: Sequence[Clip], sample_rate: int, detect: Detect | None, decoded: Iterable[_Decoded]
) -> Iterator[_Loaded]:
    for index, cut in decoded:
        if isinstance(cut, InputError):
            yield index, clips[index].problem(str(cut))
            continue
        try:
            yield index, condition_cut(cut, sample_rate, detect)
        except NoSpeechError as error:
            yield index, NoSpeech(clips[index].problem(str(error)))
        del cut  # or a long recording would stay in memory while the next is decoded


def _run_ahead(jobs: Iterator[_Job], finish: _Finish, threads: int) -> Iterator[_Loaded]:
    """Give each job turns on a thread. A turn ends when it has loaded its share of samples."""
    pool = ThreadPoolExecutor(threads, thread_name_prefix="fewvox-audio")
    turns: deque[tuple[_Job, Future[_Turn]]] = deque()
    try:
        while True:
            while len(turns) < 3 * threads and (job := next(jobs, None)):
                turns.append((job, pool.submit(copy_context().run, _take_turn, job, finish)))
            if not turns:
                return
            job, turn = turns[0]
            loaded, state = turn.result()
            if state == "paused":
                turns.append((job, pool.submit(copy_context().run, _take_turn, job, finish)))
            yield from loaded
            if state == "long":
                yield from finish(filter(None, job))
            turns.popleft()
    finally:
        pool.shutdown(cancel_futures=True)
        for job, _ in turns:
            job.close()


def _take_turn(job: _Job, finish: _Finish) -> _Turn:
    """Decoding a batch and then conditioning it is faster than alternating between the two."""
    decoded: list[_Decoded] = []
    samples = 0
    for item in job:
        if item is None:
            return list(finish(decoded)), "long"
        decoded.append(item)
        samples += 0 if isinstance(item[1], InputError) else len(item[1].samples)
        if samples >= _SAMPLES_PER_TURN:
            return list(finish(decoded)), "paused"
    return list(finish(decoded)), "finished"


def _are_tiny(clips: Sequence[Clip], files: list[list[int]]) -> bool:
    """On files of a word or two, more threads only take turns at the interpreter's lock."""
    some = [files[index] for index in evenly(len(files), 8)]
    seconds = sum(clips[index].guess_seconds() for file in some for index in file[:8])
    return seconds < _TINY_SECONDS * len(some)
