"""The devices that work runs on, and how arrays are spread over them."""

import os
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import jax
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from fewvox.core.errors import FewvoxError, InputError, suggest
from fewvox.execution.context import current

EXTRAS = {"cpu": None, "gpu": "cuda", "tpu": "tpu"}


@dataclass(frozen=True)
class Devices:
    """All the local devices of one kind."""

    mesh: Mesh
    is_plain_cpu: bool
    """One CPU device that is also JAX's default, so NumPy arrays need no placing."""

    @property
    def first(self) -> Any:
        return self.mesh.devices.flat[0]

    @property
    def description(self) -> str:
        return f"{self.mesh.size} × {self.first.device_kind}"

    def placement(self, leaves: Sequence[Any]) -> Hashable:
        """Where each of a program's arguments lies, which its executable takes for granted."""
        if self.is_plain_cpu:
            return None
        return self.first, tuple(getattr(leaf, "sharding", None) for leaf in leaves)

    def holding(self, leaves: Sequence[Any]) -> list[Any]:
        """The devices on which a program with those arguments runs."""
        is_spread = any(isinstance(leaf, jax.Array) and len(leaf.devices()) > 1 for leaf in leaves)
        return list(self.mesh.devices.flat) if is_spread else [self.first]

    def shard(self, rows: Any) -> Any:
        """Splits every leaf's leading axis among the devices."""
        if self.is_plain_cpu:
            return rows
        return jax.device_put(rows, NamedSharding(self.mesh, PartitionSpec("rows")))

    def replicate(self, tree: Any) -> Any:
        """Copies every leaf to each device, once for many calls."""
        everywhere = None if self.is_plain_cpu else NamedSharding(self.mesh, PartitionSpec())
        with jax.enable_x64(False):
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
def computing() -> Iterator[None]:
    """The settings under which plugins run, whatever the caller or the environment has set:
    32-bit numbers, JAX's usual promotion, and products that GPUs do not round to TF32."""
    with (
        jax.default_device(current_devices().first),
        jax.default_matmul_precision("highest"),
        jax.enable_x64(False),
        jax.numpy_dtype_promotion("standard"),
        jax.numpy_rank_promotion("allow"),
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
    return Devices(Mesh(found, ("rows",), axis_types=(AxisType.Auto,)), is_plain_cpu)


@cache
def _first_process() -> int:
    return os.getpid()
