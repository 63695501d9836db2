"""A recipe: branches of a feature and a model, then a chain of scorers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Self

import msgspec
import tomli_w

from fewvox.audio.augmentation import Augmentation
from fewvox.core.errors import InputError, suggest
from fewvox.interfaces.feature import Feature
from fewvox.interfaces.model import Model
from fewvox.interfaces.scorer import Scorer
from fewvox.registry.recipes.overrides import override
from fewvox.registry.recipes.settings import Table, build
from fewvox.registry.registry import Registry

ONLY_BRANCH = "main"


class Outline(msgspec.Struct):
    """The top level of a recipe file. One branch may be written as `[feature]` and `[model]`."""

    name: str = ""
    description: str = ""
    text_dependent: bool = False
    background: str = ""
    cohort: Annotated[int, msgspec.Meta(ge=2, le=10_000)] = 200
    augmentation: Augmentation | None = None
    feature: Any = None
    model: Any = None
    branches: dict[str, dict[str, Any]] = {}
    scorers: list[Any] = []


@dataclass(frozen=True)
class Branch:
    """One feature and the model that reads it."""

    name: str
    feature: Feature
    model: Model
    table: Table = field(compare=False, repr=False)


@dataclass(frozen=True)
class Recipe:
    """A validated recipe. `table` is its TOML, with every default written out."""

    name: str
    description: str
    text_dependent: bool
    background: str
    """The name or path of the background that it ships with, if any."""
    cohort: int
    """The most background voices in a cohort, or in a fold that scorers are fitted on."""
    augmentation: Augmentation | None
    branches: tuple[Branch, ...]
    scorers: tuple[Scorer, ...]
    table: Table = field(compare=False, repr=False)
    registry: Registry = field(compare=False, repr=False)

    @classmethod
    def from_table(cls, table: Mapping[str, Any], registry: Registry) -> Self:
        """Validates parsed TOML and builds its plugins."""
        outline = _outline(table)
        branches = _branches(outline, registry)
        built = [
            build("scorer", scorer, registry, f"scorers.{index}")
            for index, scorer in enumerate(outline.scorers)
        ]
        resolved = msgspec.structs.asdict(outline) | {"scorers": [table for _, table in built]}
        resolved["augmentation"] = msgspec.json.decode(msgspec.json.encode(outline.augmentation))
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
            scorers=tuple(scorer for scorer, _ in built),
            table={key: value for key, value in resolved.items() if value or value is False},
            registry=registry,
        )

    @property
    def features(self) -> list[Feature]:
        """Each branch's feature."""
        return [branch.feature for branch in self.branches]

    def with_settings(self, settings: Mapping[str, Any]) -> Self:
        """A copy with settings changed, as in `{"model.states": 7}`."""
        table = self.table
        for key, value in settings.items():
            table = override(table, key, value, self.registry)
        return self.from_table(table, self.registry)

    def to_toml(self) -> str:
        """A file that gives this recipe whatever the defaults later become."""
        return tomli_w.dumps(self.table)


def _outline(table: Mapping[str, Any]) -> Outline:
    _refuse_unknown(table, Outline.__struct_fields__, "")
    try:
        return msgspec.convert(table, Outline, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(str(error).replace("`", "").replace("$.", "")) from error


def _branches(outline: Outline, registry: Registry) -> tuple[Branch, ...]:
    if outline.branches and (outline.feature or outline.model):
        raise InputError("write either [feature] and [model], or [branches.NAME], not both")
    tables = outline.branches or {ONLY_BRANCH: {"feature": outline.feature, "model": outline.model}}
    branches = []
    for name, table in tables.items():
        prefix = f"{name}." if outline.branches else ""
        _refuse_unknown(table, ("feature", "model"), prefix)
        feature, feature_table = build(
            "feature", table.get("feature"), registry, prefix + "feature"
        )
        model, model_table = build("model", table.get("model"), registry, prefix + "model")
        branches.append(
            Branch(name, feature, model, {"feature": feature_table, "model": model_table})
        )
    return tuple(branches)


def _refuse_unknown(table: Mapping[str, Any], known: tuple[str, ...], prefix: str) -> None:
    if unknown := sorted(table.keys() - set(known)):
        raise InputError(f"{prefix}{unknown[0]} is not a setting; {suggest(unknown[0], known)}")
