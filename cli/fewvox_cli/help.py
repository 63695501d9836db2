"""Typer's help, without the type that it shows beside each flag."""

from typing import Any

from typer.core import TyperGroup

HELP_OPTION: dict[str, Any] = {"help_option_names": ["-h", "--help"]}


class Commands(TyperGroup):
    """The root command. A flag takes no value, so `<bool>` beside it would mislead."""

    def make_context(self, *arguments: Any, **keywords: Any) -> Any:
        _hide_flag_types(self)
        return super().make_context(*arguments, **keywords)


def _hide_flag_types(command: Any) -> None:
    for parameter in command.get_params(command.context_class(command, **HELP_OPTION)):
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    for subcommand in getattr(command, "commands", {}).values():
        _hide_flag_types(subcommand)
