"""Changing one setting of a recipe by its dotted name, as `--set` does."""

import tomllib
from copy import deepcopy
from typing import Any

from fewvox.core.errors import InputError, suggest
from fewvox.registry.recipes.settings import Table, settings_of
from fewvox.registry.registry import Registry


def parse_value(text: str) -> Any:
    """A value as typed on a command line: TOML, or else a bare word."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text.strip()


def parse_setting(assignment: str) -> tuple[str, Any]:
    """The name and value in `model.states=7`."""
    key, equals, value = assignment.partition("=")
    if not equals or not key.strip():
        raise InputError(f"{assignment!r} is not a setting; write it like model.states=7")
    return key.strip(), parse_value(value)


def override(table: Table, key: str, value: Any, registry: Registry) -> Table:
    """A copy of a resolved recipe with one setting changed.

    `key` may start with the recipe's name, then a branch's. Without a branch, it applies to every
    branch that has the setting. A scorer is `scorers.NAME` or `scorers.POSITION`, and so is a
    transform under `transforms`.
    """
    table = _spelt_out(table)
    path = key.removeprefix(f"{table.get('name')}.").removeprefix("branches.").split(".")
    branches, owners = table.get("branches", {}), [table]
    if path[0] in branches and path[1:]:
        owners, path = [branches[path[0]]], path[1:]
    elif path[0] in ("feature", "transforms", "model") and branches:
        owners = list(branches.values())
        owners = [branch for branch in owners if _has(branch, path, value, registry)] or owners
    if path[0] in ("scorers", "transforms") and path[2:]:
        owners, path = _steps([owner.get(path[0], []) for owner in owners], *path[:2]), path[2:]
    for owner in owners:
        _assign(owner, path, value, key)
    return table


def _spelt_out(node: Any, key: str = "") -> Any:
    """A copy in which each plugin that an earlier setting gave by its bare name has a table."""
    match node:
        case str() if key in ("feature", "transforms", "model", "scorers"):
            return {"name": node}
        case list():
            return [_spelt_out(item, key) for item in node]
        case dict():
            # A plugin's own settings are its business, whatever their names.
            is_plugin = isinstance(node.get("name"), str) and key
            return deepcopy(node) if is_plugin else {k: _spelt_out(v, k) for k, v in node.items()}
    return node


def _has(branch: Table, path: list[str], value: Any, registry: Registry) -> bool:
    kind, *rest = path
    if kind == "transforms" or not rest:
        return False
    plugin, name = registry.get(kind, branch[kind]["name"]), rest[0]
    was_renamed = name not in plugin.upgrade_settings(branch[kind] | {name: value})
    return name in settings_of(plugin) or was_renamed


def _steps(chains: list[list[Table]], kind: str, label: str) -> list[Table]:
    steps = [(str(index), step) for chain in chains for index, step in enumerate(chain)]
    if found := [step for index, step in steps if label in (index, step["name"])]:
        return found
    hint = suggest(label, {step["name"] for _, step in steps})
    raise InputError(f"the recipe has no {kind[:-1]} {label!r}; {hint}")


def _assign(owner: Table, path: list[str], value: Any, key: str) -> None:
    if path[1:] and path[-1] == "name":
        # Another plugin has other settings, so naming one starts from its defaults.
        path = path[:-1]
    for step in path[:-1]:
        owner = owner.setdefault(step, {})
        if not isinstance(owner, dict):
            raise InputError(f"{key} is not a setting: {step} has no settings of its own")
    current = owner.get(path[-1])
    if not (isinstance(current, dict) and "name" in current and isinstance(value, str)):
        owner[path[-1]] = value
    elif current["name"] != value:
        owner[path[-1]] = {"name": value}
