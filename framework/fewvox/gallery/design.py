"""A gallery's design: the recipe, background and seed that its voices are fitted with."""

import hashlib
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import msgspec

from fewvox.core.bands import Band
from fewvox.core.errors import FewvoxError, InputError, PluginError
from fewvox.core.state import dump_state
from fewvox.gallery.database import damaged
from fewvox.gallery.store import Store
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.training.background import Background
from fewvox.pipeline.training.fitting import (
    learn,
    uses_background,
    warn_of_unused_background,
)
from fewvox.registry.recipes.loading import RecipeLike, Settings, load_recipe
from fewvox.registry.recipes.recipe import Recipe
from fewvox.registry.registry import Registry
from fewvox.sources import Source

type BackgroundLike = Source | Corpus | Background
"""Other people's speech, or what `train_background` made of it."""

OWN, SHIPPED, UNUSED = "enrolment", "shipped", "unused"
"""Where a background came from, unless the user gave it: then it is known by its hash."""
FIRST_DETECTOR = "energy"
"""That of a stored recipe which names none, as in format 1."""


class Header(msgspec.Struct):
    """The part named `design`, as JSON."""

    seed: int
    background: str
    fingerprints: list[str | None]
    given: str | None = None
    """The hash of the background that the user gave, even if the enrolment speech replaced it."""

    @classmethod
    def read(cls, store: Store) -> Self:
        try:
            return msgspec.json.decode(store.part("design") or b"", type=cls)
        except msgspec.DecodeError as error:
            raise damaged(store.path) from error


@dataclass(frozen=True)
class Overrides:
    """What the user asked for. None leaves the choice to the gallery, or to the defaults."""

    recipe: RecipeLike | None = None
    settings: Settings = None
    background: BackgroundLike | None = None
    seed: int | None = None
    pattern: str | None = None
    """Reads labels from the background's paths."""
    drop_background: bool = False

    def open_background(self, recipe: Recipe, seed: int) -> Background | None:
        """The background that the user gave, unless the recipe has no use for one."""
        if self.background is None:
            return None
        background = Background.open(self.background, seed, self.pattern).use(recipe.detector)
        warn_of_unused_background([recipe])
        return background if uses_background(recipe) else None


