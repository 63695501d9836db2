"""Mistakes in a plugin's parts that show without running them."""

import dataclasses
import inspect
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import equinox as eqx
import jax
import numpy as np
from jaxtyping import AbstractArray

from fewvox.core.errors import PluginError
from fewvox.interfaces.feature import Feature
from fewvox.interfaces.plugin import Plugin, accepts
from fewvox.registry.discovery import INTERFACES

MAY_BE_HELPERS = "embed", "fit_batches", "load"
"""With other arguments, a method of such a name is the plugin's own business."""


def validate(kind: str, name: Any, part: Any) -> None:
    """Raises an error that says what to change, if the part cannot work."""
    if not isinstance(name, str) or not name:
        raise PluginError(f"the keys of fewvox_{kind}s must be names, not {name!r}")
    if kind not in INTERFACES:
        if not isinstance(part, Path | str):
            raise PluginError(f"its {kind} {name!r} must be a Path, not a {type(part).__name__}")
        return
    interface = INTERFACES[kind]
    if isinstance(part, interface):
        raise PluginError(f"offer the class {type(part).__name__} itself, without brackets")
    if not (isinstance(part, type) and issubclass(part, interface)):
        raise PluginError(f"make its {kind} {name!r} a subclass of fewvox.{interface.__name__}")
    _validate_methods(part, interface)
    _validate_settings(part)


def untyped_settings(part: type, interface: type) -> list[str]:
    """A note for each plain value that looks like a setting but, having no type, is not one."""
    typed = inspect.get_annotations(part)
    return [
        f"{part.__name__}.{name} has no type, so it is not a setting; write "
        f"`{name}: {type(value).__name__} = {value!r}`, or name it in capitals if it is a constant"
        for name, value in vars(part).items()
        if isinstance(value, int | float | str | tuple | list)
        and name[0].islower()
        and name not in typed
        and not hasattr(interface, name)
    ]


def _validate_methods(part: Any, interface: type) -> None:
    for name in sorted(part.__abstractmethods__):
        raise PluginError(f"{part.__name__} lacks a method; add `{_header(part, name)}`")
    for name in sorted(part.__abstractvars__):
        raise PluginError(f"{part.__name__} lacks a setting; add `{name}`, with a type and a value")
    for name, required in inspect.getmembers(interface, inspect.isfunction):
        own, count = vars(part).get(name), len(inspect.signature(required).parameters)
        if name[0] == "_" or name in MAY_BE_HELPERS or not inspect.isfunction(own):
            continue
        has_weights = name == "extract" and part.load is not Feature.load
        if not (accepts(own, count) or (has_weights and accepts(own, count + 1))):
            header = _header(interface, name)
            raise PluginError(f"{part.__name__}.{name} has the wrong arguments; write `{header}`")


def _header(owner: type, method: str) -> str:
    return f"def {method}({', '.join(inspect.signature(getattr(owner, method)).parameters)})"


def _validate_settings(part: Any) -> None:
    if "__init__" in vars(part) and not part.__dataclass_params__.init:
        raise PluginError(
            f"{part.__name__} must not define __init__; list its settings as fields, as in "
            "`states: int = 5`, and check them in __check_init__"
        )
    for field in dataclasses.fields(part):
        hint = get_type_hints(part)[field.name] if isinstance(field.type, str) else field.type
        if advice := _unfit_for_a_setting(hint):
            raise PluginError(f"{part.__name__}.{field.name} cannot be a setting; {advice}")


def _unfit_for_a_setting(hint: Any) -> str | None:
    """Settings key the compiled programs and are written to TOML, so they are plain and frozen."""
    outer, inner = get_origin(hint) or hint, get_args(hint)
    if isinstance(outer, type) and outer is not Annotated and not issubclass(outer, Plugin):
        if issubclass(outer, eqx.Module | jax.Array | np.ndarray | AbstractArray):
            return "return learnt arrays and networks from fit_background, enrol or fit"
        if issubclass(outer, Collection) and not issubclass(outer, str | bytes | tuple | frozenset):
            return "use a tuple, as in `sizes: tuple[int, ...] = (8, 16)`"
        if issubclass(outer, Path):
            return "give a path as a str"
    return next(filter(None, map(_unfit_for_a_setting, inner)), None)
