"""Compiling a plugin's method into a program of one fixed shape, whatever the amount of work.

A call takes a fixed number of rows: clips, tiles of frames, or voices. A CPU works through them in
blocks that fit its cache and stops after the last real row. Accelerators take them all at once,
sharded.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from fewvox.execution.compiled import compiled
from fewvox.execution.devices import current_devices
from fewvox.interfaces.plugin import Plugin, blaming

CPU_CALL_FRAMES = 8192
ACCELERATOR_CALL_FRAMES = 16384

Step = Callable[[Any, Any, Any], Any]
"""`step(plugin, shared, rows)`: a block of rows in, a pytree with a result for each row out."""


@dataclass(frozen=True)
class Work:
    """A step, the plugin method that it calls, and how many frames a row and a block hold."""

    step: Step
    plugin: Plugin
    method: str
    row_frames: int
    block_frames: int


class Program:
    """Runs one kind of work on the current devices, `rows` rows a call."""

    def __init__(self, work: Work) -> None:
        self.work, self.devices = work, current_devices()
        on_cpu = self.devices.first.platform == "cpu"
        block_frames = work.block_frames if on_cpu else ACCELERATOR_CALL_FRAMES
        block = max(1, block_frames // work.row_frames) * self.devices.mesh.size
        looped = on_cpu and self.devices.mesh.size == 1
        blocks = max(1, CPU_CALL_FRAMES // (block * work.row_frames)) if looped else 1
        self.rows = block * blocks
        self.function = compiled(_run_call, work.step, work.plugin, block)

    def __call__(self, shared: Any, rows: Any, count: int) -> Any:
        """The results, on the device. Only the first `count` rows mean anything."""
        with blaming(self.work.plugin, self.work.method):
            return self.function(shared, self.devices.shard(rows), np.int32(count))


def fetch(results: Any, count: int) -> Any:
    """The real rows of a call's results, on the host."""
    return jax.tree.map(lambda leaf: np.asarray(leaf)[:count], results)


def _run_call(step: Step, plugin: Plugin, block: int, shared: Any, rows: Any, count: Any) -> Any:
    total = len(jax.tree.leaves(rows)[0])
    if total == block:
        return step(plugin, shared, rows)
    run_block = jax.jit(partial(step, plugin))

    def cut(index: Any) -> Any:
        return jax.tree.map(lambda x: jax.lax.dynamic_slice_in_dim(x, index * block, block), rows)

    def fill(index: jax.Array, results: Any) -> Any:
        place = partial(jax.lax.dynamic_update_slice_in_dim, start_index=index * block, axis=0)
        return jax.tree.map(place, results, run_block(shared, cut(index)))

    shapes = run_block.eval_shape(shared, cut(0))
    empty = jax.tree.map(lambda x: jnp.zeros((total, *x.shape[1:]), x.dtype), shapes)
    return jax.lax.fori_loop(0, (count + block - 1) // block, fill, empty)
