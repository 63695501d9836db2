"""CPU executables in the user's cache folder. Losing any of it costs only time.

An executable is filed under its lowered program. A shortcut leads to it from the program's source,
and also holds the structure of its results.
"""

import hashlib
import os
import platform
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import equinox
import jax
import jaxlib
import numpy as np
from jax.experimental.serialize_executable import deserialize_and_load, serialize

from fewvox.devices import cache_folder
from fewvox.files import atomic_write
from fewvox.state import dump_state, load_state

Runner = Callable[[list[Any]], Any]
"""From the arguments' leaves to the results' pytree."""


def follow(shortcut: str, inputs: int) -> Runner | None:
    """The program that the shortcut leads to, if it is still there."""
    with suppress(Exception):
        name, skeleton = load_state(_path(shortcut).read_bytes())
        results = jax.tree.structure(skeleton)
        return runner(_load(_path(name), inputs, results), results)
    return None


def obtain(lowered: jax.stages.Lowered, inputs: int, results: Any, shortcut: str | None) -> Runner:
    """A lowered program, loaded or else compiled and stored."""
    with suppress(Exception):
        executable = _load(_path(name := _name(lowered)), inputs, results)
        _link(shortcut, name, results)
        return runner(executable, results)
    executable = lowered.compile()
    # A program that calls back into Python cannot be stored, and the disk may be full.
    with suppress(Exception):
        _write(name := _name(lowered), serialize(executable)[0])
        _link(shortcut, name, results)
    return runner(executable, results)


def runner(executable: Callable[..., Any], results: Any) -> Runner:
    """Gives a function of flat arrays its results' structure back."""
    return lambda leaves: results.unflatten(executable(*leaves))


def _name(lowered: jax.stages.Lowered) -> str:
    """The text alone would not do: it omits unused arguments, whose shapes an executable checks,
    and from JAX 0.12 the values of large constants, which an executable holds."""
    digest = hashlib.sha256(f"{lowered.args_info} {lowered.as_text()}".encode())
    for constant in lowered._lowering.const_args:
        digest.update(np.asarray(constant).tobytes())
    return digest.hexdigest()


def _link(shortcut: str | None, name: str, results: Any) -> None:
    if shortcut:
        with suppress(Exception):
            _write(shortcut, dump_state((name, results.unflatten([0] * results.num_leaves))))


def _load(path: Path, inputs: int, results: Any) -> Any:
    flat_inputs = jax.tree.structure(((0,) * inputs, {}))
    flat_results = jax.tree.structure([0] * results.num_leaves)
    return deserialize_and_load(path.read_bytes(), flat_inputs, flat_results)


def _write(key: str, data: bytes) -> None:
    with atomic_write(_path(key)) as temporary:
        temporary.write_bytes(data)


def _path(key: str) -> Path:
    toolchain = (
        (jax.__version__, jaxlib.__version__, equinox.__version__, np.__version__),
        (platform.python_version(), platform.machine(), np.show_config("dicts")["SIMD Extensions"]),
        (jax.config.values, os.environ.get("XLA_FLAGS")),
    )
    return cache_folder() / hashlib.sha256(f"{toolchain} {key}".encode()).hexdigest()
