"""The report as one HTML page that needs no other file and runs no script."""

from base64 import b64encode

import jinja2

from fewvox.core.text import printable
from fewvox.report.contents import Contents
from fewvox.report.images import render


def to_html(contents: Contents) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fewvox.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["printable"] = printable
    figures = [(plot, b64encode(render(plot, "svg")).decode()) for plot in contents.plots()]
    template = environment.get_template("page.html")
    details = {"results": (), "unscored": ()} | contents.details()
    return template.render(
        subjects=contents.subjects, tables=contents.tables(False), figures=figures, **details
    )
