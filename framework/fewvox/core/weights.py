"""A network's arrays in a safetensors file, each under its place in the tree."""

import hashlib
from functools import lru_cache
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from fewvox.core.errors import InputError
from fewvox.core.files import atomic_write, describe
from fewvox.core.pytrees import ARRAYS

FILLED: Any = *ARRAYS, jax.ShapeDtypeStruct


def name_of(path: tuple) -> str:
    """A leaf's place in its tree, as in `blocks.0.weight`."""
    return jax.tree_util.keystr(path, simple=True, separator=".")


def save_weights(path: Path, tree: Any, notes: dict[str, str] | None = None) -> None:
    """Writes the tree's arrays, with `notes` in the header."""
    leaves = jax.tree.leaves_with_path(tree)
    arrays = {name_of(at): np.array(x, order="C") for at, x in leaves if isinstance(x, ARRAYS)}
    with atomic_write(path) as temporary:
        temporary.write_bytes(safetensors.numpy.save(arrays, notes))


def load_weights(path: Path, template: Any) -> Any:
    """The template, with the file's arrays in place of its arrays or shapes, and in their types."""
    try:
        arrays = safetensors.numpy.load(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {describe(error)}") from error
    except SafetensorError as error:
        raise InputError(f"{path}: is not a file of weights, or is damaged") from error
    other = f"{path}: was trained with another network or other settings"

    def fill(place: tuple, leaf: Any) -> Any:
        if not isinstance(leaf, FILLED):
            return leaf
        if (found := arrays.pop(name := name_of(place), None)) is None:
            raise InputError(f"{other}: it has no {name}")
        if found.shape != leaf.shape:
            raise InputError(f"{other}: its {name} is {found.shape}, not {leaf.shape}")
        return found.astype(leaf.dtype, copy=False)

    filled = jax.tree.map_with_path(fill, template)
    if arrays:
        raise InputError(f"{other}: nothing takes its {min(arrays)}")
    return filled


def file_digest(path: Path) -> str:
    """A file's SHA-256, as for a feature's `fingerprint`. It is computed again only if the file
    changes."""
    try:
        status = path.stat()
        return _digest(path.absolute(), status.st_size, status.st_mtime_ns)
    except OSError as error:
        raise InputError(f"{path}: {describe(error)}") from error


@lru_cache(maxsize=64)
def _digest(path: Path, size: int, modified: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
