"""Cutting any number of clips from a recording in one pass over it."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from fewvox.audio.mono import MonoConverter
from fewvox.audio.recording import BLOCK_FRAMES, Recording
from fewvox.core.bands import TELEPHONE_RATE
from fewvox.core.clips import Clip, span_problem
from fewvox.core.errors import InputError
from fewvox.core.limits import MAX_CLIP_HOURS, MAX_CLIP_SECONDS

END_TOLERANCE_SECONDS = 0.5
"""How far a segment may overrun its recording, as in Kaldi: times are rounded, codecs differ."""

TOO_LONG = f"is longer than the limit of {MAX_CLIP_HOURS} hours; cut it with `start` and `end`"
_ENDLESS = 1 << 62


class Cut:
    """The part of a recording that a clip names, converted block by block."""

    def __init__(self, clip: Clip, recording: Recording, sample_rate: int) -> None:
        if problem := span_problem(clip):
            raise InputError(problem)
        self._clip, self._recording = clip, recording
        self.first = round(min(clip.start * recording.rate, _ENDLESS))
        self.stop = recording.frames or _ENDLESS
        if clip.end is not None:
            self.stop = round(min(clip.end * recording.rate, self.stop))
        if recording.frames is not None:
            self._check_within(recording.frames)
        self.converter = MonoConverter(
            recording.rate, recording.channels, clip.channel, sample_rate
        )
        self.is_narrowband = recording.rate <= TELEPHONE_RATE
        self.is_finished = False

    def take(self, block: np.ndarray) -> np.ndarray:
        """This cut's samples in the block just read. An empty block ends the recording."""
        end = self._recording.position
        start = end - len(block)
        if not len(block):
            self._check_within(end)
        self.is_finished = end >= self.stop or not len(block)
        part = block[max(self.first - start, 0) : self.stop - start]
        return self.converter.convert(part, self.is_finished)

    def _check_within(self, frames: int) -> None:
        seconds, clip = frames / self._recording.rate, self._clip
        if self.first >= frames or (clip.end or 0) > seconds + END_TOLERANCE_SECONDS:
            verb, time = ("starts", clip.start) if self.first >= frames else ("ends", clip.end)
            raise InputError(f"the segment {verb} at {time:g} s, past the end at {seconds:.2f} s")


def expected_seconds(clip: Clip, recording: Recording) -> float | None:
    """A clip's length, if it can be told without decoding."""
    end = recording.expected_seconds if clip.end is None else clip.end
    return None if end is None else end - clip.start


class GatheredCut(Cut):
    """A cut that keeps its samples."""

    def __init__(self, clip: Clip, recording: Recording, sample_rate: int) -> None:
        super().__init__(clip, recording, sample_rate)
        if (expected_seconds(clip, recording) or 0) > MAX_CLIP_SECONDS:
            raise InputError(TOO_LONG)
        self._most_bytes = 4 * sample_rate * (MAX_CLIP_SECONDS + 1)
        # A bytearray grows in place, where joining blocks would hold a long clip twice.
        self._bytes = bytearray()

    def gather(self, block: np.ndarray) -> None:
        self._bytes += np.ascontiguousarray(self.take(block)).data
        if len(self._bytes) > self._most_bytes:
            raise InputError(TOO_LONG)

    @property
    def samples(self) -> np.ndarray:
        return np.frombuffer(self._bytes, np.float32)


def cut_clips(
    recording: Recording, clips: Iterable[tuple[int, Clip]], sample_rate: int
) -> Iterator[tuple[int, GatheredCut | InputError]]:
    """Each numbered clip's finished cut, or its error, as soon as the decoder has passed it."""
    waiting = deque(sorted(clips, key=lambda numbered: numbered[1].start))
    active: dict[int, GatheredCut] = {}

    def admit() -> Iterator[tuple[int, InputError]]:
        index, clip = waiting.popleft()
        try:
            active[index] = GatheredCut(clip, recording, sample_rate)
        except InputError as error:
            yield index, error

    while waiting or active:
        if not active:
            yield from admit()
            continue
        try:
            recording.skip_to(min(cut.first for cut in active.values()))
            wanted = max(cut.stop for cut in active.values()) - recording.position
            block = recording.read(min(max(wanted, 1), BLOCK_FRAMES))
        except InputError as error:
            yield from ((index, error) for index in [*active, *(index for index, _ in waiting)])
            return
        while waiting and not waiting[0][1].start * recording.rate >= recording.position:
            yield from admit()
        for index in list(active):
            try:
                active[index].gather(block)
            except InputError as error:
                del active[index]
                yield index, error
            else:
                if active[index].is_finished:
                    yield index, active.pop(index)
