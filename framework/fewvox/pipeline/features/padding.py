"""Laying ragged data out in the few shapes that get compiled."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from fewvox.interfaces.frames import Frames, Takes

FRAME_BUCKETS = (128, 256, 512, 1024, 4096, 16384, 65536)


def power_of_two(count: int, least: int = 1) -> int:
    """The smallest power of two that holds `count`."""
    return max(least, 1 << (count - 1).bit_length())


def frame_bucket(frames: int) -> int:
    """The length to which that many frames are padded."""
    return next((size for size in FRAME_BUCKETS if size >= frames), power_of_two(frames))


def capacity_for(size: int) -> int:
    """The shape that a voice of that size is given."""
    return power_of_two(size, least=16) if size else 0


def pad_rows(pieces: Sequence[np.ndarray], rows: int, length: int) -> tuple[np.ndarray, np.ndarray]:
    """One piece a row, in a zeroed array of `rows` × `length`, and each row's real length."""
    values = np.zeros((rows, length, *pieces[0].shape[1:]), np.float32)
    lengths = np.zeros(rows, np.int32)
    for row, piece in enumerate(pieces):
        values[row, : len(piece)], lengths[row] = piece, len(piece)
    return values, lengths


def as_frames(values: Any, lengths: np.ndarray) -> Frames:
    """Padded rows with their mask."""
    mask: Any = np.arange(values.shape[-2]) < lengths[..., None]
    return Frames(values, mask)


def as_takes(clips: Sequence[np.ndarray], length: int, size: int = 0) -> Takes:
    """Clips end to end, padded to `length` frames."""
    return jax.tree.map(lambda leaf: leaf[0], stack_takes([clips], length, [size]))


def stack_takes(voices: Sequence[Sequence[np.ndarray]], length: int, sizes: Sequence[int]) -> Takes:
    """`as_takes` for each voice, along a leading axis. Their sizes must share a capacity."""
    values = np.zeros((len(voices), length, voices[0][0].shape[1]), np.float32)
    totals = [sum(map(len, clips)) for clips in voices]
    for row, clips, total in zip(values, voices, totals, strict=True):
        np.concatenate(clips, out=row[:total])
    mask = np.arange(length) < np.array(totals)[:, None]
    lengths = np.array([len(clip) for clips in voices for clip in clips])
    take, position, own_length = np.zeros((3, *mask.shape), np.int32)
    take[mask] = np.repeat([number for clips in voices for number in range(len(clips))], lengths)
    position[mask] = np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)
    own_length[mask], own_length[~mask] = np.repeat(lengths, lengths), 1
    capacity = capacity_for(sizes[0])
    fields: Any = values, mask, take, position, own_length, np.array(sizes, np.int32), capacity
    return Takes(*fields)


def stack(trees: Sequence[Any], rows: int) -> Any:
    """Like trees along a new leading axis. The first is repeated to fill `rows`."""
    filling = [trees[0]] * (rows - len(trees))
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees, *filling)


def unstack(tree: Any) -> list[Any]:
    """A tree for each entry of the leading axis."""
    leaves, structure = jax.tree.flatten(tree)
    return [jax.tree.unflatten(structure, row) for row in zip(*leaves, strict=True)]


def as_key(data: Any) -> jax.Array:
    """The random key with those bits."""
    return jax.random.wrap_key_data(data, impl="threefry2x32")
