"""Building a plugin from a table of settings, which are validated from its fields' types."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Annotated, Any, NamedTuple, get_args, get_origin, get_type_hints

import msgspec

from fewvox.core.errors import InputError, PluginError, suggest
from fewvox.interfaces.plugin import Plugin
from fewvox.registry.registry import INTERFACES, Registry

Table = dict[str, Any]
"""A TOML table, parsed."""


class Resolved(dict[str, Any]):
    """A part's table with every setting written out. Those in `optional` are at their defaults.
    `upgrade` brings a table that was stored earlier up to date, to be compared with this one."""

    def __init__(
        self,
        table: Mapping[str, Any] | None = None,
        optional: Iterable[str] = (),
        upgrade: Callable[[Table], Table] = dict,
    ) -> None:
        super().__init__(table or {})
        self.optional, self.upgrade = set(optional), upgrade


class Setting(NamedTuple):
    """One field of a plugin."""

    hint: Any
    default: Any
    description: str
    kind: str | None
    """The kind of plugin that it holds, if it holds one, as a GMM holds a mixture rule."""


@cache
def settings_of(plugin: type[Plugin]) -> dict[str, Setting]:
    """A plugin class's settings by name."""
    hints = get_type_hints(plugin, include_extras=True)
    found = {}
    for field in dataclasses.fields(plugin):
        hint = hints[field.name]
        bare, *notes = get_args(hint) if get_origin(hint) is Annotated else (hint,)
        description = next((note.description for note in notes if _describes(note)), "")
        kind = next((kind for kind, interface in INTERFACES.items() if bare is interface), None)
        factory = field.default_factory
        default = field.default if factory is dataclasses.MISSING else factory()
        found[field.name] = Setting(hint, default, description, kind)
    return found


def build(kind: str, table: Any, registry: Registry, where: str) -> tuple[Any, Resolved]:
    """The plugin that a table such as `{name = "gmm", iterations = 5}` describes.

    Also returns the table with every default written out. `where` is its place in the recipe.
    """
    given = {"name": table} if isinstance(table, str) else table
    if not isinstance(given, dict) or not isinstance(given.get("name"), str):
        raise InputError(f"{where} needs a name; {suggest('', registry.names(kind))}")
    name = given["name"]
    plugin = registry.get(kind, name)
    settings, given = settings_of(plugin), plugin.upgrade_settings(given)
    if unknown := sorted(given.keys() - settings.keys() - {"name"}):
        hint = suggest(unknown[0], settings)
        raise InputError(f"{where}.{unknown[0]} is not a setting of {name}; {hint}")

    arguments, resolved = {}, Resolved({"name": name}, upgrade=plugin.upgrade_settings)
    for key, setting in settings.items():
        place, value = f"{where}.{key}", given.get(key, setting.default)
        if value is dataclasses.MISSING:
            raise InputError(f"{place} must be set")
        if setting.kind:
            nested = as_table(setting.kind, value, registry)
            arguments[key], resolved[key] = build(setting.kind, nested, registry, place)
        else:
            arguments[key] = _validate(value, setting.hint, place)
            if value is not None:
                resolved[key] = msgspec.json.decode(msgspec.json.encode(arguments[key]))
        if arguments[key] == setting.default:
            resolved.optional.add(key)
    try:
        return plugin(**arguments), resolved
    except ValueError as error:
        raise InputError(f"{where}: {error}") from error
    except TypeError as error:
        raise PluginError(f"the {kind} {name!r} is incomplete: {error}") from error


def converted[Struct](table: Mapping[str, Any], struct: type[Struct], prefix: str) -> Struct:
    """A table that belongs to no plugin, validated. `prefix` is its place in the recipe."""
    try:
        return msgspec.convert(table, struct, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(str(error).replace("`", "").replace("$.", prefix)) from error


def _describes(note: Any) -> bool:
    return isinstance(note, msgspec.Meta) and bool(note.description)


def as_table(kind: str, value: Any, registry: Registry) -> Any:
    """A field's default may be a plugin itself."""
    if not isinstance(value, Plugin):
        return value
    names = [name for name in registry.names(kind) if registry.get(kind, name) is type(value)]
    return {"name": next(iter(names), type(value).__name__), **dataclasses.asdict(value)}


def _validate(value: Any, hint: Any, place: str) -> Any:
    try:
        checked = msgspec.convert(value, hint, strict=False)
    except msgspec.ValidationError as error:
        choices = get_args(get_args(hint)[0] if get_origin(hint) is Annotated else hint)
        words = [choice for choice in choices if isinstance(choice, str)]
        cause = suggest(str(value), words) if words else str(error).replace("`", "")
        raise InputError(f"{place} cannot be {value!r}: {cause[0].lower()}{cause[1:]}") from error
    numbers = checked if isinstance(checked, tuple | list) else [checked]
    if any(isinstance(number, float) and not math.isfinite(number) for number in numbers):
        raise InputError(f"{place} cannot be {value!r}: expected a finite number")
    return checked
