"""Figures as SVG, PNG or PDF, in one style, without touching matplotlib's global state."""

import io
import warnings
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from fewvox.report.figures import Plot

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c8c8c"]
# In print there may be no colour at all.
_MARKERS = ["o", "s", "^", "D", "v", "P", "X", "*"]
_DASHES = ["-", "--", ":", "-.", (0, (8, 2)), (0, (4, 1, 1, 1, 1, 1)), (0, (1, 3)), (0, (3, 4))]
_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=_COLOURS, marker=_MARKERS, linestyle=_DASHES),
    "axes.axisbelow": True,
    "axes.formatter.use_mathtext": False,
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 10,
    "grid.color": "#e6e6e6",
    "legend.edgecolor": "none",
    "legend.fontsize": 9,
    "legend.handlelength": 3.2,
    "lines.markersize": 5,
    # Publishers refuse the default, Type 3.
    "pdf.fonttype": 42,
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
        undated = {"CreationDate" if image_format == "pdf" else "Date": None}
        figure.savefig(image, format=image_format, dpi=200, metadata=undated)
    return image.getvalue()
