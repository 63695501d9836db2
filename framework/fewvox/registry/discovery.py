"""Finding what one plugin offers: what its hooks return, or else the classes that it defines."""

import inspect
import re
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import pluggy

from fewvox.core.errors import PluginError, suggest
from fewvox.interfaces.clusterer import Clusterer
from fewvox.interfaces.detector import Detector
from fewvox.interfaces.feature import Feature
from fewvox.interfaces.mixture_rule import MixtureRule
from fewvox.interfaces.model import Model
from fewvox.interfaces.scorer import Scorer
from fewvox.interfaces.transform import Transform
from fewvox.registry import hooks

INTERFACES: dict[str, type] = {
    "detector": Detector,
    "feature": Feature,
    "transform": Transform,
    "model": Model,
    "scorer": Scorer,
    "mixture_rule": MixtureRule,
    "clusterer": Clusterer,
}
KINDS = (*INTERFACES, "recipe", "background", "prior", "default")
HOOKS = {f"fewvox_{kind}s": kind for kind in KINDS}


def find_parts(plugin: object) -> list[tuple[str, str, Any]]:
    """Each part with its kind and name. A kind with no hook is filled from the plugin's classes."""
    _check_version(plugin)
    answers, classes = _ask_hooks(plugin), _own_classes(plugin)
    for kind, interface in INTERFACES.items():
        answers.setdefault(kind, {name_of(c): c for c in classes if issubclass(c, interface)})
    parts = [(kind, name, part) for kind, found in answers.items() for name, part in found.items()]
    if not parts:
        raise PluginError(
            "it offers nothing; define a subclass of fewvox.Model, Feature, Transform, Scorer, "
            "Detector, Clusterer or MixtureRule, or a function marked with @fewvox.hookimpl"
        )
    return parts


def name_of(part: type) -> str:
    """The name that a class gets without a hook: `TiedGMMModel` becomes `tied-gmm-model`."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "-", part.__name__).lower()


def _check_version(plugin: object) -> None:
    version = getattr(plugin, "FEWVOX_INTERFACE", hooks.INTERFACE_VERSION)
    if version != hooks.INTERFACE_VERSION:
        is_newer = isinstance(version, int) and version > hooks.INTERFACE_VERSION
        raise PluginError(
            f"it was written for interface version {version!r}, and this fewvox has version "
            f"{hooks.INTERFACE_VERSION}; upgrade {'fewvox' if is_newer else 'the plugin'}"
        )


def _ask_hooks(plugin: object) -> dict[str, Mapping[str, Any]]:
    manager = pluggy.PluginManager("fewvox")
    manager.add_hookspecs(hooks)
    manager.register(plugin)
    marked = {caller.name: caller for caller in manager.get_hookcallers(plugin) or ()}
    if unknown := sorted(marked.keys() - HOOKS.keys()):
        raise PluginError(f"{unknown[0]} is not a hook; {suggest(unknown[0], HOOKS)}")
    if unmarked := [hook for hook in HOOKS if hasattr(plugin, hook) and hook not in marked]:
        raise PluginError(f"put @fewvox.hookimpl on the line above `def {unmarked[0]}`")
    answers: dict[str, Mapping[str, Any]] = {}
    for hook, caller in marked.items():
        returned = caller() or [{}]
        if not all(isinstance(answer, Mapping) for answer in returned):
            raise PluginError(f'{hook} must return a dict by name, as in {{"mine": ...}}')
        answers[HOOKS[hook]] = {name: part for answer in returned for name, part in answer.items()}
    return answers


def _own_classes(plugin: object) -> list[type]:
    """The public classes that a module or its package defines, but for abstract bases."""
    if not isinstance(plugin, ModuleType):
        return [plugin] if isinstance(plugin, type) else []
    return [
        found
        for name, found in vars(plugin).items()
        if isinstance(found, type)
        and not name.startswith("_")
        and f"{found.__module__}.".startswith(f"{plugin.__name__}.")
        and not (inspect.isabstract(found) and type.__subclasses__(found))
    ]
