"""`train`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import fewvox
from fewvox_cli import options
from fewvox_cli.context import Running
from fewvox_cli.printing import print_json, print_table, say

PAGE = "report.html"


@options.with_groups
def train(
    recipe: options.RecipeName,
    sources: options.Sources,
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="The folder to write, or to resume.")
    ],
    steps: Annotated[int | None, Option(help="How many in all; by default the recipe's.")] = None,
    valid: Annotated[
        list[str] | None,
        Option(metavar="SRC", help="Speakers to validate on; by default some are held out."),
    ] = None,
    rooms: options.Rooms = None,
    noises: options.Noises = None,
    branch: options.BranchName = None,
    settings: options.Settings = None,
    pattern: options.Pattern = None,
    reports: options.Reports = None,
    *,
    run: Running,
) -> None:
    """Train a recipe's network, or fine-tune it if it has weights."""
    from fewvox.execution.devices import split_cpu
    from fewvox.report import check_report
    from fewvox.report.training import training_table

    for path in reports or ():
        check_report(path, path.parent.resolve() == output.resolve() and not output.exists())
    split_cpu()
    with run.working() as registry:
        result = fewvox.train(
            fewvox.load_recipe(recipe, settings, registry),
            sources,
            output=output,
            steps=steps,
            valid=valid or None,
            rooms=rooms or None,
            noises=noises or None,
            branch=branch,
            pattern=pattern,
            seed=run.seed,
        )
    for path in reports or [output / PAGE]:
        fewvox.save_report(result, path)
    if run.as_json:
        return print_json(result.to_dict())
    table = training_table(result)
    print_table(table.headings, table.rows)
    if not run.quiet:
        say(f"{table.note}\nwrote {result.recipe}, which works wherever a recipe does")
    return None
