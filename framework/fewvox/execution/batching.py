"""How much work goes into one compiled call, which depends on the device.

Work is laid out in rows: clips, tiles of frames, or voices. A CPU wants few shapes and blocks that
fit its cache, and skips the rows that are padding. An accelerator computes every row, so it wants
few, large calls that are nearly full.
"""

import math
import multiprocessing
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

from fewvox.core.parallel import CORES
from fewvox.execution.context import current
from fewvox.execution.devices import Devices, current_devices

CPU_CALL_FRAMES, CPU_MOST_ROWS = 8192, 512
CPU_BLOCK_PARAMETERS = 2**17
FEWEST_VOICES = 8

SMALL_JOB_FRAMES = 2**16
"""Below this, padding costs an accelerator less than compiling more shapes would."""
LEAST_CALL_FRAMES = 2**13


@dataclass(frozen=True)
class Batching:
    """The sizes for CPUs."""

    devices: int = 1
    on_device: bool = False
    """Whether frames stay on the device, while the next chunk is decoded."""
    tiles: bool = True
    """Whether clips are cut into tiles for a `framewise` model."""
    calls_at_once: int = CORES + 1
    decoders: int = 0
    """How many processes decode audio. With none, threads do."""
    kernel_frames: int = 512
    """The frames in a block of `map_blocks` and `fold_blocks`."""
    chunk_seconds: int = 3600
    chunk_clips: int = 1024
    kept_bytes: int = 2**28
    """The frames that a corpus keeps for the next recipe."""
    chain_scores: int = 2**13
    """The scores in one call of a chain of scorers."""

    def padded(self, length: int, buckets: Sequence[int], total: int) -> int:
        """The length to which a row is padded, in a job of `total` frames."""
        place = bisect_left(buckets, length)
        return buckets[place] if place < len(buckets) else power_of_two(length)

    def call(self, row_frames: int, block_frames: int, row_floats: int) -> tuple[int, int | None]:
        """The most rows in a call, and the rows in each step of its loop, if it has one."""
        block = min(max(1, block_frames // row_frames), CPU_MOST_ROWS)
        if self.devices > 1:
            return block * self.devices, None
        return block * max(1, min(CPU_CALL_FRAMES // row_frames, CPU_MOST_ROWS) // block), block

    def rows(self, count: int, row_frames: int, most: int) -> int:
        """The rows of a call that has `count` real ones."""
        return most

    def voices(self, count: int, parameters: int) -> int:
        """The voices in a call, of `count` that have so many parameters each."""
        most = power_of_two(CPU_BLOCK_PARAMETERS // max(parameters, 1) + 1) // 2
        rounded = round_up(count, FEWEST_VOICES) if count <= 64 else power_of_two(count)
        return min(max(most, FEWEST_VOICES), rounded, 1024)

    def voices_at_once(self, voices: int, floats: int) -> int:
        """How many of a call's voices are scored in one step, if each needs so many floats."""
        return voices

    def chain_rows(self, count: int, width: int) -> int:
        """The clips in one call of a chain of scorers, of `count` that each meet `width` voices."""
        return max(1, self.chain_scores // width)


@dataclass(frozen=True)
class AcceleratorBatching(Batching):
    """The sizes for GPUs and TPUs."""

    call_frames: int = 0
    step_floats: int = 0
    """The size that a step's largest intermediate array may reach on each device."""

    @classmethod
    def of(cls, memory: int, devices: int = 1) -> Self:
        """For that many devices, each with so many bytes."""
        call_frames = max(power_of_two(memory >> 18), 256)
        may_spawn = CORES >= 4 and not multiprocessing.current_process().daemon
        return cls(
            devices,
            on_device=True,
            calls_at_once=2,
            decoders=min(CORES - 2, 16) * may_spawn,
            kernel_frames=call_frames * devices,
            chunk_seconds=6 * 3600,
            chunk_clips=16_384,
            kept_bytes=memory // 8,
            chain_scores=2**20,
            call_frames=call_frames,
            step_floats=memory // 64,
        )

    def padded(self, length: int, buckets: Sequence[int], total: int) -> int:
        if total < SMALL_JOB_FRAMES:
            return super().padded(length, buckets, total)
        return quarter_octave(length, least=min(buckets[0], 32))

    def call(self, row_frames: int, block_frames: int, row_floats: int) -> tuple[int, int | None]:
        rows = min(self.call_frames // row_frames, self.step_floats // max(row_floats, 1), 2**14)
        return max(rows, 1) * self.devices, None

    def rows(self, count: int, row_frames: int, most: int) -> int:
        if count * row_frames < 2 * LEAST_CALL_FRAMES:
            rows = power_of_two(max(count, min(LEAST_CALL_FRAMES // row_frames, 128)))
        else:
            rows = quarter_octave(count)
        return min(round_up(rows, self.devices), most)

    def voices(self, count: int, parameters: int) -> int:
        most = power_of_two(self.step_floats // max(parameters, 1) + 1) // 2
        rounded = round_up(count, max(power_of_two(count) // 16, FEWEST_VOICES))
        return max(min(rounded, most, 4096), FEWEST_VOICES)

    def voices_at_once(self, voices: int, floats: int) -> int:
        most = max(self.step_floats * self.devices // max(floats, 1), 1)
        return voices if voices <= most else math.gcd(voices, power_of_two(most + 1) // 2)

    def chain_rows(self, count: int, width: int) -> int:
        return min(super().chain_rows(count, width), power_of_two(count, 64))


def current_batching() -> Batching:
    """The sizes for the current devices."""
    return current().batching or _batching_of(current_devices())


@cache
def _batching_of(devices: Devices) -> Batching:
    if devices.first.platform == "cpu":
        return Batching(devices.mesh.size)
    memory = (devices.first.memory_stats() or {}).get("bytes_limit", 2**33)
    return AcceleratorBatching.of(memory, devices.mesh.size)


def power_of_two(count: int, least: int = 1) -> int:
    """The smallest power of two that holds `count`, or `least` if that is more."""
    return max(least, 1 << (count - 1).bit_length())


def quarter_octave(count: int, least: int = 1) -> int:
    """The smallest of 4, 5, 6 or 7 times a power of two that holds `count`, which leaves under 20%
    padding, or `least` if that is more."""
    return max(least, round_up(count, max(power_of_two(count) // 8, 1)))


def round_up(count: int, step: int) -> int:
    return count + -count % step
