"""The registry: what the installed plugins offer, by kind and name."""

import importlib.util
import sys
import warnings
from collections.abc import Iterable
from functools import cache
from importlib.metadata import entry_points
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, Self

import pluggy

from fewvox import hooks
from fewvox.errors import FewvoxWarning, InputError, PluginError, describe_failure, suggest
from fewvox.interfaces.feature import Feature
from fewvox.interfaces.mixture_rule import MixtureRule
from fewvox.interfaces.model import Model
from fewvox.interfaces.scorer import Scorer

INTERFACES: dict[str, type] = {
    "feature": Feature,
    "model": Model,
    "scorer": Scorer,
    "mixture_rule": MixtureRule,
}
KINDS = (*INTERFACES, "recipe", "background")
FILE_MODULE_PREFIX = "fewvox_plugin_"


class Offer(NamedTuple):
    """One part, and the plugin that it came from."""

    part: Any
    plugin: str


class Registry:
    """Parts by kind and name. A broken plugin is noted in `problems` and leaves the rest working."""

    def __init__(self) -> None:
        self.offers: dict[str, dict[str, list[Offer]]] = {kind: {} for kind in KINDS}
        self.problems: list[str] = []

    @classmethod
    def load(cls, plugins: Iterable[str | PathLike[str] | object] = ()) -> Self:
        """Everything installed, and `plugins`: Python files, or modules and objects with hooks."""
        registry = cls()
        for entry in entry_points(group="fewvox"):
            name = entry.dist.name if entry.dist else entry.name
            try:
                registry.register(entry.load(), name)
            except Exception as error:
                registry.problems.append(_unusable(name, error))
        for plugin in plugins:
            is_file = isinstance(plugin, str | PathLike)
            name = str(plugin) if is_file else getattr(plugin, "__name__", type(plugin).__name__)
            try:
                registry.register(_import_file(Path(name)) if is_file else plugin, name)
            except Exception as error:
                raise PluginError(_unusable(name, error)) from error
        for problem in registry.problems:
            warnings.warn(problem, FewvoxWarning, stacklevel=2)
        return registry

    def register(self, plugin: object, name: str) -> None:
        """Add all that one plugin's hooks return, or none of it."""
        for kind, part_name, part in _ask_hooks(plugin):
            rivals = self.offers[kind].setdefault(part_name, [])
            if all(part != rival.part for rival in rivals):
                rivals.append(Offer(part, name))
                if len(rivals) > 1:
                    self.problems.append(_clash(kind, part_name, rivals))

    def names(self, kind: str) -> list[str]:
        """The registered names of one kind, such as `"model"`."""
        return sorted(self.offers[kind])

    def get(self, kind: str, name: str) -> Any:
        """The part of that kind and name."""
        offers = self.offers[kind].get(name)
        if not offers:
            hint = suggest(name, self.offers[kind])
            raise InputError(f"unknown {kind.replace('_', ' ')} {name!r}; {hint}")
        if len(offers) > 1:
            raise PluginError(_clash(kind, name, offers))
        return offers[0].part


@cache
def installed() -> Registry:
    """The registry of installed plugins, for callers that bring none."""
    return Registry.load()


def _ask_hooks(plugin: object) -> list[tuple[str, str, Any]]:
    version = getattr(plugin, "FEWVOX_INTERFACE", hooks.INTERFACE_VERSION)
    if version != hooks.INTERFACE_VERSION:
        raise PluginError(
            f"it was written for interface version {version}, "
            f"and this fewvox has version {hooks.INTERFACE_VERSION}"
        )
    manager = pluggy.PluginManager("fewvox")
    manager.add_hookspecs(hooks)
    manager.register(plugin)
    manager.check_pending()
    if not manager.get_hookcallers(plugin):
        raise PluginError("it has no function marked with @fewvox.hookimpl")
    parts = [
        (kind, name, part)
        for kind in KINDS
        for answer in getattr(manager.hook, f"fewvox_{kind}s")()
        for name, part in _by_name(kind, answer).items()
    ]
    for kind, name, part in parts:
        interface = INTERFACES.get(kind)
        if interface and not (isinstance(part, type) and issubclass(part, interface)):
            raise PluginError(f"its {kind} {name!r} is not a subclass of {interface.__name__}")
    return parts


def _by_name(kind: str, answer: object) -> dict[str, Any]:
    if not isinstance(answer, dict):
        raise PluginError(f"fewvox_{kind}s must return a dict from names to {kind}s")
    return answer


def _import_file(path: Path) -> ModuleType:
    # Stored voices name their classes by module, so the name must not depend on the folder.
    name = FILE_MODULE_PREFIX + path.stem
    spec = importlib.util.spec_from_file_location(name, path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise PluginError("there is no such Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _unusable(name: str, error: Exception) -> str:
    return f"plugin {name} cannot be used: {describe_failure(error)}"


def _clash(kind: str, name: str, offers: list[Offer]) -> str:
    return f"{' and '.join(offer.plugin for offer in offers)} both offer the {kind} {name!r}"
