"""The tags by which stored state names its classes and functions.

A file can name only the functions that have a tag, so that opening one never runs other code.
"""

import pkgutil
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import equinox as eqx
import jax

from fewvox.core.errors import PluginError

_NUMERICS = {
    "jax.lax": "add max min",
    "jax.numpy": "abs cos exp log log1p max mean min sin sqrt square sum linalg.norm "
    "bfloat16 float16 float32 int32",
}
_EQUINOX_INTERNALS = {
    "equinox.identity": "equinox.nn._mlp:_identity",
    "equinox.moved_state": "equinox.nn._stateful:_Sentinel",
    "equinox.weight_norm": "equinox.nn._weight_norm:_norm_except_axis",
}

_by_tag: dict[str, Any] = {}
_tags: dict[int, tuple[str, Any]] = {}


def stored_as[Tagged: Callable[..., Any]](
    tag: str, *, formerly: str | None = None
) -> Callable[[Tagged], Tagged]:
    """A decorator that gives a class or a function a permanent name in stored files.

    A tagged class can be renamed or moved without orphaning a gallery or a background. Start
    `tag` with your plugin's name, as in `"mine.encoder"`. `formerly` is the name in files written
    before it had this tag: an older tag, or `"module:Class"`.
    """

    def register(part: Tagged) -> Tagged:
        name = getattr(part, "__qualname__", None)
        if getattr(_by_tag.get(tag, part), "__qualname__", None) != name:
            raise PluginError(f"{name} and {_by_tag[tag].__qualname__} share the tag {tag!r}")
        _by_tag[tag] = _by_tag[formerly or tag] = part
        _tags[id(part)] = tag, part
        return part

    return register


def tag_of(part: Any) -> str | None:
    """The tag of a class or a function, if it has one."""
    if id(part) in _tags:
        return _tags[id(part)][0]
    return next((tag for tag, known in _libraries().items() if known is part), None)


def tagged(tag: str) -> Any:
    """The class or function with that tag, or None if no loaded code has it."""
    return _by_tag.get(tag) or _libraries().get(tag)


@cache
def _libraries() -> dict[str, Any]:
    """Equinox's layers and JAX's pure functions, under their public names."""
    found = {
        f"{module.__name__}.{name}": part
        for module in (eqx.nn, jax.nn)
        for name, part in vars(module).items()
        if callable(part) and name[0] != "_"
    }
    paths = {
        f"{m}.{name}": f"{m}:{name}" for m, names in _NUMERICS.items() for name in names.split()
    }
    for tag, path in (paths | _EQUINOX_INTERNALS).items():
        with suppress(ImportError, AttributeError):  # Internals come and go between releases.
            found[tag] = pkgutil.resolve_name(path)
    return found
