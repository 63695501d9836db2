"""The devices that work runs on, and how arrays are spread over them."""

import os
import threading
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import jax
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from fewvox.core.errors import FewvoxError, InputError, suggest
from fewvox.core.parallel import CORES
from fewvox.core.pytrees import freeze, thaw
from fewvox.execution.context import current

EXTRAS = {"cpu": None, "gpu": "cuda", "tpu": "tpu"}
MOST_CPU_SHARDS = 4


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
        """Splits every array's leading axis among the devices."""
        return rows if self.is_plain_cpu else self._put(rows, self._spread("rows"))

    def replicate(self, tree: Any) -> Any:
        """Copies every array to each device, once for many calls."""
        return self._put(tree, self._spread())

    def on_first(self, tree: Any) -> Any:
        """Copies every array to the first device, for a method that runs on the host."""
        return self._put(tree, self.first)

    def _spread(self, *axes: str) -> NamedSharding:
        return NamedSharding(self.mesh, PartitionSpec(*axes))

    def _put(self, tree: Any, place: Any) -> Any:
        with jax.enable_x64(False):
            return thaw(jax.device_put(freeze(tree), None if self.is_plain_cpu else place))


class Resident:
    """A tree of arrays that is copied to the devices when it is first needed, and stays there."""

    def __init__(self, tree: Any) -> None:
        self.tree, self._lock = tree, threading.Lock()
        self._copies: dict[Devices, Any] = {}

    @property
    def placed(self) -> Any:
        """The copy on the current devices."""
        with self._lock:
            if (devices := current_devices()) not in self._copies:
                self._copies[devices] = devices.replicate(self.tree)
            return self._copies[devices]

    def __reduce__(self) -> tuple:
        return Resident, (self.tree,)


def current_devices() -> Devices:
    """The devices that `fewvox.running` chose, or else JAX's best."""
    if _first_process() != os.getpid():
        raise FewvoxError(
            "this process was forked after fewvox had been used, and JAX's threads do not survive "
            "a fork; start it with multiprocessing's spawn method, or fork before any use"
        )
    return find_devices(current().device)


def split_cpu() -> None:
    """Makes each core a device, up to a few, since a CPU trains faster on shards of a batch than on
    slices of each operation. It holds for the process, so it is for a command that owns one."""
    if jax.config.jax_num_cpu_devices < 0:
        with suppress(RuntimeError):  # JAX has started already.
            jax.config.update(
                "jax_num_cpu_devices", min(1 << CORES.bit_length() - 1, MOST_CPU_SHARDS)
            )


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
