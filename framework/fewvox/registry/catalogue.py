"""Descriptions of what a registry holds, for listings and for the reference."""

import dataclasses
import inspect
import warnings
from typing import Any

import msgspec

from fewvox.core.errors import FewvoxError, FewvoxWarning
from fewvox.registry.recipes.loading import load_recipe
from fewvox.registry.recipes.settings import Setting, as_table, settings_of
from fewvox.registry.registry import INTERFACES, Registry


def describe_parts(registry: Registry) -> list[dict[str, Any]]:
    """Every part of every interface, with each setting and its default."""
    return [
        {
            "kind": kind,
            "name": name,
            "plugin": offer.plugin,
            "description": inspect.cleandoc(offer.part.__doc__ or "").partition("\n")[0],
            "settings": {
                key: {"default": _default(setting, registry), "description": setting.description}
                for key, setting in settings_of(offer.part).items()
            },
        }
        for kind in INTERFACES
        for name in registry.names(kind)
        for offer in registry.offers[kind][name]
    ]


def describe_recipes(registry: Registry) -> list[dict[str, Any]]:
    """Every registered recipe that loads. One that does not gets a warning."""
    described = []
    for name in registry.names("recipe"):
        try:
            recipe = load_recipe(name, registry=registry)
        except FewvoxError as error:
            warnings.warn(str(error), FewvoxWarning, stacklevel=2)
        else:
            described.append(
                {
                    "name": name,
                    "text_dependent": recipe.text_dependent,
                    "description": recipe.description,
                }
            )
    return described


def _default(setting: Setting, registry: Registry) -> Any:
    if setting.default is dataclasses.MISSING:
        return None
    value = as_table(setting.kind, setting.default, registry) if setting.kind else setting.default
    return msgspec.to_builtins(value, enc_hook=repr)
