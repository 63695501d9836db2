"""Writing frames for other tools: NumPy's `.npz`, or a Kaldi archive."""

import re
import struct
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from fewvox.core.errors import InputError
from fewvox.core.files import atomic_write

NamedFrames = Iterable[tuple[str, np.ndarray]]
"""Pairs of a clip's id and its array, as `extract_features` yields them."""


def save_frames(frames: NamedFrames, path: str | PathLike[str]) -> int:
    """Writes a matrix for each clip to a NumPy `.npz` file or a Kaldi `.ark`, as the extension
    says, and returns the number of clips."""
    write = {".npz": _write_npz, ".ark": _write_ark}.get(Path(path).suffix.lower())
    if write is None:
        raise InputError(f"{path}: frames are written as .npz or .ark")
    with atomic_write(path) as temporary:
        keys: set[str] = set()
        for key in write(frames, temporary):
            if key in keys:
                raise InputError(f"{path}: two clips would both be stored as {key!r}")
            keys.add(key)
    return len(keys)


def _write_npz(frames: NamedFrames, path: Path) -> Iterator[str]:
    with ZipFile(path, "w") as archive:
        for name, values in frames:
            yield name
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, values)


def _write_ark(frames: NamedFrames, path: Path) -> Iterator[str]:
    with path.open("wb") as archive:
        for name, values in frames:
            yield (key := re.sub(r"\s", "_", name))
            shape = struct.pack("<bibi", 4, values.shape[0], 4, values.shape[1])
            archive.write(key.encode() + b" \0BFM " + shape + values.astype("<f4").tobytes())
