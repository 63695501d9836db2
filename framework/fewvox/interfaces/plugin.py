"""What all interfaces share: fields that are settings, and errors that name the plugin."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, ClassVar

import equinox as eqx
import jax
import msgspec

from fewvox.core.errors import FewvoxError, PluginError
from fewvox.interfaces.diagnosis import explain

FILE_MODULE_PREFIX = "fewvox_plugin_"
"""Starts the module name of a plugin that is given as a file."""

_precision = ContextVar("fewvox_precision", default="highest")


class Plugin(eqx.Module):
    """The base of every interface. Its typed fields are its settings, and it is immutable.

    What it learns is returned as a separate state: arrays and Equinox modules, within tuples,
    named tuples and dicts.
    """

    matmul_precision: ClassVar[str] = "highest"
    """The precision of its products and convolutions, as `jax.default_matmul_precision` takes it.
    `"highest"` is float32 on every device; `"default"` lets an accelerator use TF32 or bfloat16."""

    @classmethod
    def upgrade_settings(cls, settings: dict[str, Any]) -> dict[str, Any]:
        """Settings that an earlier version of the plugin wrote, under today's names. Recipes,
        galleries and backgrounds are read through it, so that they survive a renamed setting."""
        return settings


def setting(description: str, low: float | None = None, high: float | None = None) -> msgspec.Meta:
    """Describes a setting and gives its inclusive bounds, as in
    `states: Annotated[int, setting("States", 1, 64)] = 5`."""
    return msgspec.Meta(description=description, ge=low, le=high)


def implements(plugin: Plugin, interface: type, method: str) -> bool:
    """Whether the plugin has its own version of one of the interface's optional methods.
    A helper that has the same name and other arguments does not count."""
    own, optional = getattr(type(plugin), method), getattr(interface, method)
    return own is not optional and accepts(own, len(inspect.signature(optional).parameters))


@cache
def accepts(function: Any, count: int) -> bool:
    """Whether it can be called with that many arguments. A static method gets no `self`."""
    try:
        signature = inspect.signature(function)
        signature.bind(*range(count - ("self" not in signature.parameters)))
    except TypeError, ValueError:
        return False
    return True


@contextmanager
def calling(plugin: Plugin, method: str) -> Iterator[None]:
    """The block in which a plugin's method is called or traced. It has the plugin's precision, and
    a failure within it becomes one line that says what to change."""
    token = _precision.set(plugin.matmul_precision)
    try:
        with jax.default_matmul_precision(plugin.matmul_precision):
            yield
    except FewvoxError, MemoryError:
        raise
    except Exception as error:
        cause = explain(error, type(plugin).__module__)
        raise PluginError(f"{type(plugin).__name__}.{method} failed: {cause}") from error
    finally:
        _precision.reset(token)


def matmul_precision() -> str:
    """The precision of the plugin that is being called, and otherwise the highest."""
    return _precision.get()
