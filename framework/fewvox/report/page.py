"""The report as one HTML page that needs no other file and runs no script."""

from base64 import b64encode
from collections.abc import Sequence
from typing import Any

import jinja2

from fewvox.core.text import printable
from fewvox.experiments.comparisons import Comparison
from fewvox.report.figures import Plot, leading, plots
from fewvox.report.images import render
from fewvox.report.tables import Table, speakers_table, tables
from fewvox.report.training import training_plots, training_table
from fewvox.trainer.results import TrainingRun


def to_html(comparison: Comparison) -> str:
    return _page(
        comparison.recipes,
        tables(comparison),
        plots(comparison),
        results=comparison.results,
        by_speaker=speakers_table(leading(comparison)) if comparison.best.rankings else None,
        unscored=list(dict.fromkeys(line for result in comparison for line in result.unscored)),
    )


def training_page(run: TrainingRun) -> str:
    title = [run.recipe.resolve().parent.name]
    return _page(title, [training_table(run)], training_plots(run), results=(), unscored=())


def _page(recipes: Sequence[str], shown: list[Table], drawn: list[Plot], **details: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fewvox.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["printable"] = printable
    figures = [(plot, b64encode(render(plot, "svg")).decode()) for plot in drawn]
    template = environment.get_template("page.html")
    return template.render(recipes=recipes, tables=shown, figures=figures, **details)