@dataclass(frozen=True)
class Design:
    """With `origin` `OWN`, `background` is only what the last fit learnt from the enrolled."""

    recipe: Recipe
    seed: int
    background: Background
    origin: str
    given: str | None = None
    is_stored: bool = False
    """Whether `background` was read from the gallery."""

    @classmethod
    def new(cls, overrides: Overrides, default: RecipeLike, registry: Registry) -> Self:
        recipe = load_recipe(overrides.recipe or default, overrides.settings, registry)
        seed = overrides.seed or 0
        if background := overrides.open_background(recipe, seed):
            origin = given = _identity(background)
            return cls(_portable(recipe), seed, background, origin, given)
        if not (background := Background.shipped_with(recipe)):
            return cls(_portable(recipe), seed, Background(), OWN)
        origin = _identity(background) if Path(recipe.background).is_absolute() else SHIPPED
        return cls(_portable(recipe), seed, background, origin)

    @classmethod
    def read(cls, store: Store, registry: Registry) -> Self:
        """The stored design, if this machine has its plugins and its network."""
        header, recipe = Header.read(store), stored_recipe(store, registry)
        if _fingerprints(recipe) != header.fingerprints:
            raise InputError(
                f"{store.path}: was enrolled with a different network file; use that file, "
                "or run `fewvox gallery refit` to enrol everyone with this one"
            )
        background = _stored_background(store)
        return cls(recipe, header.seed, background, header.background, header.given, is_stored=True)

    @classmethod
    def revised(cls, store: Store, overrides: Overrides, registry: Registry) -> Self:
        """The design for a refit. A background that the user gave stays, even while no part of
        the recipe uses it, until they replace it or drop it."""
        header = Header.read(store)
        overrides = replace(
            overrides, seed=header.seed if overrides.seed is None else overrides.seed
        )
        design = cls.new(overrides, overrides.recipe or stored_recipe(store, registry), registry)
        is_users = _is_users(header.background)
        stays = is_users or (header.background == SHIPPED and not overrides.recipe)
        if design.is_users or overrides.drop_background or not stays:
            return design
        try:
            kept = _stored_background(store)
            for band in Band:
                learn(design.recipe, kept, band)
        except FewvoxError as error:
            if not is_users:
                return design
            raise InputError(
                f"{store.path}: the background that it was given does not suit this refit; give "
                "speech or a trained file with --background, or let the recipe use its own with "
                "--drop-background"
            ) from error
        origin = header.background
        return replace(design, background=kept, origin=origin, given=header.given, is_stored=True)

    @property
    def is_users(self) -> bool:
        """Whether the background is one that the user gave."""
        return _is_users(self.origin)

    def insist(self, overrides: Overrides, path: Path) -> Background | None:
        """Repeating a gallery's options is harmless, but changing them takes a refit.
        Returns the background, if it was given again."""
        named = self.recipe if overrides.recipe in (None, self.recipe.name) else overrides.recipe
        wanted = _portable(load_recipe(named, overrides.settings, self.recipe.registry))
        if self.recipe.table["detector"]["name"] == FIRST_DETECTOR and (
            wanted.table["detector"]["name"] == wanted.registry.get("default", "detector")
        ):  # A recipe file that names no detector must still match the gallery that it made.
            wanted = wanted.with_settings({"detector": FIRST_DETECTOR})
        if wanted.table != self.recipe.table:
            same_name = wanted.name == self.recipe.name
            other = "other settings" if same_name else f"the recipe {self.recipe.name}"
        elif overrides.seed not in (None, self.seed):
            other = f"the seed {self.seed}"
        elif (given := overrides.open_background(self.recipe, self.seed)) and not self._has(given):
            other = "another background"
        else:
            return given
        raise InputError(f"{path}: was made with {other}; change that with `fewvox gallery refit`")

    def write(self, store: Store) -> None:
        header = Header(self.seed, self.origin, _fingerprints(self.recipe), self.given)
        store.set_part("design", msgspec.json.encode(header))
        store.set_part("recipe", self.recipe.to_toml().encode())
        store.set_part("background", _smallest_exact(self.background))

    def _has(self, background: Background) -> bool:
        if _identity(background) in (self.origin, self.given):
            return True
        # A trained file's hash changes with the format, and its states do not.
        ours = self.background.states
        theirs = {key: background.states.get(key) for key in ours}
        return (
            self.is_users and background.corpus is None and dump_state(ours) == dump_state(theirs)
        )


def _is_users(origin: str) -> bool:
    return origin not in (OWN, SHIPPED, UNUSED)


def stored_recipe(store: Store, registry: Registry) -> Recipe:
    """The gallery's recipe, if this machine has its plugins."""
    try:
        table = tomllib.loads((store.part("recipe") or b"").decode())
    except ValueError as error:
        raise damaged(store.path) from error
    try:
        return _portable(Recipe.from_table({"detector": FIRST_DETECTOR} | table, registry))
    except InputError as error:
        raise PluginError(
            f"{store.path}: needs a plugin that is missing or has changed ({error})\n"
            "install it or give it with --plugin, or use `fewvox gallery refit --recipe`"
        ) from error


def _stored_background(store: Store) -> Background:
    data = store.part("background")
    return Background.from_bytes(data, str(store.path)) if data else Background()


def _portable(recipe: Recipe) -> Recipe:
    """Without the path of a background file, which the gallery has taken in."""
    if recipe.background and recipe.background not in recipe.registry.names("background"):
        return recipe.with_settings({"background": ""})
    return recipe


def _fingerprints(recipe: Recipe) -> list[str | None]:
    of_features = [feature.fingerprint() for feature in recipe.features]
    return of_features + list(filter(None, [recipe.detector.fingerprint()]))


def _identity(background: Background) -> str:
    if background.corpus is None:
        return hashlib.sha256(background.to_bytes()).hexdigest()
    background.corpus.analyse()
    digests = sorted(facts.digest for facts in background.corpus.facts if facts)
    return hashlib.sha256("".join(digests).encode()).hexdigest()


def _smallest_exact(background: Background) -> bytes:
    """A background that came as float16 stays so."""
    whole, half = background.to_bytes(), background.to_bytes(half=True)
    return half if Background.from_bytes(half, background.origin).to_bytes() == whole else whole
