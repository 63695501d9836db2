"""Mixing a stream of arrays to mono, to the same samples however it is cut into chunks."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fewvox.audio.mono import MonoConverter, finite_peak
from fewvox.audio.recording import check_array, check_channels, to_float
from fewvox.core.clips import as_samples
from fewvox.core.errors import InputError
from fewvox.core.limits import MAX_CHANNELS


class _Layout(NamedTuple):
    channels: int
    channels_first: bool = False

    def frames(self, samples: np.ndarray) -> np.ndarray:
        return samples.T if self.channels_first else samples.reshape(-1, self.channels)


class ChunkMixer:
    """Takes chunks in any shape that an array may have, and mixes them `block` frames at a time.

    Very short chunks do not show which axis is time, so they wait for those that follow.
    """

    def __init__(self, sample_rate: int, block: int) -> None:
        self._sample_rate, self._block = sample_rate, block
        self._layouts: set[_Layout] = set()
        """Those that fit every chunk so far."""
        self._undecided: list[np.ndarray] = []
        self._converter: MonoConverter | None = None
        self._pending: list[np.ndarray] = []
        self._pending_frames = 0

    def mix(self, chunk: ArrayLike) -> Iterator[np.ndarray]:
        """The blocks that this chunk completes. A chunk that is refused changes nothing."""
        check_array(samples := as_samples(chunk))
        if not samples.size:
            return
        try:
            finite_peak(samples)
            self._layouts = self._fitting(samples)
        except InputError as error:
            raise InputError(f"a chunk shaped {samples.shape} {error}") from None
        if len(self._layouts) > 1 and len(self._undecided) * samples.size < self._block:
            self._undecided.append(samples.copy())  # the caller may fill its buffer again
        else:
            yield from self._mix([*self._undecided, samples])

    def finish(self) -> Iterator[np.ndarray]:
        """The samples that are still waiting."""
        if self._undecided:
            yield from self._mix(self._undecided)
        if self._pending:
            yield self._convert()

    def _fitting(self, samples: np.ndarray) -> set[_Layout]:
        rows, columns = samples.shape if samples.ndim == 2 else (1, 1)
        check_channels(min(rows, columns))
        # Mono is the same either way round.
        either = _Layout(columns), _Layout(rows, channels_first=rows > 1)
        layouts = {layout for layout in either if layout.channels <= MAX_CHANNELS}
        if self._layouts and not (layouts := layouts & self._layouts):
            raise InputError("does not have the channels of those before it")
        return layouts

    def _mix(self, chunks: list[np.ndarray]) -> Iterator[np.ndarray]:
        # As in an array, the shorter axis is the channels. But (1, 2) is one frame of stereo.
        layout = _Layout(2) if self._layouts == {_Layout(1), _Layout(2)} else min(self._layouts)
        self._layouts, self._undecided = {layout}, []
        for frames in map(layout.frames, chunks):
            while len(part := frames[: self._block - self._pending_frames]):
                frames = frames[len(part) :]
                self._pending.append(to_float(part))
                self._pending_frames += len(part)
                if self._pending_frames == self._block:
                    yield self._convert()

    def _convert(self) -> np.ndarray:
        block = np.concatenate(self._pending)
        self._pending, self._pending_frames = [], 0
        rate = self._sample_rate
        self._converter = self._converter or MonoConverter(rate, block.shape[1], None, rate)
        return self._converter.convert(block, last=False)
