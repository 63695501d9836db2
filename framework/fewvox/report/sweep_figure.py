"""The figure of error against a varied setting."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from fewvox.core.sequences import indices_by
from fewvox.experiments.comparisons import Comparison
from fewvox.experiments.results import Result
from fewvox.report.drawing import (
    LETTERS_ACROSS,
    MOST_CURVES,
    add_legend,
    draw_points,
    rates_and_bars,
    short_name,
)
from fewvox.report.wording import label_in_words, setting_title, value_in_words

_CROWDED, _ROOM_FOR_A_TICK = 0.15, 0.07
"""The least gap between two values, as a share of their axis."""


def series_of(comparison: Comparison, key: str) -> dict[str, list[Result]]:
    """The results of each recipe at each combination of the other settings, by label."""
    groups = indices_by(label_in_words(result, without=key) for result in comparison)
    return {label: [comparison[index] for index in group] for label, group in groups.items()}


def draw_sweep(comparison: Comparison, key: str, axes: Axes) -> None:
    values = [result.settings[key] for result in comparison]
    numeric = all(type(value) in (int, float) for value in values)
    names = list(dict.fromkeys(map(value_in_words, values)))
    series, lines = series_of(comparison, key), []
    best = sorted(series, key=lambda label: min(map(comparison.rate, series[label])))[:MOST_CURVES]
    labels = [label for label in series if label in best]
    for number, label in enumerate(labels):
        places = [result.settings[key] for result in series[label]]
        if not numeric:  # Side by side, or the intervals would hide each other.
            shift = 0.7 * ((number + 0.5) / len(labels) - 0.5)
            places = [names.index(value_in_words(value)) + shift for value in places]
        order = np.argsort(places)
        rates, bars = rates_and_bars(comparison, series[label])
        x = np.array(places)[order]
        lines.append(draw_points(axes, x, rates[order], bars[:, order], joined=numeric))
    if numeric:
        _tick_numbers(axes, sorted(set(values)))
    else:
        _tick_names(axes, names)
    measure = "Identification error" if comparison.measure == "error_rate" else "EER"
    axes.set(xlabel=short_name(setting_title(key)), ylabel=f"{measure} (%)", ylim=(0, None))
    if len(series) > 1:
        add_legend(axes, lines, labels)


def _tick_numbers(axes: Axes, values: Sequence[float]) -> None:
    """At the values tried, on whichever scale spaces them more evenly, if there is room."""

    def closest(places: np.ndarray) -> float:
        return np.diff(places).min() / np.ptp(places) if len(places) > 1 else 1

    room = closest(np.array(values))
    if values[0] > 0 and room < _CROWDED and closest(np.log(values)) > room:
        axes.set_xscale("log")
        axes.minorticks_off()
        room = closest(np.log(values))
    if room >= _ROOM_FOR_A_TICK:
        axes.set_xticks(values)
    elif axes.get_xscale() == "linear" and all(type(value) is int for value in values):
        axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    axes.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,g}"))


def _tick_names(axes: Axes, names: Sequence[str]) -> None:
    shown = list(map(short_name, names))
    is_crowded = len(shown) * max(map(len, shown)) > LETTERS_ACROSS
    slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if is_crowded else {}
    axes.set_xticks(range(len(shown)), shown, **slant)
    axes.set_xlim(-0.5, len(shown) - 0.5)
    axes.set_xticks(np.arange(len(shown) - 1) + 0.5, minor=True)
    axes.tick_params(axis="x", which="minor", length=0)
    axes.grid(visible=False, axis="x", which="major")
    axes.grid(visible=True, axis="x", which="minor")
