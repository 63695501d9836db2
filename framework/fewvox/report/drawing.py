"""What the figures share: points with intervals, legends and short names."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from fewvox.core.text import printable
from fewvox.experiments.comparisons import Comparison
from fewvox.experiments.results import Result

MOST_CURVES = 8
_LONGEST_NAME = 48
LETTERS_ACROSS = 55
_ROW_INCHES = 0.18


def rates_and_bars(comparison: Comparison, results: Sequence[Result]) -> tuple[np.ndarray, ...]:
    rates = 100 * np.array([comparison.rate(result) for result in results])
    ends = 100 * np.array([comparison.interval(result) for result in results])
    return rates, np.abs(ends.T - rates)


def draw_points(
    axes: Axes, x: Any, y: np.ndarray, bars: np.ndarray, joined: bool = False
) -> Line2D:
    """Returns what stands for them in a legend."""
    line, *_ = axes.errorbar(x, y, bars, capsize=2.5, elinewidth=0.8, capthick=0.8)
    if not joined:
        line.set_linestyle("none")
    return line


def add_legend(axes: Axes, handles: Sequence, labels: Iterable[str]) -> None:
    """Above the axes, where it hides no data. The figure grows to hold a tall one."""
    names = list(map(short_name, labels))
    columns = max(1, (LETTERS_ACROSS + 15) // (max(map(len, names)) + 10))
    figure = axes.figure
    assert isinstance(figure, Figure)
    figure.legend(list(handles), names, loc="outside upper center", ncols=columns)
    figure.set_figheight(figure.get_figheight() + _ROW_INCHES * ((len(names) - 1) // columns))


def short_name(text: str, longest: int = _LONGEST_NAME) -> str:
    """Shortened in the middle, since names tend to differ at one end or the other."""
    text = printable(text)
    half = longest // 2
    return text if len(text) <= longest else f"{text[: half - 1]}…{text[-half:]}"
