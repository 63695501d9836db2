"""The background: whatever is learnt once from other people's speech."""

from collections.abc import Callable, Collection, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np

from fewvox.core.bands import Band
from fewvox.core.clips import Clip
from fewvox.core.errors import InputError
from fewvox.core.files import atomic_write, describe
from fewvox.core.state import UnknownStateError, dump_state, load_state
from fewvox.execution.compiled import computing
from fewvox.execution.context import stage
from fewvox.interfaces.detector import Detector
from fewvox.interfaces.feature import Feature
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.features.overlaps import overlaps
from fewvox.pipeline.training.branches import fit_branches
from fewvox.pipeline.training.keys import COHORT, SCORERS, StateKey, from_format_1
from fewvox.pipeline.training.roster import Roster, by_speaker
from fewvox.pipeline.voices import BranchState
from fewvox.registry.recipes.recipe import Recipe
from fewvox.registry.registry import installed
from fewvox.sources import Source
from fewvox.sources.optional_pattern import read_with_optional_pattern

FORMAT = "fewvox background"
FORMAT_VERSION = 2


class Background:
    """What recipes learn from the speech of people who are not enrolled: UBMs, projections,
    cohorts and calibrations. Each state is filed under the settings that shaped it, so recipes that
    agree on those share it.

    With a `corpus`, a state is trained when it is first needed. Without, it must be in `states`.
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
        """`origin` names it in errors. Most callers want `open` or `train_background`."""
        self.corpus, self.seed, self.origin = corpus, seed, origin
        self.states = dict(states or {})
        self._roster, self._given, self._sifted = roster, corpus, False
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
        """Reads a file that `save` wrote."""
        try:
            return cls.from_bytes(Path(path).read_bytes(), origin or str(path))
        except OSError as error:
            raise InputError(f"{path}: {describe(error)}") from error

    @classmethod
    def from_bytes(cls, data: bytes, origin: str) -> Self:
        """Reads the output of `to_bytes`. `origin` names it in errors."""
        try:
            stored = _load_state(data)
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
        """The contents of the file that `save` writes."""
        stored = {"format": FORMAT, "version": FORMAT_VERSION, "states": self.states}
        return dump_state(stored | {"roster": tuple(self.roster)}, half=half)

    def save(self, path: str | PathLike[str], *, half: bool = False) -> None:
        """Writes what has been learnt so far. `half` stores large arrays as float16."""
        with atomic_write(path) as temporary:
            temporary.write_bytes(self.to_bytes(half=half))

    @property
    def roster(self) -> Roster:
        """Internal: whose speech it learns from, as far as that is known."""
        if self._roster is None:
            self._roster = Roster.of(self._speech() if self.corpus else Corpus(()))
        return self._roster

    def heard(self, corpus: Corpus, sources: Sequence[Clip] = ()) -> dict[str, set[int]]:
        """Internal: the corpus's speakers whom it has heard, each with their owners in `roster`.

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
        """Internal: a background that learns from this speech, less those owners in `roster`."""
        if (key := frozenset(owners)) not in self._reduced:
            kept = np.flatnonzero(~np.isin(self.roster.owners, list(key))).tolist()
            self._reduced[key] = Background(self._speech().subset(kept), seed=self.seed)
        return self._reduced[key]

    def use(self, detector: Detector) -> Self:
        """Internal: finds the speech in its corpus with that detector from now on."""
        if self._given and self.corpus is not None and self.corpus.detector != detector:
            self.corpus = self._given.subset(range(len(self._given))).use(detector)
            self._roster, self._sifted, self._reduced = None, False, {}
        return self

    def learnt(
        self,
        what: str,
        settings: Any,
        learn: Callable[[Corpus], Any],
        features: Sequence[Feature] = (),
    ) -> Any:
        """The state that is filed under those settings, which must suit JSON. `what` names it.

        If there is none, `learn` trains it. That gets the clips that hold speech, in canonical
        order, with `features` extracted.
        """
        key = StateKey(what, settings)
        if (name := str(key)) not in self.states and self.corpus is None:
            # The longest key is the one that leaves least to the defaults.
            if not (name := max(filter(key.is_met_by, self.states), key=len, default="")):
                alone = ", or for the scorers alone with --cohort" * (what in (COHORT, SCORERS))
                raise InputError(
                    f"{self.origin} holds no {what} with these settings; "
                    f"give speech to learn from with --background{alone}"
                )
        elif name not in self.states:
            speech = self._speech(features)
            with stage("background"), computing():
                self.states[name] = jax.device_get(learn(speech))
        self._asked.add(name)
        return self.states[name]

    def in_use(self) -> "Background":
        """Only the states that have been asked for, without the speech."""
        states = {key: self.states[key] for key in sorted(self._asked)}
        return Background(states=states, origin=self.origin, roster=self.roster if states else None)

    def branch_states(self, recipe: Recipe, band: Band) -> tuple[BranchState, ...]:
        """Internal: the states of each branch's transforms and model."""
        return fit_branches(recipe, band, self.seed, self.use(recipe.detector).learnt)

    def model_states(self, recipe: Recipe, telephone: Band | bool) -> tuple[Any, ...]:
        """What each branch's model has learnt in one band, or None for one that learns nothing."""
        return tuple(state.model.tree for state in self.branch_states(recipe, Band(telephone)))

    def _speech(self, features: Sequence[Feature] = ()) -> Corpus:
        assert self.corpus is not None
        if not self._sifted:
            self.corpus, self._sifted = self.corpus.spoken(features), True
        return self.corpus


def _load_state(data: bytes) -> Any:
    try:
        return load_state(data)
    except UnknownStateError:
        installed()  # The plugins declare their tags as they are imported.
        return load_state(data)


def _roster_of_cohorts(states: dict[str, Any]) -> Roster:
    """Format 1 has no roster, but a cohort names its speakers."""
    cohorts = [state for key, state in states.items() if key.startswith(f'["{COHORT}"')]
    return Roster.of_speakers(sorted({voice.speaker for each in cohorts for voice in each.voices}))


def _is_safetensors(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(10)[4:] == b'\0\0\0\0{"'
