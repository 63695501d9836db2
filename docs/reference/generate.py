"""Writes the reference pages from the code: `python docs/reference/generate.py`."""

import ast
import inspect
import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from types import ModuleType
from typing import Any

import msgspec
import typer

import fewvox
import fewvox_plugins
from fewvox.experiments.evaluation import Options
from fewvox.registry.catalogue import describe_parts, describe_recipes
from fewvox.registry.recipes.settings import Setting, settings_of
from fewvox_cli.main import app

HERE = Path(__file__).parent
ROOT_COMMAND = typer.main.get_command(app)
NOTE = "<!-- Written by generate.py from the code. -->"


def pages() -> dict[str, str]:
    """Each page's text, by file name."""
    return {
        f"{name}.md": "\n\n".join([NOTE, *filter(None, paragraphs())]) + "\n"
        for name, paragraphs in {"commands": commands, "settings": settings, "api": api}.items()
    }


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [[" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in rows]
    ruled = [header, ["---"] * len(header), *lines] if lines else []
    return "\n".join(f"| {' | '.join(line)} |" for line in ruled)


def commands() -> Iterator[str]:
    yield "# Commands"
    yield (
        "Results go to standard output, and progress and messages to standard error. The exit "
        "status is 0 on success, 1 when `verify` rejects, 2 for a usage, input or plugin error, "
        "3 for an internal one, 130 after Ctrl-C, and 141 if the output's reader has gone. Both "
        "streams are UTF-8. `FEWVOX_TRACEBACK=1` adds the traceback to an error."
    )
    yield from command_and_subcommands("fewvox", ROOT_COMMAND)


def command_and_subcommands(name: str, command: Any) -> Iterator[str]:
    shown = [parameter for parameter in command.params if not parameter.hidden]
    shown.sort(key=lambda each: each.param_type_name)
    arguments = [spelling(each) for each in shown if each.param_type_name == "argument"]
    yield f"## `{' '.join([name, *arguments])}`"
    yield inspect.cleandoc(command.help or "")
    yield table(
        ["Argument or option", "Default", "Meaning"],
        [(f"`{spelling(each)}`", default_of(each), each.help or "") for each in shown],
    )
    for subname, subcommand in getattr(command, "commands", {}).items():
        if not subcommand.hidden:
            yield from command_and_subcommands(f"{name} {subname}", subcommand)


def spelling(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        value = parameter.metavar or parameter.name.upper()
        return value if parameter.required else f"[{value}]"
    return parameter.get_help_record(typer.Context(ROOT_COMMAND))[0]


def default_of(parameter: Any) -> str:
    if parameter.required:
        return "required"
    unset = parameter.default is None or parameter.default is False
    return "" if unset else f"`{parameter.default}`"


def settings() -> Iterator[str]:
    registry = fewvox.Registry()
    registry.register(fewvox_plugins, "fewvox")
    yield "# Recipes and settings"
    yield (
        "Change a setting in a recipe file, or for one run with `--set model.states=7`. "
        "`fewvox recipes NAME` prints a recipe with every value, and `fewvox plugins` lists "
        "these parts with any that you have installed."
    )
    yield "## Recipes"
    yield table(
        ["Recipe", "Text-dependent", "What"],
        [
            (f"`{each['name']}`", "yes" if each["text_dependent"] else "no", each["description"])
            for each in describe_recipes(registry)
        ],
    )
    for before, part in pairwise([{}, *describe_parts(registry)]):
        if part["kind"] != before.get("kind"):
            yield f"## {part['kind'].replace('_', ' ').capitalize()}s"
        yield f"### `{part['name']}`"
        yield part["description"]
        declared = settings_of(registry.get(part["kind"], part["name"]))
        yield table(
            ["Setting", "Default", "Allowed", "Meaning"],
            [
                (
                    f"`{key}`",
                    f"`{toml(each['default'])}`",
                    allowed(declared[key]),
                    each["description"],
                )
                for key, each in part["settings"].items()
            ],
        )


def toml(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key} = {toml(each)}' for key, each in value.items())} }}"
    return "unset" if value is None else json.dumps(value)


def allowed(setting: Setting) -> str:
    if setting.kind:
        return f"a {setting.kind.replace('_', ' ')}"
    kind = msgspec.inspect.type_info(setting.hint)
    kind = getattr(kind, "type", kind)
    if choices := getattr(kind, "values", None):
        return ", ".join(f"`{choice}`" for choice in choices)
    low, high = getattr(kind, "ge", None), getattr(kind, "le", None)
    return "" if low is None or high is None else f"{low:g} to {high:g}"


def api() -> Iterator[str]:
    public = {name: getattr(fewvox, name) for name in sorted(fewvox.__all__, key=str.lower)}
    yield "# Python API"
    yield (
        "Every name here is imported from `fewvox`. [Writing a plugin](../plugins.md) shows the "
        "interfaces and kernels in use."
    )
    yield from module_members("fewvox", public)
    for name, module in public.items():
        if isinstance(module, ModuleType):
            own = [key for key, value in vars(module).items() if is_defined_in(module, key, value)]
            members = {key: getattr(module, key) for key in getattr(module, "__all__", own)}
            yield from module_members(f"fewvox.{name}", members, module.__doc__ or "")


def is_defined_in(module: ModuleType, name: str, value: Any) -> bool:
    return name[0] != "_" and getattr(value, "__module__", None) == module.__name__


def module_members(module: str, members: dict[str, Any], introduction: str = "") -> Iterator[str]:
    yield f"## `{module}`"
    yield introduction.strip()
    constants = {name: value for name, value in members.items() if isinstance(value, int | float)}
    yield table(["Constant", "Value"], [(f"`{n}`", f"{value:g}") for n, value in constants.items()])
    for name, value in members.items():
        if inspect.isclass(value) or inspect.isfunction(inspect.unwrap(value)):
            node = definition(value)
            yield f"### `{name}`"
            yield f"`{declaration(node)}`"
            yield ast.get_docstring(node) or ""
            if isinstance(node, ast.ClassDef):
                yield "\n".join(class_members(node))
            elif "Unpack[Options]" in declaration(node):
                yield "\n".join(class_members(definition(Options)))


def definition(value: Any) -> Any:
    return ast.parse(inspect.getsource(value)).body[0]


def class_members(owner: ast.ClassDef) -> Iterator[str]:
    for node, following in pairwise([*owner.body, None]):
        if isinstance(node, ast.FunctionDef) and (node.name[0] != "_" or node.name == "__init__"):
            text, note = declaration(node).removeprefix("def "), ast.get_docstring(node)
            if "abstractmethod" in map(ast.unparse, node.decorator_list):
                note = f"Required. {note}"
        elif isinstance(node, ast.AnnAssign) and ast.unparse(node)[0] != "_":
            text = ast.unparse(node)
            note = ast.literal_eval(following.value) if isinstance(following, ast.Expr) else None
        else:
            continue
        yield " ".join([f"- `{text}`", *(note or "").split()])


def declaration(node: ast.ClassDef | ast.FunctionDef) -> str:
    if isinstance(node, ast.ClassDef):
        return f"class {node.name}({', '.join(map(ast.unparse, node.bases))})".removesuffix("()")
    returns = ast.unparse(node.returns) if node.returns else "None"
    if {"property", "cached_property"} & set(map(ast.unparse, node.decorator_list)):
        return f"{node.name}: {returns}"
    return f"def {node.name}({ast.unparse(node.args)}) -> {returns}"


if __name__ == "__main__":
    for file_name, text in pages().items():
        (HERE / file_name).write_text(text, encoding="utf-8")
