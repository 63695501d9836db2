"""Running many points, on the cluster if there is one, and resuming after an interruption."""

import hashlib
import json
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import fields
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from fewvox.core.caches import cache_folder, prune, read_and_keep
from fewvox.core.errors import FewvoxWarning, InputError
from fewvox.core.files import atomic_write
from fewvox.core.sequences import indices_by
from fewvox.core.state import dump_state, load_state
from fewvox.execution.context import current, spread, stage
from fewvox.execution.source_hash import source_digest
from fewvox.experiments.protocol import Protocol
from fewvox.experiments.provenance import provenance
from fewvox.experiments.results import Result
from fewvox.experiments.runs import Run, measure, runs
from fewvox.interfaces.plugin import Plugin
from fewvox.pipeline.training.background import Background
from fewvox.registry.recipes.recipe import Recipe

FOLDER = "unfinished"


class Point(NamedTuple):
    protocol: Protocol
    recipe: Recipe
    settings: Mapping[str, Any]


class Grid:
    """Saves each point as it finishes, under a hash of everything that its scores depend on."""

    def __init__(self) -> None:
        self.keys: list[str] = []
        self.resumed = 0
        self._source_digest = cache(source_digest)

    def run(self, points: Sequence[Point]) -> list[Result]:
        keys = [self._key(point) for point in points]
        self.keys += filter(None, keys)
        found = {place: saved for place, key in enumerate(keys) if (saved := _load(key))}
        if found and not self.resumed:
            message = "resuming: points that an interrupted run finished are not run again"
            warnings.warn(message, FewvoxWarning, stacklevel=2)
        self.resumed += len(found)
        left = [place for place in range(len(points)) if place not in found]
        with stage("points", len(left)) as advance:
            for index, finished in _finishing([points[place] for place in left]):
                found[left[index]] = finished
                _save(keys[left[index]], finished)
                advance(1)
        return [
            measure(protocol, recipe, found[place], settings)
            for place, (protocol, recipe, settings) in enumerate(points)
        ]

    def _key(self, point: Point) -> str | None:
        """None if the source of a plugin cannot be read, so that an edit would go unnoticed."""
        protocol, recipe, settings = point
        # Someone who is writing a plugin stops a sweep in order to change it.
        sources = [self._source_digest(name) for name in sorted(set(_packages(recipe.parts)))]
        if not all(sources):
            return None
        facts = [provenance(protocol, recipe), str(settings), sources]
        digest = hashlib.sha256(json.dumps(facts).encode())
        if protocol.background is None and (shipped := Background.shipped_with(recipe)):
            digest.update(shipped.to_bytes())
        return digest.hexdigest()


@contextmanager
def resumable_grid() -> Iterator[Grid]:
    """A grid whose saved points are deleted once the block has ended without an error."""
    grid = Grid()
    yield grid
    with suppress(OSError):
        for key in grid.keys:
            _path(key).unlink(missing_ok=True)
        prune(cache_folder(FOLDER))


def _finishing(points: Sequence[Point]) -> Iterator[tuple[int, Run]]:
    """Each point's index and run. Points that differ only in their test clips enrol once."""
    groups = indices_by((each.protocol.enrol, each.recipe.to_toml()) for each in points).values()
    tasks = [[points[index] for index in group] for group in groups]
    cluster = current().cluster
    # A few large tasks would leave workers idle, so then their chunks are spread instead.
    is_spread = cluster and len(tasks) >= min(cluster.workers, len(points))
    finished = spread(_all_runs, tasks) if is_spread else map(_runs, tasks)
    return zip(chain.from_iterable(groups), chain.from_iterable(finished), strict=True)


def _runs(points: Sequence[Point]) -> Iterator[Run]:
    return runs([point.protocol for point in points], points[0].recipe)


def _all_runs(points: Sequence[Point]) -> list[Run]:
    return list(_runs(points))


def _packages(parts: Iterable[Any]) -> Iterator[str]:
    """Those that define the plugins, their base classes, and the plugins among their settings."""
    for part in parts:
        if isinstance(part, Plugin):
            bases = (base for base in type(part).__mro__ if issubclass(base, Plugin))
            yield from (base.__module__.partition(".")[0] for base in bases)
            yield from _packages(getattr(part, field.name) for field in fields(part))


def _path(key: str) -> Path:
    return cache_folder(FOLDER) / key


def _save(key: str | None, finished: Run) -> None:
    if key:
        # A cache that cannot be written costs the chance to resume, not the results.
        with suppress(OSError, InputError), atomic_write(_path(key)) as temporary:
            temporary.write_bytes(dump_state(tuple(finished)))


def _load(key: str | None) -> Run | None:
    with suppress(OSError, InputError):
        return Run(*load_state(read_and_keep(_path(key)))) if key else None
    return None
