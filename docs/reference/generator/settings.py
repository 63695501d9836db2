"""The page of built-in recipes and parts, with their settings."""

import json
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import msgspec

import fewvox
import fewvox_plugins
from fewvox.registry.catalogue import describe_parts, describe_recipes
from fewvox.registry.recipes.settings import Setting, settings_of
from generator.markdown import table


def paragraphs() -> Iterator[str]:
    registry = fewvox.Registry()
    registry.register(fewvox_plugins, "fewvox")
    yield "# Recipes and settings"
    yield (
        "Change a setting in a recipe file, or for one run with `--set model.states=7`. "
        "`fewvox recipes NAME` prints a recipe with every value, and `fewvox plugins` lists "
        "these parts with any that you have installed."
    )
    yield "## Recipes"
    yield table(
        ["Recipe", "Text-dependent", "What"],
        [
            (f"`{each['name']}`", "yes" if each["text_dependent"] else "no", each["description"])
            for each in describe_recipes(registry)
        ],
    )
    for before, part in pairwise([{}, *describe_parts(registry)]):
        if part["kind"] != before.get("kind"):
            yield f"## {part['kind'].replace('_', ' ').capitalize()}s"
        yield f"### `{part['name']}`"
        yield part["description"]
        declared = settings_of(registry.get(part["kind"], part["name"]))
        yield table(
            ["Setting", "Default", "Allowed", "Meaning"],
            [
                (
                    f"`{key}`",
                    f"`{_toml(each['default'])}`",
                    _allowed(declared[key]),
                    each["description"],
                )
                for key, each in part["settings"].items()
            ],
        )


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key} = {_toml(each)}' for key, each in value.items())} }}"
    return "unset" if value is None else json.dumps(value)


def _allowed(setting: Setting) -> str:
    if setting.kind:
        return f"a {setting.kind.replace('_', ' ')}"
    kind = msgspec.inspect.type_info(setting.hint)
    kind = getattr(kind, "type", kind)
    if choices := getattr(kind, "values", None):
        return ", ".join(f"`{choice}`" for choice in choices)
    low, high = getattr(kind, "ge", None), getattr(kind, "le", None)
    return "" if low is None or high is None else f"{low:g} to {high:g}"
