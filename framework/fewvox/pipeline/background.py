"""The background: whatever is learnt once from other people's speech."""

import json
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np

from fewvox.augment import Augmentation
from fewvox.devices import computing
from fewvox.errors import InputError
from fewvox.files import atomic_write, describe
from fewvox.interfaces.feature import Feature
from fewvox.interfaces.frames import Takes
from fewvox.interfaces.model import Model
from fewvox.interfaces.plugin import blaming, overrides
from fewvox.pipeline.augmented import augmented
from fewvox.pipeline.corpus import Corpus
from fewvox.pipeline.padding import FRAME_BUCKETS, as_key, as_takes, frame_bucket, key_data
from fewvox.recipes.recipe import Branch, Recipe
from fewvox.runtime import stage
from fewvox.sources import Source, read_clips
from fewvox.state import dump_state, load_state

FORMAT = "fewvox background"
FORMAT_VERSION = 1

Material = tuple[Takes, jax.Array, jax.Array]


class Background:
    """Learnt states, each filed under the settings that shaped it, so that recipes share them.

    With a `corpus`, a state is learnt when it is first asked for. Without, it must be there.
    """

    def __init__(
        self,
        corpus: Corpus | None = None,
        *,
        seed: int = 0,
        states: dict[str, Any] | None = None,
        origin: str = "the background",
    ) -> None:
        self.corpus, self.seed, self.origin = corpus, seed, origin
        self.states = dict(states or {})
        self._sifted = False
        self._asked: set[str] = set()

    @classmethod
    def open(cls, source: "Source | Corpus | Self", seed: int = 0) -> "Background":
        """From a file that `save` wrote, or from speech to learn from."""
        if isinstance(source, Background):
            return source
        if isinstance(source, Corpus):
            return cls(source, seed=seed)
        if isinstance(source, str | PathLike) and _is_safetensors(Path(source)):
            return cls.load(source)
        return cls(Corpus(read_clips(source)), seed=seed)

    @classmethod
    def shipped_with(cls, recipe: Recipe) -> Self | None:
        """The background that the recipe names, if it names one."""
        if not recipe.background:
            return None
        is_path = Path(recipe.background).is_absolute()
        path = (
            recipe.background if is_path else recipe.registry.get("background", recipe.background)
        )
        return cls.load(path, f"the background that {recipe.name} ships with")

    @classmethod
    def load(cls, path: str | PathLike[str], origin: str | None = None) -> Self:
        try:
            return cls.from_bytes(Path(path).read_bytes(), origin or str(path))
        except OSError as error:
            raise InputError(f"{path}: {describe(error)}") from error

    @classmethod
    def from_bytes(cls, data: bytes, origin: str) -> Self:
        try:
            stored = load_state(data)
        except InputError as error:
            raise InputError(f"{origin}: {error}") from error
        if not isinstance(stored, dict) or stored.get("format") != FORMAT:
            raise InputError(f"{origin}: is not a fewvox background")
        if stored["version"] > FORMAT_VERSION:
            raise InputError(f"{origin}: was written by a newer fewvox; upgrade to use it")
        return cls(states=stored["states"], origin=origin)

    def to_bytes(self, *, half: bool = False) -> bytes:
        stored = {"format": FORMAT, "version": FORMAT_VERSION, "states": self.states}
        return dump_state(stored, half=half)

    def save(self, path: str | PathLike[str], *, half: bool = False) -> None:
        """Writes what has been learnt so far. `half` stores large arrays as float16."""
        with atomic_write(path) as temporary:
            temporary.write_bytes(self.to_bytes(half=half))

    def learnt(
        self,
        what: str,
        settings: Any,
        learn: Callable[[Corpus], Any],
        features: Sequence[Feature] = (),
    ) -> Any:
        """The state filed under those settings. `what` names it in an error.

        `learn` gets the clips that hold speech, in canonical order, with `features` extracted.
        """
        key = json.dumps([what, settings], sort_keys=True)
        if key not in self.states:
            if self.corpus is None:
                raise InputError(
                    f"{self.origin} holds no {what} with these settings; "
                    "give speech to learn from with --background"
                )
            if not self._sifted:
                self.corpus, self._sifted = self.corpus.spoken(features), True
            with stage("background"), computing():
                self.states[key] = jax.device_get(learn(self.corpus))
        self._asked.add(key)
        return self.states[key]

    def in_use(self) -> "Background":
        """Only the states that have been asked for, without the speech."""
        states = {key: self.states[key] for key in sorted(self._asked)}
        return Background(states=states, origin=self.origin)

    def model_states(self, recipe: Recipe, telephone: bool) -> tuple[Any, ...]:
        """What each branch's `fit_background` returned."""
        # Branches with one feature learn from the same frames.
        material = lru_cache(1)(partial(_material, recipe.augmentation, self.seed, telephone))
        return tuple(
            self._model_state(recipe, branch, telephone, material) for branch in recipe.branches
        )

    def _model_state(
        self, recipe: Recipe, branch: Branch, telephone: bool, material: Callable[..., Material]
    ) -> Any:
        model, table = branch.model, branch.table["model"]
        if not needs_background(model):
            return None
        relevant = table if model.background_settings is None else model.background_settings
        settings = feature_settings(branch, telephone) | {
            "model": {name: table.get(name) for name in relevant},
            "augmentation": recipe.table.get("augmentation"),
        }

        def learn(corpus: Corpus) -> Any:
            arrays = material(corpus, branch.feature)
            with blaming(model, "fit_background"):
                return jax.device_put(model.fit_background(*arrays, as_key(key_data(self.seed))))

        return self.learnt(f"{table['name']} model", settings, learn, [branch.feature])


def needs_background(model: Model) -> bool:
    """Whether the model learns anything from other people's speech."""
    return overrides(model, Model, "fit_background")


def feature_settings(branch: Branch, telephone: bool) -> dict[str, Any]:
    """All that a branch's frames depend on."""
    fingerprint = branch.feature.fingerprint()
    return {"feature": branch.table["feature"], "file": fingerprint, "telephone": telephone}


def _material(
    augmentation: Augmentation | None, seed: int, telephone: bool, corpus: Corpus, feature: Feature
) -> Material:
    """The frames, speakers and texts that `fit_background` receives."""
    if augmentation:
        clips = augmented(corpus, feature, telephone, augmentation, seed)
    else:
        clips = corpus.gather([feature], telephone)
    frames = [clip.frames[0] for clip in clips]
    total = sum(map(len, frames))
    takes = as_takes(frames, min(frame_bucket(total), total + -total % FRAME_BUCKETS[-1]))
    speakers = _numbered(clip.speaker or index for index, clip in enumerate(clips))
    return jax.device_put((takes, speakers, _numbered(clip.text for clip in clips)))


def _numbered(labels: Iterable[Any]) -> np.ndarray:
    numbers: dict[Any, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels], np.int32)


def _is_safetensors(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(10)[4:] == b'\0\0\0\0{"'
