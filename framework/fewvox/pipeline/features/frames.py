"""A clip's frames, on the host or left on an accelerator, and moving them in and out of calls."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from fewvox.core.errors import PluginError
from fewvox.execution.batching import current_batching, power_of_two
from fewvox.execution.compiled import compiled
from fewvox.execution.programs import fetch
from fewvox.interfaces.frames import Frames
from fewvox.interfaces.plugin import Plugin


@dataclass(frozen=True, slots=True, eq=False)
class DeviceFrames:
    """Frames within an array that many clips share on the device. Only their indices are on the
    host. They are fetched only if NumPy reads them, or if they are pickled."""

    pool: jax.Array
    indices: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.pool.shape[-1]

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, stretch: slice) -> Self:
        return replace(self, indices=self.indices[stretch])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.pool).reshape(-1, self.shape[1])[self.indices]

    def __reduce__(self) -> tuple:
        return np.asarray, (np.asarray(self),)


ClipFrames = np.ndarray | DeviceFrames
"""The real frames of one clip, as `[frames, dim]`."""

Checked = tuple[Any, Any, Any]
"""The values and the mask of a plugin's `Frames`, and whether the real ones are all finite."""


def pad(clips: Sequence[ClipFrames], starts: Sequence[int], shape: tuple[int, ...]) -> Any:
    """A zeroed array of that shape in frames, with each clip at its start, which counts through
    all the axes. It is built on the device if the clips are there."""
    placed = [(clip, start) for clip, start in zip(clips, starts, strict=True) if len(clip)]
    resident = [(clip, start) for clip, start in placed if isinstance(clip, DeviceFrames)]
    if not resident or len(resident) < len(placed):
        values = np.zeros((math.prod(shape), clips[0].shape[1]), np.float32)
        for clip, start in placed:
            values[start : start + len(clip)] = clip
        return values.reshape(*shape, -1)
    pools = {id(clip.pool): clip.pool for clip, _ in resident}
    edges = np.cumsum([0, *(math.prod(pool.shape[:-1]) for pool in pools.values())]).tolist()
    firsts, indices = dict(zip(pools, edges, strict=False)), np.full(shape, edges[-1], np.int32)
    for clip, start in resident:
        indices.reshape(-1)[start : start + len(clip)] = clip.indices + firsts[id(clip.pool)]
    return compiled(_gather)(list(pools.values()), indices)


def with_mask(values: Any, lengths: Any) -> Frames:
    """Padded rows as `Frames`, given the number of real frames in each."""
    mask: Any = np.arange(values.shape[-2]) < np.asarray(lengths)[..., None]
    return Frames(values, mask)


def checked(frames: Frames) -> Checked:
    """Validates the frames that a plugin returned for one clip, traced or not."""
    if not isinstance(frames, Frames) or frames.values.ndim != 2:
        raise TypeError("it must return Frames whose values are [frames, dim]")
    if frames.mask.shape != frames.values.shape[:1] or frames.mask.dtype != bool:
        raise TypeError("its mask must be one bool for each frame")
    values = frames.values.astype(np.float32)
    return values, frames.mask, ((abs(values) < np.inf).all(1) | ~frames.mask).all()


def unpad(results: Checked, count: int, plugin: Plugin, method: str) -> list[ClipFrames]:
    """The real frames in each of a call's first `count` rows."""
    values, (masks, finite) = results[0], fetch(results[1:], count)
    if not finite.all():
        raise PluginError(f"{type(plugin).__name__}.{method} returned NaN or infinite frames")
    if isinstance(values, jax.Array) and current_batching().on_device:
        indices = np.arange(masks.size, dtype=np.int32).reshape(masks.shape)
        return [DeviceFrames(values, row[mask]) for row, mask in zip(indices, masks, strict=True)]
    return [row[mask] for row, mask in zip(fetch(values, count), masks, strict=True)]


def join(keyed: Iterable[Mapping[int, ClipFrames]]) -> list[ClipFrames]:
    """Concatenates each clip's pieces in the order of their keys. On a device they move to one new
    pool without padding, and the outputs of the calls are freed."""
    clips = [[own[key] for key in sorted(own)] for own in keyed]
    pieces = [piece for clip in clips for piece in clip]
    if not any(isinstance(piece, DeviceFrames) and len(piece) for piece in pieces):
        return [np.asarray(clip[0]) if len(clip) == 1 else np.concatenate(clip) for clip in clips]
    edges = np.cumsum([0, *map(len, pieces)]).tolist()
    pool = pad(pieces, edges[:-1], (power_of_two(edges[-1], 4096),))
    ends = np.cumsum([sum(map(len, clip)) for clip in clips])
    indices = np.split(np.arange(edges[-1], dtype=np.int32), ends[:-1])
    return [DeviceFrames(pool, own) for own in indices]


def _gather(pools: list[jax.Array], indices: jax.Array) -> jax.Array:
    frames = jnp.concatenate([pool.reshape(-1, pool.shape[-1]) for pool in pools])
    return frames.at[indices].get(mode="fill", fill_value=0)
