"""Running a plugin's method over rows of work, in compiled calls that are sized for the device."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from fewvox.core.parallel import on_threads
from fewvox.core.pytrees import filtered, freeze, leading_size, map_arrays, thaw
from fewvox.execution.batching import current_batching
from fewvox.execution.compiled import Compiled, compiled
from fewvox.execution.devices import current_devices
from fewvox.interfaces.plugin import Plugin, calling

Step = Callable[..., Any]
"""`step(plugin, *settings, shared, rows)`: a block of rows in, a result for each row out."""


class Program:
    """A step that calls the plugin's `method`, on rows of `row_frames` frames.

    A CPU takes `block_frames` at a time. `row_floats` is the most memory that a row is known to
    need, which may limit an accelerator's call. With `heavy`, a block is long enough to be a call
    of its own, so that a few rows keep all the cores busy.
    """

    def __init__(
        self,
        plugin: Plugin,
        method: str,
        step: Step,
        row_frames: int,
        block_frames: int,
        row_floats: int = 0,
        heavy: bool = False,
    ) -> None:
        self.plugin, self.method = plugin, method
        self.row_frames, self.row_floats = row_frames, row_floats
        self._step, self._batching, self._devices = step, current_batching(), current_devices()
        self.most_rows, self._block = self._batching.call(row_frames, block_frames, row_floats)
        if heavy and self._block:
            self.most_rows = self._block
        self._functions: dict[tuple, Compiled] = {}

    def rows(self, count: int) -> int:
        """The number of rows to which a call with `count` real ones is padded."""
        return self._batching.rows(count, self.row_frames, self.most_rows)

    def __call__(self, shared: Any, rows: Any, count: int, *settings: Hashable) -> Any:
        """The results, on the device. Only the first `count` rows mean anything."""
        if settings not in self._functions:
            fixed = self._step, self.plugin, settings, self._block
            self._functions[settings] = compiled(_run_call, *fixed)
        with calling(self.plugin, self.method):
            return self._functions[settings](shared, self._devices.shard(rows), np.int32(count))


def plan_calls(
    lengths: Sequence[int],
    buckets: Sequence[int],
    total: int,
    program_for: Callable[[int], Program],
) -> Iterator[tuple[Program, np.ndarray]]:
    """Groups rows of those lengths into calls, in a job of `total` frames. Yields the program for
    each call's padded length, and its rows' indices in order.

    The longest come first, so that no core is left with a long one at the end.
    """
    batching, start = current_batching(), 0
    order = np.argsort(np.negative(lengths), kind="stable")
    padded = np.array([batching.padded(lengths[row], buckets, total) for row in order.tolist()])
    while start < len(order):
        program = program_for(int(padded[start]))
        count = np.count_nonzero(padded[start : start + program.most_rows] == padded[start])
        # An accelerator computes the spare rows anyway, so shorter ones ride in them for free.
        stop = start + (program.rows(int(count)) if batching.on_device else count)
        yield program, np.sort(order[start:stop])
        start = int(stop)


def run_calls[Item, Result](
    function: Callable[[Item], Result], calls: Iterable[Item]
) -> Iterator[Result]:
    """`map`, a few calls at a time, so that the device works while the host prepares the next."""
    return on_threads(function, calls, current_batching().calls_at_once)


def fetch(results: Any, count: int) -> Any:
    """The first `count` rows of a call's results, on the host."""
    return map_arrays(lambda leaf: np.asarray(leaf)[:count], results)


def as_key(bits: Any) -> jax.Array:
    """The random key with those `seed_bits`."""
    return jax.random.wrap_key_data(bits, impl="threefry2x32")


def _run_call(
    step: Step,
    plugin: Plugin,
    settings: tuple,
    block: int | None,
    shared: Any,
    rows: Any,
    count: Any,
) -> Any:
    run = partial(step, plugin, *settings)
    if not block or (total := leading_size(rows)) == block:
        return run(shared, rows)
    run_block = filtered(jax.jit, run)

    def results_of(index: Any) -> Any:
        cut = partial(jax.lax.dynamic_slice_in_dim, start_index=index * block, slice_size=block)
        return freeze(run_block(shared, map_arrays(cut, rows)))

    def fill(index: jax.Array, results: Any) -> Any:
        place = partial(jax.lax.dynamic_update_slice_in_dim, start_index=index * block, axis=0)
        return jax.tree.map(place, results, results_of(index))

    shapes = jax.eval_shape(results_of, 0)
    empty = jax.tree.map(lambda x: jnp.zeros((total, *x.shape[1:]), x.dtype), shapes)
    return thaw(jax.lax.fori_loop(0, (count + block - 1) // block, fill, empty))
