"""Figures as SVG or PNG, in one style, without touching matplotlib's global state."""

import io
import warnings
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from fewvox.report.figures import Plot

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c8c8c"]
_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=_COLOURS),
    "axes.axisbelow": True,
    "axes.formatter.use_mathtext": False,
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 10,
    "grid.color": "#e6e6e6",
    "legend.edgecolor": "none",
    "legend.fontsize": 9,
    "svg.fonttype": "none",
    "svg.hashsalt": "fewvox",
    # A speaker may be called `$x$`.
    "text.parse_math": False,
    "text.usetex": False,
}


def render(plot: Plot, image_format: str) -> bytes:
    image = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        if image_format == "svg":
            # Text stays text in an SVG, and the viewer finds a font for it.
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
        figure = Figure(figsize=plot.inches, layout="constrained")
        plot.draw(figure.add_subplot())
        figure.savefig(image, format=image_format, dpi=200, metadata={"Date": None})
    return image.getvalue()
