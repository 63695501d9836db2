"""`evaluate`, `compare`, `sweep` and `fit-mixtures`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import fewvox
from fewvox_cli import options
from fewvox_cli.experiment import OUTPUTS, Experiment
from fewvox_cli.printing import format_table, print_json, say, show

SEARCH = "The search"
VARY = Option(
    metavar="KEY=A,B,C",
    help="Values of a setting, enrol.takes, enrol.seconds, test.seconds or test.condition (clean, "
    "noise, room, telephone, opus). Repeat it for a grid.",
)


@options.with_groups
def evaluate(experiment: Experiment, recipe: options.RecipeName) -> None:
    """Enrol speakers, test them, and measure the errors."""
    with experiment.running(recipe) as (loaded,):
        result = fewvox.evaluate(loaded, experiment.enrol, experiment.test, **experiment.keywords)
    experiment.save(result)
    print_results(result, experiment.as_json)


@options.with_groups
def compare(
    experiment: Experiment,
    recipes: Annotated[
        list[str], Argument(metavar="RECIPE...", help="Registered names or TOML files.")
    ],
    vary: Annotated[list[str] | None, VARY] = None,
    rooms: options.Rooms = None,
    noises: options.Noises = None,
) -> None:
    """Evaluate several recipes, and say which differences are significant."""
    _compare(experiment, recipes, vary, rooms, noises)


@options.with_groups
def sweep(
    experiment: Experiment,
    recipe: options.RecipeName,
    vary: Annotated[list[str], VARY],
    rooms: options.Rooms = None,
    noises: options.Noises = None,
) -> None:
    """Evaluate a recipe over a grid of settings. Run it again to resume."""
    _compare(experiment, [recipe], vary, rooms, noises)


@options.with_groups
def fit_mixtures(
    experiment: Experiment,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE.toml",
            help="Write the fitted recipe here, rather than to standard output.",
            rich_help_panel=OUTPUTS,
        ),
    ] = None,
    recipe: Annotated[
        str, Option(help="The GMM recipe whose rule is fitted.", rich_help_panel=SEARCH)
    ] = "gmm-linear",
    step: Annotated[
        float | None,
        Option(
            help="Seconds between durations: 2, or less if speech is short.", rich_help_panel=SEARCH
        ),
    ] = None,
    max_seconds: Annotated[
        float, Option(help="The longest duration to try.", rich_help_panel=SEARCH)
    ] = 20.0,
    start: Annotated[
        int, Option(help="Mixtures in the middle of the first band.", rich_help_panel=SEARCH)
    ] = 4,
    band: Annotated[
        int, Option(help="Counts tried on each side of the last winner.", rich_help_panel=SEARCH)
    ] = 3,
) -> None:
    """Search for the line from seconds of speech to mixtures, and write it as a recipe."""
    with experiment.running(recipe, output=output) as (loaded,):
        search = fewvox.fit_mixtures(
            experiment.enrol,
            experiment.test,
            recipe=loaded,
            step=step,
            max_seconds=max_seconds,
            start=start,
            band=band,
            **experiment.keywords,
        )
    if output:
        search.save_recipe(output)
    experiment.save(search)
    if output or experiment.as_json:
        print_results(search, experiment.as_json)
        return
    if not experiment.quiet:
        for line in _as_text(search).split("\n"):  # As one message, a long table would be cut.
            say(line)
    show(search.recipe.to_toml(), end="")


def print_results(results: "fewvox.Result | fewvox.Comparison", as_json: bool) -> None:
    """As one line of JSON, or as tables."""
    if as_json:
        print_json(results.to_dict())
    else:
        show(_as_text(results))


def _compare(
    experiment: Experiment,
    recipes: list[str],
    vary: list[str] | None,
    rooms: list[str] | None,
    noises: list[str] | None,
) -> None:
    with experiment.running(*recipes, inputs=[*(rooms or ()), *(noises or ())]) as loaded:
        results = fewvox.compare(
            loaded,
            experiment.enrol,
            experiment.test,
            vary=vary or None,
            rooms=rooms or None,
            noises=noises or None,
            **experiment.keywords,
        )
    experiment.save(results)
    print_results(results, experiment.as_json)


def _as_text(results: "fewvox.Result | fewvox.Comparison") -> str:
    from fewvox.report.tables import tables

    return "\n\n".join(
        "\n".join([format_table(table.headings, table.rows), table.note, *table.caveats])
        for table in tables(results)
    )
