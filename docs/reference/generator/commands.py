"""The page of commands, from their help."""

import inspect
from collections.abc import Iterator
from typing import Any

import typer

from fewvox_cli.main import app
from generator.markdown import table

ROOT_COMMAND = typer.main.get_command(app)


def paragraphs() -> Iterator[str]:
    yield "# Commands"
    yield (
        "Results go to standard output, and progress and messages to standard error. The exit "
        "status is 0 on success, 1 when `verify` rejects, 2 for a usage, input or plugin error, "
        "3 for an internal one, 130 after Ctrl-C, and 141 if the output's reader has gone. Both "
        "streams are UTF-8. `FEWVOX_TRACEBACK=1` adds the traceback to an error."
    )
    yield from _command_and_subcommands("fewvox", ROOT_COMMAND)


def _command_and_subcommands(name: str, command: Any) -> Iterator[str]:
    shown = [parameter for parameter in command.params if not parameter.hidden]
    shown.sort(key=lambda each: each.param_type_name)
    arguments = [_spelling(each) for each in shown if each.param_type_name == "argument"]
    yield f"## `{' '.join([name, *arguments])}`"
    yield inspect.cleandoc(command.help or "")
    yield table(
        ["Argument or option", "Default", "Meaning"],
        [(f"`{_spelling(each)}`", _default_of(each), each.help or "") for each in shown],
    )
    for subname, subcommand in getattr(command, "commands", {}).items():
        if not subcommand.hidden:
            yield from _command_and_subcommands(f"{name} {subname}", subcommand)


def _spelling(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        value = parameter.metavar or parameter.name.upper()
        return value if parameter.required else f"[{value}]"
    return parameter.get_help_record(typer.Context(ROOT_COMMAND))[0]


def _default_of(parameter: Any) -> str:
    if parameter.required:
        return "required"
    unset = parameter.default is None or parameter.default is False
    return "" if unset else f"`{parameter.default}`"
