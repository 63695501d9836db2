"""`compiled`: jit for the pipeline's programs, which starts quickly on a later run."""

import hashlib
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any

import jax

from fewvox.core.pytrees import ARRAYS, freeze, thaw
from fewvox.execution import executables
from fewvox.execution.batching import current_batching
from fewvox.execution.devices import current_devices
from fewvox.execution.source_hash import source_identity
from fewvox.interfaces.plugin import matmul_precision
from fewvox.kernels.blocks import BLOCK_FRAMES

_LAPACK_LOCK = threading.Lock()


@contextmanager
def computing() -> Iterator[None]:
    """The settings under which plugins run, whatever the caller or the environment has set:
    32-bit numbers, JAX's usual promotion, and products that GPUs do not round to TF32."""
    token = BLOCK_FRAMES.set(current_batching().kernel_frames)
    try:
        with (
            jax.default_device(current_devices().first),
            jax.default_matmul_precision(matmul_precision()),
            jax.enable_x64(False),
            jax.numpy_dtype_promotion("standard"),
            jax.numpy_rank_promotion("allow"),
        ):
            yield
    finally:
        BLOCK_FRAMES.reset(token)


class Compiled:
    """A function with its settings fixed. Call it with the remaining arguments: arrays and Equinox
    modules, within tuples and dicts. It is compiled once for each of their shapes."""

    def __init__(self, function: Callable[..., Any], settings: tuple[Hashable, ...]) -> None:
        self._function, self._settings = function, settings
        self._lock = threading.Lock()
        self._runners: dict[Hashable, Callable[..., Any]] = {}
        self.jitted = jax.jit(lambda *frozen: freeze(function(*settings, *thaw(frozen))))

    @computing()
    def __call__(self, *arguments: Any) -> Any:
        leaves, structure = jax.tree.flatten(arguments)
        if not all(isinstance(leaf, ARRAYS) for leaf in leaves):
            leaves, structure = jax.tree.flatten(arguments := freeze(arguments))
        if any(isinstance(leaf, jax.core.Tracer) for leaf in leaves):
            return thaw(self.jitted(*arguments))
        context = current_devices().placement(leaves), BLOCK_FRAMES.get(), matmul_precision()
        signature = structure, tuple(map(jax.typeof, leaves)), context
        if signature not in self._runners:
            with self._lock:  # Or else every thread would compile it.
                if signature not in self._runners:
                    self._runners[signature] = self._load_or_compile(signature, leaves)
        return self._runners[signature](leaves)

    def _load_or_compile(self, signature: tuple, leaves: list[Any]) -> Callable[..., Any]:
        structure = signature[0]
        # JAX cannot serialise what it has loaded from a cache that the user gave it.
        is_stored = not getattr(jax.config, "jax_compilation_cache_dir", None)
        source = is_stored and source_identity(self._function, *self._settings)
        shortcut = f"{source} {signature}" if source else None
        if shortcut and " at 0x" in shortcut:  # A function among the arguments has no fixed name.
            shortcut = None
        if shortcut and (found := executables.follow(shortcut, leaves)):
            return found
        results: list[Any] = []

        @jax.jit
        def flat(*leaves: Any) -> list[Any]:
            result = self._function(*self._settings, *thaw(structure.unflatten(leaves)))
            outputs, shape = jax.tree.flatten(freeze(result))
            results[:] = [shape]
            return outputs

        exported = _exported(flat, leaves) if is_stored else None
        lowered = (exported or flat).lower(*leaves)
        uses_lapack = "@lapack_" in (text := lowered.as_text())
        if exported:
            # The text omits unused arguments, whose shapes an executable checks.
            name = hashlib.sha256(f"{signature[1:]} {text}".encode()).hexdigest()
            # Only lowering loads LAPACK, so a program that calls it gets no shortcut.
            run = executables.obtain(
                lowered, name, leaves, results[0], None if uses_lapack else shortcut
            )
        else:
            run = executables.runner(flat, results[0])
        run = partial(_run_alone, run) if uses_lapack else run
        # Thawing walks the results of every call, so it is kept for those that need it.
        sample = results[0].unflatten([0] * results[0].num_leaves)
        is_frozen = jax.tree.structure(thaw(sample)) != results[0]
        return (lambda leaves: thaw(run(leaves))) if is_frozen else run


def _exported(program: Any, leaves: list[Any]) -> Any | None:
    """The same program, with all its constants in its text. None if it cannot outlive this
    process, as when it calls back into Python."""
    # Export assumes JAX's best device, and only a CPU can be chosen over that.
    platforms = ["cpu"] if current_devices().first.platform == "cpu" else None
    try:
        return jax.jit(jax.export.export(program, platforms=platforms)(*leaves).call)
    except NotImplementedError, ValueError:
        return None


def _run_alone(run: executables.Runner, leaves: list[Any]) -> Any:
    """A batched LAPACK call waits on XLA's threads from one of them, so several would deadlock."""
    with _LAPACK_LOCK:
        return jax.block_until_ready(run(leaves))


@lru_cache(maxsize=1024)
def compiled(function: Callable[..., Any], *settings: Hashable) -> Compiled:
    """`jax.jit` of `function(*settings, *arrays)`, with the executable kept on disk for later runs.

    `settings` are static and must be hashable. Use it for heavy work in a method that runs on the
    host, such as `fit_background`.
    """
    return Compiled(function, settings)
