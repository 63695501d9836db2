"""What `--vary` says: keys with their values, and every combination of them."""

import math
from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

import numpy as np

from fewvox.core.errors import InputError
from fewvox.core.limits import MAX_GRID_POINTS
from fewvox.registry.recipes.overrides import parse_value

Axes = Mapping[str, Iterable[Any]] | Iterable[str]
"""Either `{"model.states": [3, 5]}` or `["model.states=3,5"]`."""


def combinations_of(vary: Axes, recipes: int) -> list[dict[str, Any]]:
    """Each combination of the values, for a grid of that many recipes."""
    texts = [vary] if isinstance(vary, str) else vary
    given = vary.items() if isinstance(vary, Mapping) else map(_parse_axis, texts)
    axes: dict[str, list[Any]] = {}
    for key, values in given:
        if key in axes:
            raise InputError(f"{key} is varied twice; give all its values at once")
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise InputError(f"{key} needs a list of values, not {values!r}")
        plain = (value.item() if isinstance(value, np.generic) else value for value in values)
        axes[key] = list({repr(value): value for value in plain}.values())
    if not axes or not all(axes.values()):
        raise InputError("a sweep needs values to try, as in model.states=3,5,7")
    if (size := recipes * math.prod(map(len, axes.values()))) > MAX_GRID_POINTS:
        raise InputError(f"a grid of {size:,} points is over the limit of {MAX_GRID_POINTS:,}")
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def _parse_axis(text: str) -> tuple[str, list[Any]]:
    key, equals, listed = text.partition("=")
    if not equals or not key.strip():
        raise InputError(f"{text!r} has no values; write it like model.states=3,5,7")
    values = parse_value(f"[{listed}]")
    if isinstance(values, str):  # Bare words are not TOML.
        values = [parse_value(value) for value in listed.split(",") if value.strip()]
    return key.strip(), values
