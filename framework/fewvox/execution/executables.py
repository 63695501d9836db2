"""Executables in the user's cache folder. Losing or damaging any of it costs only time.

An executable is filed under its exported program. A shortcut leads to it from the program's source,
and also holds the structure of its results. JAX's persistent cache is not used: it never replaces
a damaged entry and, with zstandard installed, runs it.
"""

import copyreg
import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental.serialize_executable import deserialize_and_load, serialize

from fewvox.core.caches import cache_folder, prune, read_and_keep
from fewvox.core.files import atomic_write
from fewvox.core.state import dump_state, load_state
from fewvox.execution.devices import current_devices
from fewvox.execution.toolchain import toolchain

MOST_BYTES = 2**29

Runner = Callable[[list[Any]], Any]
"""From the arguments' leaves to the results' pytree."""


def _usual_layout() -> Any:
    return jax.typeof(np.float32(0)).layout


# JAX 0.12 pickles this singleton by value. A loaded executable's results would then have types that
# equal no others, and a gradient with respect to them would fail.
copyreg.pickle(type(_usual_layout()), lambda _: (_usual_layout, ()))


def follow(shortcut: str, leaves: Sequence[Any]) -> Runner | None:
    """The program that the shortcut leads to, if it is still there."""
    with suppress(Exception):
        name, skeleton = _read(shortcut)
        results = jax.tree.structure(skeleton)
        return runner(_load(name, leaves, results), results)
    return None


def obtain(
    lowered: jax.stages.Lowered,
    name: str,
    leaves: Sequence[Any],
    results: Any,
    shortcut: str | None,
) -> Runner:
    """A program of the leaves, loaded or else compiled and stored under `name`."""
    with suppress(Exception):
        executable = _load(name, leaves, results)
        _link(shortcut, name, results)
        return runner(executable, results)
    executable = lowered.compile()
    with suppress(Exception):  # The disk may be full.
        _write(name, np.frombuffer(serialize(executable)[0], np.uint8))
        _link(shortcut, name, results)
    return runner(executable, results)


def runner(executable: Callable[..., Any], results: Any) -> Runner:
    """Gives a function of flat arrays its results' structure back."""
    return lambda leaves: results.unflatten(executable(*leaves))


def _link(shortcut: str | None, name: str, results: Any) -> None:
    if shortcut:
        with suppress(Exception):
            _write(shortcut, (name, results.unflatten([0] * results.num_leaves)))


def _load(name: str, leaves: Sequence[Any], results: Any) -> Any:
    flat_inputs = jax.tree.structure(((0,) * len(leaves), {}))
    flat_results = jax.tree.structure([0] * results.num_leaves)
    devices = current_devices().holding(leaves)
    return deserialize_and_load(
        _read(name).tobytes(), flat_inputs, flat_results, devices[0].client, devices
    )


def _read(key: str) -> Any:
    return load_state(read_and_keep(_path(key)))


def _write(key: str, state: Any) -> None:
    _prune_once()
    with atomic_write(_path(key)) as temporary:
        temporary.write_bytes(dump_state(state))


@cache
def _prune_once() -> None:
    prune(cache_folder("compiled"), MOST_BYTES)


def _path(key: str) -> Path:
    return cache_folder("compiled") / hashlib.sha256(f"{toolchain()} {key}".encode()).hexdigest()
