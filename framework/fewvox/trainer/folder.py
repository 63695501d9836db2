"""The folder of a training run: its checkpoint, its weights and its recipe."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import filelock
import msgspec
from safetensors import SafetensorError, safe_open

from fewvox.core.errors import InputError
from fewvox.core.files import atomic_write, describe
from fewvox.core.weights import load_weights, save_weights
from fewvox.interfaces.network import Network, Weights
from fewvox.registry.recipes.recipe import Recipe
from fewvox.trainer.results import History
from fewvox.trainer.step import Learner

NOTES = "fewvox training"
ELSEWHERE = "give another --output, or delete the folder to start again"


class Notes(msgspec.Struct):
    """What a checkpoint holds besides arrays. Only a run with the same `terms` may resume it."""

    terms: dict[str, Any]
    steps: int
    history: History


@dataclass(frozen=True)
class Folder:
    path: Path

    @classmethod
    @contextmanager
    def claim(cls, path: Path) -> Iterator[Self]:
        """The folder, made if need be, and locked against other runs."""
        folder = cls(path)
        if folder.recipe.exists() and not folder.checkpoint.exists():
            raise InputError(f"{folder.recipe}: would be overwritten; give another --output")
        try:
            path.mkdir(parents=True, exist_ok=True)
            lock = filelock.FileLock(path / ".lock").acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(f"{path}: another run is training there") from None
        except OSError as error:
            cause = "is a file, not a folder" if path.is_file() else describe(error)
            raise InputError(f"{path}: {cause}") from error
        with lock:
            yield folder

    @property
    def recipe(self) -> Path:
        return self.path / "recipe.toml"

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.safetensors"

    def notes(self) -> Notes | None:
        """Those of the checkpoint, if there is one."""
        if not self.checkpoint.exists():
            return None
        try:
            with safe_open(self.checkpoint, "numpy") as file:
                return msgspec.json.decode((file.metadata() or {}).get(NOTES, ""), type=Notes)
        except (OSError, SafetensorError, msgspec.DecodeError) as error:
            raise InputError(f"{self.checkpoint}: is not a checkpoint; {ELSEWHERE}") from error

    def check_terms(self, notes: Notes | None, terms: dict[str, Any]) -> None:
        """Refuses to resume a run that differed in any of the terms."""
        wanted = msgspec.json.decode(msgspec.json.encode(terms))
        if notes and (other := [name for name in wanted if notes.terms.get(name) != wanted[name]]):
            raise InputError(
                f"{self.path}: holds a run that differs in its {', '.join(other)}; {ELSEWHERE}"
            )

    def save_checkpoint(self, learner: Learner, notes: Notes) -> None:
        save_weights(self.checkpoint, learner, {NOTES: msgspec.json.encode(notes).decode()})

    def load_checkpoint(self, template: Learner) -> Learner:
        return load_weights(self.checkpoint, template)

    def save_result(self, recipe: Recipe, network: Network, weights: Weights, step: int) -> None:
        """Each run's weights get a file of their own, since galleries may depend on the last."""
        name = f"weights-{step}.safetensors"
        save_weights(self.path / name, weights)
        keys = [
            recipe.key_of(b, "feature.weights") for b in recipe.branches if b.feature == network
        ]
        title = self.path.resolve().name
        title += "-trained" * (title in recipe.registry.names("recipe"))
        changes = dict.fromkeys(keys, name) | {"training": {}, "name": title}
        with atomic_write(self.recipe) as temporary:
            temporary.write_text(recipe.with_settings(changes).to_toml(), encoding="utf-8")
