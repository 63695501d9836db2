"""A recipe: a detector, branches of a feature, transforms and a model, and a chain of scorers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Self

import msgspec
import tomli_w

from fewvox.audio.augmentation import Augmentation
from fewvox.core.errors import InputError, suggest
from fewvox.interfaces.detector import Detector
from fewvox.interfaces.feature import Feature
from fewvox.interfaces.model import Model
from fewvox.interfaces.plugin import Plugin
from fewvox.interfaces.scorer import Scorer
from fewvox.interfaces.transform import Transform
from fewvox.registry.recipes.overrides import override
from fewvox.registry.recipes.settings import Resolved, Table, build, converted
from fewvox.registry.recipes.training import Training, merged
from fewvox.registry.registry import Registry

ONLY_BRANCH = "main"
BRANCH_KEYS = "feature", "transforms", "model"


class Outline(msgspec.Struct):
    """The top level of a recipe file. One branch may be written as `[feature]` and `[model]`."""

    name: str = ""
    description: str = ""
    text_dependent: bool = False
    background: str = ""
    cohort: Annotated[int, msgspec.Meta(ge=2, le=10_000)] = 200
    augmentation: Augmentation | None = None
    training: dict[str, Any] = {}
    detector: Any = None
    feature: Any = None
    transforms: list[Any] = []
    model: Any = None
    branches: dict[str, dict[str, Any]] = {}
    scorers: list[Any] = []


@dataclass(frozen=True)
class Branch:
    """One subsystem of a recipe: a feature, any transforms, and the model that scores them."""

    name: str
    feature: Feature
    model: Model
    table: Table = field(compare=False, repr=False)
    """Its part of `Recipe.table`."""
    transforms: tuple[Transform, ...] = ()


@dataclass(frozen=True)
class Recipe:
    """A complete system, validated and with its plugins built. `load_recipe` returns one."""

    name: str
    description: str
    text_dependent: bool
    """Whether each speaker has a voice for each text, and clips meet only those of their text."""
    background: str
    """The name or path of the trained background that it ships with, if any."""
    cohort: int
    """The most background voices in a cohort, or in a fold that scorers are fitted on."""
    augmentation: Augmentation | None
    branches: tuple[Branch, ...]
    scorers: tuple[Scorer, ...]
    """The back end, in the order in which it is applied to the branches' scores."""
    table: Table = field(compare=False, repr=False)
    """Its TOML as a dict, with every setting written out."""
    registry: Registry = field(compare=False, repr=False)
    detector: Detector
    training: Table = field(compare=False, default_factory=dict)
    """What its `[training]` table changes of the network's defaults."""

    @classmethod
    def from_table(cls, table: Mapping[str, Any], registry: Registry) -> Self:
        """Validates parsed TOML and builds its plugins."""
        outline = _outline(table)
        branches, resolved = _branches(outline, registry), msgspec.structs.asdict(outline)
        scorers, resolved["scorers"] = _build_chain("scorer", outline.scorers, registry, "scorers")
        named = outline.detector or registry.get("default", "detector")
        detector, resolved["detector"] = build("detector", named, registry, "detector")
        resolved["augmentation"] = outline.augmentation and _augmentation_table(
            outline.augmentation
        )
        if outline.branches:
            resolved["branches"] = {branch.name: branch.table for branch in branches}
        else:
            resolved |= branches[0].table
        return cls(
            name=outline.name,
            description=outline.description,
            text_dependent=outline.text_dependent,
            background=outline.background,
            cohort=outline.cohort,
            augmentation=outline.augmentation,
            branches=branches,
            scorers=scorers,
            table={key: value for key, value in resolved.items() if value or value is False},
            registry=registry,
            detector=detector,
            training=outline.training,
        )

    @property
    def features(self) -> list[Feature]:
        """Each branch's feature."""
        return [branch.feature for branch in self.branches]

    @property
    def parts(self) -> list[Plugin]:
        """Every plugin in it, from the detector to the last scorer."""
        within = (p for each in self.branches for p in (each.feature, *each.transforms, each.model))
        return [self.detector, *within, *self.scorers]

    def choose_branch(self, name: str | None, offered: Sequence[Branch], what: str) -> Branch:
        """Internal: the branch of that name, or else the only one of those offered."""
        if name is None and len(offered) > 1:
            names = ", ".join(each.name for each in offered)
            raise InputError(f"{self.name} has several {what}; name one with --branch: {names}")
        branches = {branch.name: branch for branch in self.branches}
        if name is not None and name not in branches:
            raise InputError(f"{self.name} has no branch {name!r}; {suggest(name, branches)}")
        return branches[name] if name else offered[0]

    def key_of(self, branch: Branch, setting: str) -> str:
        """Internal: the name by which `with_settings` changes that branch's setting alone."""
        return f"branches.{branch.name}.{setting}" if "branches" in self.table else setting

    def with_settings(self, settings: Mapping[str, Any]) -> Self:
        """A copy with settings changed, as in `{"model.states": 7}`."""
        table = self.table
        for key, value in settings.items():
            table = override(table, key, value, self.registry)
        return self.from_table(table, self.registry)

    def to_toml(self) -> str:
        """The recipe as TOML, with every setting written out so that no later default alters it."""
        return tomli_w.dumps(self.table)


def _outline(table: Mapping[str, Any]) -> Outline:
    _refuse_unknown(table, Outline.__struct_fields__, "")
    outline = converted(table, Outline, "")
    _refuse_unknown(outline.training, Training.__struct_fields__, "training.")
    merged(outline.training)
    return outline


def _augmentation_table(augmentation: Augmentation) -> Resolved:
    table, usual = msgspec.json.decode(msgspec.json.encode([augmentation, Augmentation()]))
    return Resolved(table, (name for name in table if table[name] == usual[name]))


def _branches(outline: Outline, registry: Registry) -> tuple[Branch, ...]:
    only = {key: getattr(outline, key) for key in BRANCH_KEYS}
    if outline.branches and any(only.values()):
        raise InputError("write either [feature] and [model], or [branches.NAME], not both")
    return tuple(
        _branch(name, table, registry, f"{name}." if outline.branches else "")
        for name, table in (outline.branches or {ONLY_BRANCH: only}).items()
    )


def _branch(name: str, table: Table, registry: Registry, prefix: str) -> Branch:
    _refuse_unknown(table, BRANCH_KEYS, prefix)
    resolved: Table = {}
    feature, resolved["feature"] = build(
        "feature", table.get("feature"), registry, prefix + "feature"
    )
    transforms, tables = _build_chain(
        "transform", table.get("transforms", []), registry, prefix + "transforms"
    )
    resolved |= {"transforms": tables} if tables else {}
    model, resolved["model"] = build("model", table.get("model"), registry, prefix + "model")
    return Branch(name, feature, model, resolved, transforms)


def _build_chain(kind: str, steps: Any, registry: Registry, where: str) -> tuple[tuple, list]:
    if not isinstance(steps, list):
        raise InputError(f'{where} must be a list, as in ["first", {{ name = "second" }}]')
    built = [build(kind, step, registry, f"{where}.{index}") for index, step in enumerate(steps)]
    return tuple(part for part, _ in built), [table for _, table in built]


def _refuse_unknown(table: Mapping[str, Any], known: tuple[str, ...], prefix: str) -> None:
    if unknown := sorted(table.keys() - set(known)):
        raise InputError(f"{prefix}{unknown[0]} is not a setting; {suggest(unknown[0], known)}")
