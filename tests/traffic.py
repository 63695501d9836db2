"""Counting what passes between the host and the devices, as if they were accelerators."""

import threading
import weakref
from collections import Counter
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from unittest import mock

import jax
import numpy as np

from fewvox.execution.compiled import Compiled
from fewvox.execution.programs import Program


@dataclass
class Traffic:
    calls: int = 0
    programs: set = field(default_factory=set)
    """Each is a compilation on a first run."""
    sent: list = field(default_factory=list)
    """The shape and the bytes of each array that went to the devices."""
    fetched: list = field(default_factory=list)
    computed: Counter = field(default_factory=Counter)
    """By method: samples, frames, or frames × voices, padding included."""
    real: Counter = field(default_factory=Counter)
    """The same without padding, for `extract` and `enrol`."""


@contextmanager
def counting():
    """Watches JAX's and NumPy's own entry points, so that no route escapes it."""
    traffic, lock, seen = Traffic(), threading.Lock(), weakref.WeakValueDictionary()

    def send(tree):
        leaves = [leaf for leaf in jax.tree.leaves(tree) if isinstance(leaf, np.ndarray)]
        traffic.sent += [(leaf.shape, leaf.nbytes) for leaf in leaves]

    def fetch(tree):
        for leaf in jax.tree.leaves(tree) if isinstance(tree, jax.Array | list | tuple) else ():
            is_array = isinstance(leaf, jax.Array) and not isinstance(leaf, jax.core.Tracer)
            # JAX keeps the host's copy of an array, so only the first read is a transfer.
            if is_array and id(leaf) not in seen:
                seen[id(leaf)] = leaf
                traffic.fetched.append((leaf.shape, leaf.nbytes))

    def call(function, *arguments):
        traffic.calls += 1
        traffic.programs.add((function, *map(np.shape, jax.tree.leaves(arguments))))
        send(arguments)

    def program(self, shared, rows, count, *settings):
        if self.method == "extract":
            traffic.computed["extract"] += rows[0].size
            traffic.real["extract"] += int(rows[1].sum())
        elif self.method == "enrol":
            traffic.computed["enrol"] += rows[0].mask.size
            traffic.real["enrol"] += int(rows[0].mask[:count].sum())
        elif self.method == "score":
            voices = len(jax.tree.leaves(shared[1])[0]) if settings else 1
            traffic.computed["score"] += self.rows(count) * self.row_frames * voices

    watched = [
        (Compiled, "__call__", call),
        (Program, "__call__", program),
        (jax, "device_put", lambda tree, *_: send(tree)),
        (jax, "device_get", lambda tree: fetch([tree])),
        (np, "asarray", lambda array, *_: fetch(array)),
        (np, "concatenate", lambda arrays, *_: fetch(arrays)),
    ]

    def watching(original, note):
        def watcher(*arguments, **options):
            with lock:
                note(*arguments)
            return original(*arguments, **options)

        return watcher

    with ExitStack() as stack:
        for owner, name, note in watched:
            stack.enter_context(
                mock.patch.object(owner, name, watching(getattr(owner, name), note))
            )
        yield traffic
