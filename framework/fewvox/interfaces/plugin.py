"""What all four interfaces share: fields that are settings, and errors that name the plugin."""

from collections.abc import Iterator
from contextlib import contextmanager

import equinox as eqx
import msgspec

from fewvox.core.errors import FewvoxError, PluginError
from fewvox.interfaces.diagnosis import explain


class Plugin(eqx.Module):
    """An immutable bundle of settings. Whatever it learns is a separate pytree of arrays."""


def setting(description: str, low: float | None = None, high: float | None = None) -> msgspec.Meta:
    """Describes and bounds a field: `states: Annotated[int, setting("States", 1, 64)] = 5`."""
    return msgspec.Meta(description=description, ge=low, le=high)


def implements(plugin: Plugin, interface: type, method: str) -> bool:
    """Whether the plugin has its own version of one of the interface's optional methods."""
    return getattr(type(plugin), method) is not getattr(interface, method)


@contextmanager
def blaming(plugin: Plugin, method: str) -> Iterator[None]:
    """Turns a failure inside a plugin's method into one line that says what to change."""
    try:
        yield
    except (FewvoxError, MemoryError):
        raise
    except Exception as error:
        cause = explain(error, type(plugin).__module__)
        raise PluginError(f"{type(plugin).__name__}.{method} failed: {cause}") from error
