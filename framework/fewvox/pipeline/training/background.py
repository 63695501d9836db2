"""The background: whatever is learnt once from other people's speech."""

from collections.abc import Callable, Collection, Sequence
from functools import lru_cache, partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np

from fewvox.audio.augmentation import Augmentation
from fewvox.core.clips import Clip
from fewvox.core.errors import InputError
from fewvox.core.files import atomic_write, describe
from fewvox.core.seeds import seed_bits
from fewvox.core.sequences import numbered
from fewvox.core.state import dump_state, load_state
from fewvox.execution.context import stage
from fewvox.execution.devices import computing
from fewvox.interfaces.feature import Feature
from fewvox.interfaces.frames import Takes
from fewvox.interfaces.plugin import blaming
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.features.overlaps import overlaps
from fewvox.pipeline.features.padding import FRAME_BUCKETS, as_key, as_takes, frame_bucket
from fewvox.pipeline.training.augmented import augmented
from fewvox.pipeline.training.keys import (
    COHORT,
    StateKey,
    from_format_1,
    model_key,
    needs_background,
)
from fewvox.pipeline.training.roster import Roster, by_speaker
from fewvox.registry.recipes.recipe import Branch, Recipe
from fewvox.sources import Source
from fewvox.sources.optional_pattern import read_with_optional_pattern

FORMAT = "fewvox background"
FORMAT_VERSION = 2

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
        roster: Roster | None = None,
    ) -> None:
        self.corpus, self.seed, self.origin = corpus, seed, origin
        self.states = dict(states or {})
        self._roster, self._sifted = roster, False
        self._reduced: dict[frozenset[int], Background] = {}
        self._asked: set[str] = set()

    @classmethod
    def open(
        cls, source: "Source | Corpus | Self", seed: int = 0, pattern: str | None = None
    ) -> "Background":
        """From a file that `save` wrote, or from speech to learn from. `pattern` reads labels
        from its paths, unless it fits none of them."""
        if isinstance(source, Background):
            return source
        if isinstance(source, Corpus):
            return cls(source, seed=seed)
        if isinstance(source, str | PathLike) and _is_safetensors(Path(source)):
            return cls.load(source)
        return cls(Corpus(read_with_optional_pattern(source, pattern)), seed=seed)

    @classmethod
    def shipped_with(cls, recipe: Recipe) -> Self | None:
        """The background that the recipe names, if it names one."""
        if not recipe.background:
            return None
        origin = f"the background that {recipe.name} ships with"
        if Path(recipe.background).is_absolute():
            return cls.load(recipe.background, origin)
        # Without its roster: a user's speaker 103 is not the speaker 103 of a public corpus.
        states = cls.load(recipe.registry.get("background", recipe.background), origin).states
        return cls(states=states, origin=origin)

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
        if stored["version"] == 1:
            states = from_format_1(stored["states"])
            return cls(states=states, origin=origin, roster=_roster_of_cohorts(states))
        return cls(states=stored["states"], origin=origin, roster=Roster(*stored["roster"]))

    def to_bytes(self, *, half: bool = False) -> bytes:
        stored = {"format": FORMAT, "version": FORMAT_VERSION, "states": self.states}
        return dump_state(stored | {"roster": tuple(self.roster)}, half=half)

    def save(self, path: str | PathLike[str], *, half: bool = False) -> None:
        """Writes what has been learnt so far. `half` stores large arrays as float16."""
        with atomic_write(path) as temporary:
            temporary.write_bytes(self.to_bytes(half=half))

    @property
    def roster(self) -> Roster:
        """Whose speech it learns from, as far as that is known."""
        if self._roster is None:
            self._roster = Roster.of(self._speech() if self.corpus else Corpus(()))
        return self._roster

    def heard(self, corpus: Corpus, sources: Sequence[Clip] = ()) -> dict[str, set[int]]:
        """The corpus's speakers whom it has heard, each with their owners in `roster`.

        A speaker is known by name, by a copy of a decoded clip, or by a shared stretch of a file.
        `sources` are the clips' files, if they have since been read into memory.
        """
        roster, clips = self.roster, corpus.clips
        matches = list(roster.matches(corpus)) if len(roster.owners) else []
        if self.corpus:
            shared = overlaps(sources or clips, self.corpus.clips)
            matches += [(place, {roster.owners.item(row)}) for row, place in shared]
        return by_speaker(clips, matches)

    def without(self, owners: Collection[int]) -> "Background":
        """A background that learns from this one's speech, less those speakers of `roster`."""
        if (key := frozenset(owners)) not in self._reduced:
            kept = np.flatnonzero(~np.isin(self.roster.owners, list(key))).tolist()
            self._reduced[key] = Background(self._speech().subset(kept), seed=self.seed)
        return self._reduced[key]

    def learnt(
        self, key: StateKey, learn: Callable[[Corpus], Any], features: Sequence[Feature] = ()
    ) -> Any:
        """The state filed under that key.

        `learn` gets the clips that hold speech, in canonical order, with `features` extracted.
        """
        if (name := str(key)) not in self.states:
            if self.corpus is None:
                raise InputError(
                    f"{self.origin} holds no {key.what} with these settings; "
                    "give speech to learn from with --background"
                )
            speech = self._speech(features)
            with stage("background"), computing():
                self.states[name] = jax.device_get(learn(speech))
        self._asked.add(name)
        return self.states[name]

    def in_use(self) -> "Background":
        """Only the states that have been asked for, without the speech."""
        states = {key: self.states[key] for key in sorted(self._asked)}
        return Background(states=states, origin=self.origin, roster=self.roster if states else None)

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
        if not (key := model_key(recipe, branch, telephone)):
            return None

        def learn(corpus: Corpus) -> Any:
            model, arrays = branch.model, material(corpus, branch.feature)
            with blaming(model, "fit_background"):
                return jax.device_put(model.fit_background(*arrays, as_key(seed_bits(self.seed))))

        return self.learnt(key, learn, [branch.feature])

    def _speech(self, features: Sequence[Feature] = ()) -> Corpus:
        assert self.corpus is not None
        if not self._sifted:
            self.corpus, self._sifted = self.corpus.spoken(features), True
        return self.corpus


def trains_models(recipe: Recipe) -> bool:
    """Whether any of the recipe's models learns from other people's speech."""
    return any(needs_background(branch.model) for branch in recipe.branches)


def _roster_of_cohorts(states: dict[str, Any]) -> Roster:
    """Format 1 has no roster, but a cohort names its speakers."""
    cohorts = [state for key, state in states.items() if key.startswith(f'["{COHORT}"')]
    return Roster.of_speakers(sorted({voice.speaker for each in cohorts for voice in each.voices}))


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
    speakers = numbered(clip.speaker or index for index, clip in enumerate(clips))
    return jax.device_put((takes, speakers, numbered(clip.text for clip in clips)))


def _is_safetensors(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(10)[4:] == b'\0\0\0\0{"'
