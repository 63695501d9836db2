"""Loading clips: many at once on threads, one at a time, or as a stream."""

import os
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

import numpy as np

from fewvox.audio.conditioning import Audio, condition_cut
from fewvox.audio.cutting import TOO_LONG, Cut, cut_clips, expected_seconds
from fewvox.audio.opening import open_recording
from fewvox.clips import STANDARD_INPUT, Clip, span_problem
from fewvox.errors import InputError
from fewvox.files import file_problem
from fewvox.limits import MAX_CLIP_SECONDS

_MOST_THREADS = 8
_FILES_PER_JOB = 32
_SAMPLES_PER_TURN = 1 << 21
_LONG_SECONDS = 600
_STREAM_BLOCK_SECONDS = 0.25

_Loaded = tuple[int, Audio | str]
# A job yields None to say that what follows is too large to decode ahead of its use.
_Job = Generator[_Loaded | None, None, None]


def check_clips(clips: Sequence[Clip]) -> list[str]:
    """The problems that show without opening a file. `load_audio` reports these and the rest."""
    problem_of_file = cache(file_problem)
    problems = []
    for clip in clips:
        cause = span_problem(clip)
        if not cause and clip.end is not None and clip.end - clip.start > MAX_CLIP_SECONDS:
            cause = TOO_LONG
        if not cause and clip.samples is None and clip.path not in (None, STANDARD_INPUT):
            cause = problem_of_file(clip.path)
        if cause:
            problems.append(clip.problem(cause))
    return problems


def load_audio(clips: Sequence[Clip], sample_rate: int) -> Iterator[tuple[int, Audio | str]]:
    """Each clip's index with its conditioned audio or its one-line problem, in any order.

    A file is decoded once, however many clips are cut from it. Threads work a bounded way ahead.
    """
    by_file: dict[str | int, list[int]] = {}
    for index, clip in enumerate(clips):
        key = clip.path if clip.path and clip.samples is None else index
        by_file.setdefault(key, []).append(index)
    files = list(by_file.values())
    threads = min(_count_cores(), _MOST_THREADS)
    step = min(len(files) // (8 * threads) + 1, _FILES_PER_JOB)
    jobs = (_load(clips, files[i : i + step], sample_rate) for i in range(0, len(files), step))
    # Ctrl-C cannot interrupt a thread that waits on a pipe.
    if len(files) <= 1 or STANDARD_INPUT in by_file:
        for job in jobs:
            yield from filter(None, job)
    else:
        yield from _run_ahead(jobs, threads)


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


def _load(clips: Sequence[Clip], files: list[list[int]], sample_rate: int) -> _Job:
    for indices in files:
        numbered = [(index, clips[index]) for index in indices]
        try:
            with open_recording(numbered[0][1]) as recording:
                lengths = (expected_seconds(clip, recording) for _, clip in numbered)
                if any(seconds is None or seconds > _LONG_SECONDS for seconds in lengths):
                    yield None
                for index, cut in cut_clips(recording, numbered, sample_rate):
                    try:
                        if isinstance(cut, InputError):
                            raise cut
                        yield index, condition_cut(cut, sample_rate)
                    except InputError as error:
                        yield index, clips[index].problem(str(error))
        except InputError as error:
            yield from ((index, clip.problem(str(error))) for index, clip in numbered)


def _run_ahead(jobs: Iterator[_Job], threads: int) -> Iterator[_Loaded]:
    """Give each job turns on a thread. A turn ends when it has loaded its share of samples."""
    pool = ThreadPoolExecutor(threads, thread_name_prefix="fewvox-audio")
    turns: deque = deque()
    try:
        while True:
            while len(turns) < 3 * threads and (job := next(jobs, None)):
                turns.append((job, pool.submit(_take_turn, job)))
            if not turns:
                return
            job, turn = turns[0]
            loaded, is_finished, is_long = turn.result()
            if not is_finished and not is_long:
                turns.append((job, pool.submit(_take_turn, job)))
            yield from loaded
            if is_long:
                yield from filter(None, job)
            turns.popleft()
    finally:
        pool.shutdown(cancel_futures=True)
        for job, _ in turns:
            job.close()


def _take_turn(job: _Job) -> tuple[list[_Loaded], bool, bool]:
    """What was loaded, whether the job is finished, and whether it stopped at a long clip."""
    loaded: list[_Loaded] = []
    samples = 0
    for item in job:
        if item is None:
            return loaded, False, True
        loaded.append(item)
        samples += 0 if isinstance(item[1], str) else len(item[1].samples)
        if samples >= _SAMPLES_PER_TURN:
            return loaded, False, False
    return loaded, True, False


def _count_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
