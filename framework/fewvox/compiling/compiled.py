"""`compiled`: jit for the pipeline's programs, which starts quickly on a later run."""

import threading
from collections.abc import Callable, Hashable
from functools import lru_cache, partial
from typing import Any

import jax

from fewvox.compiling import store
from fewvox.compiling.provenance import source_identity
from fewvox.devices import current_devices, fixed_arithmetic

_LAPACK_LOCK = threading.Lock()


class Compiled:
    """A function with its settings fixed. Its remaining arguments are pytrees of arrays."""

    def __init__(self, function: Callable[..., Any], settings: tuple[Hashable, ...]) -> None:
        self._function, self._settings = function, settings
        self._lock = threading.Lock()
        self._runners: dict[Hashable, Callable[..., Any]] = {}
        self.jitted = jax.jit(self._trace)

    @fixed_arithmetic()
    def __call__(self, *arguments: Any) -> Any:
        leaves, structure = jax.tree.flatten(arguments)
        if any(isinstance(leaf, jax.core.Tracer) for leaf in leaves):
            return self.jitted(*arguments)
        signature = structure, tuple(map(jax.typeof, leaves)), current_devices().uses_own_cache
        if signature not in self._runners:
            with self._lock:  # Or else every thread would compile it.
                if signature not in self._runners:
                    self._runners[signature] = self._load_or_compile(signature, leaves)
        return self._runners[signature](leaves)

    def _trace(self, *arguments: Any) -> Any:
        # GPUs would otherwise multiply in TF32.
        with jax.default_matmul_precision("highest"):
            return self._function(*self._settings, *arguments)

    def _load_or_compile(self, signature: tuple, leaves: list[Any]) -> Callable[..., Any]:
        structure, _, is_stored = signature
        source = is_stored and source_identity(self._function, *self._settings)
        shortcut = f"{source} {signature}" if source else None
        if shortcut and (found := store.follow(shortcut, len(leaves))):
            return found
        results: list[Any] = []

        @jax.jit
        def flat(*leaves: Any) -> list[Any]:
            outputs, shape = jax.tree.flatten(self._trace(*structure.unflatten(leaves)))
            results[:] = [shape]
            return outputs

        lowered = flat.lower(*leaves)
        uses_lapack = "@lapack_" in lowered.as_text()
        if is_stored:
            # Only lowering loads LAPACK, so a program that calls it gets no shortcut.
            run = store.obtain(lowered, len(leaves), results[0], None if uses_lapack else shortcut)
        else:
            run = store.runner(flat, results[0])
        return partial(_run_alone, run) if uses_lapack else run


def _run_alone(run: store.Runner, leaves: list[Any]) -> Any:
    """A batched LAPACK call waits on XLA's threads from one of them, so several would deadlock."""
    with _LAPACK_LOCK:
        return jax.block_until_ready(run(leaves))


@lru_cache(maxsize=1024)
def compiled(function: Callable[..., Any], *settings: Hashable) -> Compiled:
    """`function(*settings, *arrays)` as a function of the arrays, compiled and kept on disk.

    Use it in place of `jax.jit` for heavy work within `fit_background`.
    """
    return Compiled(function, settings)
