"""The report as one HTML page that needs no other file and runs no script."""

from base64 import b64encode

import jinja2

from fewvox.core.text import printable
from fewvox.experiments.comparisons import Comparison
from fewvox.report.figures import leading, plots
from fewvox.report.images import render
from fewvox.report.tables import speakers_table, tables


def to_html(comparison: Comparison) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fewvox.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["printable"] = printable
    return environment.get_template("page.html").render(
        recipes=comparison.recipes,
        results=comparison.results,
        tables=tables(comparison),
        by_speaker=speakers_table(leading(comparison)) if comparison.best.rankings else None,
        figures=[(plot, b64encode(render(plot, "svg")).decode()) for plot in plots(comparison)],
        unscored=list(dict.fromkeys(line for result in comparison for line in result.unscored)),
    )
