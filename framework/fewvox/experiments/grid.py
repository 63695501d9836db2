"""Running many points, on the cluster if there is one, and resuming after an interruption."""

import hashlib
import inspect
import json
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs

from fewvox.errors import FewvoxWarning, InputError
from fewvox.experiments.outcomes import Outcome, measure, run
from fewvox.experiments.protocol import Protocol
from fewvox.experiments.provenance import provenance
from fewvox.experiments.results import Result
from fewvox.files import atomic_write
from fewvox.pipeline.background import Background
from fewvox.recipes.recipe import Recipe
from fewvox.runtime import spread, stage
from fewvox.state import dump_state, load_state


class Point(NamedTuple):
    protocol: Protocol
    recipe: Recipe
    settings: Mapping[str, Any]


def unfinished_folder() -> Path:
    return platformdirs.user_cache_path("fewvox") / "unfinished"


class Grid:
    """Saves each point as it finishes, under a hash of everything that its scores depend on."""

    def __init__(self) -> None:
        self.folder = unfinished_folder()
        self.files: list[Path] = []
        self.resumed = 0

    def run(self, points: Sequence[Point]) -> list[Result]:
        files = [self.folder / _fingerprint(point) for point in points]
        self.files += files
        outcomes = {place: saved for place, file in enumerate(files) if (saved := _load(file))}
        if outcomes and not self.resumed:
            message = "resuming: points that an interrupted run finished are not run again"
            warnings.warn(message, FewvoxWarning, stacklevel=2)
        self.resumed += len(outcomes)
        left = [place for place in range(len(points)) if place not in outcomes]
        with stage("points", len(left)) as advance:
            finishing = spread(_run_point, [points[place] for place in left])
            for place, outcome in zip(left, finishing, strict=True):
                outcomes[place] = outcome
                self._save(files[place], outcome)
                advance(1)
        return [
            measure(protocol, recipe, outcomes[place], settings)
            for place, (protocol, recipe, settings) in enumerate(points)
        ]

    def _save(self, file: Path, outcome: Outcome) -> None:
        # A cache that cannot be written costs the chance to resume, not the results.
        with suppress(OSError, InputError):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with atomic_write(file) as temporary:
                temporary.write_bytes(dump_state(tuple(outcome)))


@contextmanager
def resumable_grid() -> Iterator[Grid]:
    """A grid whose saved points are deleted once the block has ended without an error."""
    grid = Grid()
    yield grid
    for file in grid.files:
        with suppress(OSError):
            file.unlink()


def _run_point(point: Point) -> Outcome:
    return run(point.protocol, point.recipe)


def _load(file: Path) -> Outcome | None:
    try:
        return Outcome(*load_state(file.read_bytes()))
    except (OSError, InputError):
        return None


def _fingerprint(point: Point) -> str:
    protocol, recipe, settings = point
    digest = hashlib.sha256(json.dumps([provenance(protocol, recipe), str(settings)]).encode())
    if protocol.background is None and (shipped := Background.shipped_with(recipe)):
        digest.update(shipped.to_bytes())
    # Someone who is writing a plugin stops a sweep in order to change it.
    for plugin in (
        *recipe.features,
        *(branch.model for branch in recipe.branches),
        *recipe.scorers,
    ):
        with suppress(OSError, TypeError):
            digest.update(Path(inspect.getfile(type(plugin))).read_bytes())
    return digest.hexdigest()
