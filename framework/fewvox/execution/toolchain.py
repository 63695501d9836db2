"""All that an executable depends on besides its program: the libraries and the hardware."""

import os
import platform
from functools import cache
from itertools import takewhile
from pathlib import Path

import equinox
import jax
import jaxlib
import numpy as np

from fewvox.execution.devices import current_devices

CPU_INFO = Path("/proc/cpuinfo")
_CPU_FIELDS = (
    *("vendor_id", "cpu family", "model", "flags"),
    *("CPU implementer", "CPU part", "Features"),
)
_BFLOAT16_FLAGS = {"avx512_bf16", "amx_bf16"}
_AMPERE = 8


def toolchain() -> str:
    devices = current_devices()
    return repr(
        [
            (jax.__version__, jaxlib.__version__, equinox.__version__, np.__version__),
            (platform.python_version(), platform.machine(), processor()),
            (devices.description, devices.first.client.platform_version),
            (jax.config.values, os.environ.get("XLA_FLAGS"), os.environ.get("LIBTPU_INIT_ARGS")),
        ]
    )


@cache
def processor() -> list[str]:
    """The CPU's make, model and instructions. Machines that share a home folder may differ, so
    where the system does not list those, the machine's name stands in for them."""
    if not CPU_INFO.exists():
        return [platform.node(), platform.processor()]
    with CPU_INFO.open(encoding="ascii", errors="replace") as lines:
        first_core = takewhile(str.strip, lines)
        return [line for line in first_core if line.partition(":")[0].strip() in _CPU_FIELDS]


def has_bfloat16() -> bool:
    """Whether the device in use has instructions for bfloat16 products. Without them, such
    products are slower than float32."""
    device = current_devices().first
    if device.platform == "cpu":
        return not _BFLOAT16_FLAGS.isdisjoint(" ".join(processor()).split())
    if device.platform == "gpu":  # NVIDIA's are numbered, and AMD's named.
        generation = str(getattr(device, "compute_capability", "")).partition(".")[0]
        return generation.isdecimal() and int(generation) >= _AMPERE
    return device.platform == "tpu"
