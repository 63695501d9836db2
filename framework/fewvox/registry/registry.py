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

import tomli_w

from fewvox.core.errors import FewvoxWarning, InputError, PluginError, suggest
from fewvox.interfaces.diagnosis import explain
from fewvox.interfaces.network import Network
from fewvox.interfaces.plugin import FILE_MODULE_PREFIX
from fewvox.registry.discovery import INTERFACES, KINDS, find_parts
from fewvox.registry.validation import untyped_settings, validate


class Offer(NamedTuple):
    """One part, and the plugin that it came from."""

    part: Any
    plugin: str


class Registry:
    """The detectors, features, transforms, models, scorers, clusterers, mixture rules and recipes
    that plugins offer, by kind and name.
    An installed plugin that fails to load is listed in `problems`, and
    the rest still work."""

    def __init__(self) -> None:
        """An empty registry. Most callers want `load`."""
        self.offers: dict[str, dict[str, list[Offer]]] = {kind: {} for kind in KINDS}
        self.problems: list[str] = []

    @classmethod
    def load(cls, plugins: Iterable[str | PathLike[str] | object] = ()) -> Self:
        """A registry of every installed plugin, and of `plugins`: files, modules or classes."""
        registry = cls()
        for entry in entry_points(group="fewvox"):
            name = entry.dist.name if entry.dist else entry.name
            try:
                registry.register(entry.load(), name)
            except (Exception, SystemExit) as error:
                advice = "it is left out until it is mended or uninstalled"
                registry.problems.append(f"{_unusable(name, error, entry.module)}\n{advice}")
        for plugin in {_identity(plugin): plugin for plugin in plugins}.values():
            registry._register_given(plugin)
        for problem in registry.problems:
            warnings.warn(problem, FewvoxWarning, stacklevel=2)
        return registry

    def register(self, plugin: object, name: str) -> None:
        """Validates a module or a class and adds its parts, under the plugin name `name`."""
        parts = find_parts(plugin)
        for kind, part_name, part in parts:
            validate(kind, part_name, part)
        for kind, part_name, part in parts:
            rivals = self.offers[kind].setdefault(part_name, [])
            if any(part == rival.part for rival in rivals):
                continue
            rivals.append(Offer(part, name))
            if len(rivals) > 1:
                self.problems.append(_clash(kind, part_name, rivals))
            if kind in INTERFACES:
                self.problems += untyped_settings(part, INTERFACES[kind])

    def names(self, kind: str) -> list[str]:
        """The registered names of one kind, such as `"model"`."""
        return sorted(self.offers[kind])

    def get(self, kind: str, name: str) -> Any:
        """The class, or the recipe's file or text, of that kind and name. A model's name also
        serves as a recipe, which pairs it with the default feature, and so does a network's."""
        offers = self.offers[kind].get(name)
        if offers and len(offers) > 1:
            raise PluginError(_clash(kind, name, offers))
        if offers:
            return offers[0].part
        if kind == "recipe" and name in self.offers["model"]:
            feature = self.get("default", "feature")
            return tomli_w.dumps({"name": name, "feature": feature, "model": name})
        if kind == "recipe" and name in self._networks():
            model = self.get("default", "embedding_model")
            return tomli_w.dumps({"name": name, "feature": name, "model": model})
        known = {*self.offers[kind], *(self._models_in_no_recipe() if kind == "recipe" else ())}
        raise InputError(f"unknown {kind.replace('_', ' ')} {name!r}; {suggest(name, known)}")

    def _networks(self) -> list[str]:
        features = self.offers["feature"].items()
        return [name for name, offers in features if issubclass(offers[0].part, Network)]

    def _models_in_no_recipe(self) -> list[str]:
        """The models of plugins that offer no recipe, which can only be run by their own names."""
        with_recipes = {offers[0].plugin for offers in self.offers["recipe"].values()}
        models = self.offers["model"].items()
        return [name for name, offers in models if offers[0].plugin not in with_recipes]

    def _register_given(self, plugin: object) -> None:
        if isinstance(plugin, str | PathLike):
            # Untagged state is stored under its module's name, which must not vary by folder.
            name, module = str(plugin), FILE_MODULE_PREFIX + Path(plugin).stem
        else:
            name = getattr(plugin, "__name__", type(plugin).__name__)
            module = getattr(plugin, "__module__", name)
        try:
            is_file = isinstance(plugin, str | PathLike)
            self.register(_import_file(Path(name), module) if is_file else plugin, name)
        except (Exception, SystemExit) as error:
            raise PluginError(_unusable(name, error, module)) from error


@cache
def installed() -> Registry:
    """The registry of installed plugins, for callers that bring none."""
    return Registry.load()


def _identity(plugin: object) -> Path | int:
    return Path(plugin).resolve() if isinstance(plugin, str | PathLike) else id(plugin)


def _import_file(path: Path, name: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise PluginError("there is no such Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    # Cached bytecode would hide an edit made within a second that keeps the file's length.
    exec(compile(path.read_bytes(), spec.origin or path, "exec"), vars(module))
    return module


def _unusable(name: str, error: BaseException, module: str) -> str:
    return f"plugin {name} cannot be used: {explain(error, module)}"


def _clash(kind: str, name: str, offers: list[Offer]) -> str:
    plugins = " and ".join(offer.plugin for offer in offers)
    return f"{plugins} both offer the {kind} {name!r}; rename one, or load only one"
