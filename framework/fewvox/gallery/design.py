"""A gallery's design: the recipe, background and seed that its voices are fitted with."""

import hashlib
import tomllib
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self, TypeAlias

import msgspec

from fewvox.errors import FewvoxError, FewvoxWarning, InputError, PluginError
from fewvox.gallery.database import damaged
from fewvox.gallery.store import Store
from fewvox.pipeline.background import Background
from fewvox.pipeline.corpus import Corpus
from fewvox.pipeline.panel import learn_background
from fewvox.recipes.loading import RecipeLike, Settings, load_recipe
from fewvox.recipes.recipe import Recipe
from fewvox.registry import Registry
from fewvox.sources import Source

BackgroundLike: TypeAlias = Source | Corpus | Background

OWN, SHIPPED, UNUSED = "enrolment", "shipped", "unused"
"""Where a background came from, unless the user gave it: then it is known by its hash."""


class Header(msgspec.Struct):
    """The part named `design`, as JSON."""

    seed: int
    background: str
    fingerprints: list[str | None]

    @classmethod
    def read(cls, store: Store) -> Self:
        try:
            return msgspec.json.decode(store.part("design") or b"", type=cls)
        except msgspec.DecodeError as error:
            raise damaged(store.path) from error


@dataclass(frozen=True)
class Wishes:
    """What the user asked for. None leaves the choice to the gallery, or to the defaults."""

    recipe: RecipeLike | None = None
    settings: Settings = None
    background: BackgroundLike | None = None
    seed: int | None = None


@dataclass(frozen=True)
class Design:
    """With `origin` `OWN`, `background` is only what the last fit learnt from the enrolled."""

    recipe: Recipe
    seed: int
    background: Background
    origin: str

    @classmethod
    def new(cls, wishes: Wishes, default: RecipeLike, registry: Registry) -> Self:
        recipe = load_recipe(wishes.recipe or default, wishes.settings, registry)
        seed = wishes.seed or 0
        background = None if wishes.background is None else Background.open(wishes.background, seed)
        if background is None and (background := Background.shipped_with(recipe)):
            origin = _identity(background) if Path(recipe.background).is_absolute() else SHIPPED
        else:
            origin = _identity(background) if background else OWN
        return cls(_portable(recipe), seed, background or Background(), origin)

    @classmethod
    def read(cls, store: Store, registry: Registry) -> Self:
        """The stored design, if this machine has its plugins and its network."""
        header, recipe = Header.read(store), _stored_recipe(store, registry)
        if _fingerprints(recipe) != header.fingerprints:
            raise InputError(
                f"{store.path}: was enrolled with a different network file; use that file, "
                "or run `fewvox gallery refit` to enrol everyone with this one"
            )
        return cls(recipe, header.seed, _stored_background(store), header.background)

    @classmethod
    def revised(cls, store: Store, wishes: Wishes, registry: Registry) -> Self:
        """The design for a refit. It keeps what it is not told to change, where that can be."""
        header = Header.read(store)
        wishes = replace(wishes, seed=header.seed if wishes.seed is None else wishes.seed)
        design = cls.new(wishes, wishes.recipe or _stored_recipe(store, registry), registry)
        is_users = header.background not in (OWN, SHIPPED, UNUSED)
        stays = is_users or (header.background == SHIPPED and not wishes.recipe)
        if wishes.background is not None or not stays:
            return design
        try:
            kept = _stored_background(store)
            for telephone in (False, True):
                learn_background(design.recipe, kept, telephone)
            if kept.in_use().states:
                return replace(design, background=kept, origin=header.background)
        except FewvoxError:
            pass
        if is_users:
            warnings.warn(
                f"the gallery's background does not suit {design.recipe.name}, and is dropped; "
                "refit with --background to learn another",
                FewvoxWarning,
                stacklevel=2,
            )
        return design

    def insist(self, wishes: Wishes, path: Path) -> None:
        """Repeating a gallery's options is harmless, but changing them takes a refit."""
        named = self.recipe if wishes.recipe in (None, self.recipe.name) else wishes.recipe
        wanted = _portable(load_recipe(named, wishes.settings, self.recipe.registry))
        if wanted.table != self.recipe.table:
            same_name = wanted.name == self.recipe.name
            other = "other settings" if same_name else f"the recipe {self.recipe.name}"
        elif wishes.seed not in (None, self.seed):
            other = f"the seed {self.seed}"
        elif wishes.background is not None and not self._has(wishes.background):
            other = "another background"
        else:
            return
        raise InputError(f"{path}: was made with {other}; change that with `fewvox gallery refit`")

    def write(self, store: Store) -> None:
        header = Header(self.seed, self.origin, _fingerprints(self.recipe))
        store.set_part("design", msgspec.json.encode(header))
        store.set_part("recipe", self.recipe.to_toml().encode())
        store.set_part("background", _smallest_exact(self.background))

    def _has(self, background: BackgroundLike) -> bool:
        return self.origin == UNUSED or self.origin == _identity(Background.open(background))


def _stored_recipe(store: Store, registry: Registry) -> Recipe:
    try:
        table = tomllib.loads((store.part("recipe") or b"").decode())
    except ValueError as error:
        raise damaged(store.path) from error
    try:
        return _portable(Recipe.from_table(table, registry))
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
    return [feature.fingerprint() for feature in recipe.features]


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
