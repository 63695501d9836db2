"""The devices that work runs on, and how arrays are spread over them."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import jax
import platformdirs
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from fewvox.errors import InputError, suggest
from fewvox.runtime import current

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

    def shard(self, rows: Any) -> Any:
        """Splits every leaf's leading axis among the devices."""
        if self.is_plain_cpu:
            return rows
        return jax.device_put(rows, NamedSharding(self.mesh, PartitionSpec("rows")))

    def replicate(self, tree: Any) -> Any:
        """Copies every leaf to each device, once for many calls."""
        everywhere = None if self.is_plain_cpu else NamedSharding(self.mesh, PartitionSpec())
        return jax.device_put(tree, everywhere)


def current_devices() -> Devices:
    """The devices that `fewvox.running` chose, or else JAX's best."""
    return find_devices(current().device)


@cache
def find_devices(kind: str | None) -> Devices:
    """The devices of a kind, or an error that says why there are none."""
    if kind is not None and kind not in EXTRAS:
        raise InputError(f"unknown device {kind!r}; {suggest(kind, EXTRAS)}")
    _keep_compiled_programs()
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


def _keep_compiled_programs() -> None:
    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    try:
        folder = platformdirs.user_cache_path("fewvox", ensure_exists=True) / "compiled"
    except OSError:  # A read-only home costs time, not results.
        return
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
