"""`plugins` and `recipes`: what is installed, and whether it conforms."""

import json
from typing import Annotated

import typer

import fewvox
from fewvox.core.text import printable
from fewvox_cli import options
from fewvox_cli.context import with_plugins, working
from fewvox_cli.printing import print_json, print_table, show

plugins_app = typer.Typer(invoke_without_command=True)


@plugins_app.callback()
def plugins(
    context: typer.Context, files: options.Plugins = None, as_json: options.Json = False
) -> None:
    """List the installed parts, such as features, models and clusterers, with their settings."""
    if context.invoked_subcommand:
        return
    from fewvox.registry.catalogue import describe_parts

    with with_plugins(files) as registry:
        parts = describe_parts(registry)
    if as_json:
        print_json({"parts": parts})
        return
    for part in parts:
        show(f"{part['kind']} {part['name']} (from {part['plugin']}): {part['description']}")
        for name, setting in part["settings"].items():
            show(f"    {name + ' = ' + json.dumps(setting['default']):34} {setting['description']}")
        show()


@plugins_app.command()
def check(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="A part, such as a model, or a recipe.")],
    kind: Annotated[
        str | None, typer.Option(help="Check only the part of this kind, such as model.")
    ] = None,
    settings: options.Settings = None,
    files: options.Plugins = None,
    device: options.Device = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Run the conformance suite on a part, and say what to change."""
    listed_earlier = context.parent.params["files"] if context.parent else ()
    outcomes = []
    with working([*(listed_earlier or ()), *(files or ())], device, quiet=True) as registry:
        for outcome in fewvox.testing.check_plugin(
            name, kind=kind, settings=settings, registry=registry
        ):
            outcomes.append(outcome)
            if not as_json and (outcome.problem or not quiet):
                show(printable(str(outcome)))
    failed = [outcome for outcome in outcomes if outcome.problem]
    if as_json:
        print_json({"passed": not failed, "checks": [each._asdict() for each in outcomes]})
    if failed:
        raise fewvox.PluginError(f"{name} failed {len(failed)} of {len(outcomes)} checks")


def recipes(
    name: Annotated[str | None, typer.Argument(help="A recipe to print as TOML.")] = None,
    settings: options.Settings = None,
    files: options.Plugins = None,
    as_json: options.Json = False,
) -> None:
    """List the recipes, or print one with all its settings."""
    from fewvox.registry.catalogue import describe_recipes

    with with_plugins(files) as registry:
        if name and as_json:
            print_json(fewvox.load_recipe(name, settings, registry).table)
        elif name:
            show(fewvox.load_recipe(name, settings, registry).to_toml(), end="")
        elif as_json:
            print_json({"recipes": describe_recipes(registry)})
        else:
            rows = [
                (r["name"], "a phrase" if r["text_dependent"] else "any speech", r["description"])
                for r in describe_recipes(registry)
            ]
            print_table(["recipe", "for", "description"], rows)
