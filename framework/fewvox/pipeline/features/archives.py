"""Writing frames and embeddings for other tools: NumPy's `.npz`, or a Kaldi archive."""

import re
import struct
from collections.abc import Callable, Iterable, Iterator
from os import PathLike
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from fewvox.core.errors import InputError
from fewvox.core.files import atomic_write

NamedFrames = Iterable[tuple[str, np.ndarray]]
"""Pairs of a clip's id and its array, as `extract_features` and `extract_embeddings` yield them."""

_Writer = Callable[[NamedFrames, Path], Iterator[str]]
"""Yields each clip's key before it writes the clip."""


def save_frames(frames: NamedFrames, path: str | PathLike[str]) -> int:
    """Writes a matrix for each clip to a NumPy `.npz` file or a Kaldi `.ark`, as the extension
    says, and returns the number of clips."""
    return _save("frames", frames, path, _write_members)


def save_embeddings(embeddings: NamedFrames, path: str | PathLike[str]) -> int:
    """Writes a vector for each clip, and returns the number of clips. A `.npz` file holds `ids`
    and `embeddings`, with a row for each clip; an `.ark` is a Kaldi archive of vectors."""
    return _save("embeddings", embeddings, path, _write_table)


def _save(what: str, arrays: NamedFrames, path: str | PathLike[str], write_npz: _Writer) -> int:
    write = {".npz": write_npz, ".ark": _write_ark}.get(Path(path).suffix.lower())
    if write is None:
        raise InputError(f"{path}: {what} are written as .npz or .ark")
    with atomic_write(path) as temporary:
        keys: set[str] = set()
        for key in write(arrays, temporary):
            if key in keys:
                raise InputError(f"{path}: two clips would both be stored as {key!r}")
            keys.add(key)
    return len(keys)


def _write_members(frames: NamedFrames, path: Path) -> Iterator[str]:
    with ZipFile(path, "w") as archive:
        for name, values in frames:
            yield name
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, values)


def _write_table(embeddings: NamedFrames, path: Path) -> Iterator[str]:
    rows = {}
    for name, vector in embeddings:
        yield name
        rows[name] = vector
    with path.open("wb") as stream:
        np.savez(stream, ids=np.array(list(rows), str), embeddings=np.array(list(rows.values())))


def _write_ark(arrays: NamedFrames, path: Path) -> Iterator[str]:
    with path.open("wb") as archive:
        for name, values in arrays:
            yield (key := re.sub(r"\s", "_", name))
            kind = b"FV " if values.ndim == 1 else b"FM "
            shape = b"".join(struct.pack("<bi", 4, size) for size in values.shape)
            archive.write(key.encode() + b" \0B" + kind + shape + values.astype("<f4").tobytes())
