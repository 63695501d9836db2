"""The devices that work runs on, and how arrays are spread over them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import jax
import platformdirs
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from fewvox.errors import FewvoxError, InputError, suggest
from fewvox.runtime import current

EXTRAS = {"cpu": None, "gpu": "cuda", "tpu": "tpu"}


@dataclass(frozen=True)
class Devices:
    """All the local devices of one kind."""

    mesh: Mesh
    is_plain_cpu: bool
    """One CPU device that is also JAX's default, so NumPy arrays need no placing."""

    @property
    def uses_own_cache(self) -> bool:
        """Whether `fewvox.compiling` keeps the programs. JAX cannot store again what it has loaded
        from its own cache, so only one of the two is ever in use."""
        return self.is_plain_cpu and not _jax_has_a_cache()

    @property
    def first(self) -> Any:
        return self.mesh.devices.flat[0]

    @property
    def description(self) -> str:
        return f"{self.mesh.size} × {self.first.device_kind}"

    def shard(self, rows: Any) -> Any:
        """Splits every leaf's leading axis among the devices."""
        if self.is_plain_cpu:
            return rows
        return jax.device_put(rows, NamedSharding(self.mesh, PartitionSpec("rows")))

    def replicate(self, tree: Any) -> Any:
        """Copies every leaf to each device, once for many calls."""
        everywhere = None if self.is_plain_cpu else NamedSharding(self.mesh, PartitionSpec())
        with fixed_arithmetic():
            return jax.device_put(tree, everywhere)


def current_devices() -> Devices:
    """The devices that `fewvox.running` chose, or else JAX's best."""
    if _first_process() != os.getpid():
        raise FewvoxError(
            "this process was forked after fewvox had been used, and JAX's threads do not survive "
            "a fork; start it with multiprocessing's spawn method, or fork before any use"
        )
    return find_devices(current().device)


@contextmanager
def fixed_arithmetic() -> Iterator[None]:
    """32-bit numbers and JAX's usual promotion, whatever the caller or the environment has set."""
    with (
        jax.enable_x64(False),
        jax.numpy_dtype_promotion("standard"),
        jax.numpy_rank_promotion("allow"),
    ):
        yield


@contextmanager
def computing() -> Iterator[None]:
    """The settings under which a plugin's code runs on the host."""
    with (
        jax.default_device(current_devices().first),
        jax.default_matmul_precision("highest"),
        fixed_arithmetic(),
    ):
        yield


@cache
def find_devices(kind: str | None) -> Devices:
    """The devices of a kind, or an error that says why there are none."""
    if kind is not None and kind not in EXTRAS:
        raise InputError(f"unknown device {kind!r}; {suggest(kind, EXTRAS)}")
    _first_process()
    try:
        found = jax.local_devices(backend=kind)
    except RuntimeError as error:
        cause = str(error).splitlines()[0].rstrip(".")
        extra = EXTRAS.get(kind or "cpu")
        advice = (
            f"; it needs the hardware, its driver and the extra fewvox[{extra}]" if extra else ""
        )
        raise InputError(f"no {kind or 'device'} can be used ({cause}){advice}") from error
    is_plain_cpu = len(found) == 1 and found[0].platform == jax.default_backend() == "cpu"
    if not is_plain_cpu and not _jax_has_a_cache():
        _use_the_cache_of_jax()
    return Devices(Mesh(found, ("rows",), axis_types=(AxisType.Auto,)), is_plain_cpu)


def cache_folder() -> Path:
    """Where compiled programs are kept. They are machine code, so it is the user's alone."""
    folder = platformdirs.user_cache_path("fewvox") / "compiled"
    folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder


@cache
def _first_process() -> int:
    return os.getpid()


def _use_the_cache_of_jax() -> None:
    with suppress(OSError):  # A read-only home costs time, not results.
        jax.config.update("jax_compilation_cache_dir", str(cache_folder()))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def _jax_has_a_cache() -> bool:
    return bool(getattr(jax.config, "jax_compilation_cache_dir", None))
