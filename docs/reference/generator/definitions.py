"""Finding where fewvox defines a name.

This reads the source, since at run time an alias has lost its name and its docstring, and imports
under `TYPE_CHECKING` have not happened.
"""

import ast
import inspect
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from importlib.util import find_spec, resolve_name
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, TypeAliasType


class Definition(NamedTuple):
    """A statement that defines a name in a module or a class, with its docstring."""

    module: str
    name: str
    node: ast.ClassDef | ast.FunctionDef | ast.TypeAlias | ast.AnnAssign | ast.Assign
    doc: str

    @property
    def value(self) -> Any:
        """The object itself. Only for a definition at the top of its module."""
        return getattr(import_module(self.module), self.name)

    @property
    def is_type(self) -> bool:
        """Whether it is a class, or an alias such as `list[int]` or `int | str`."""
        return isinstance(self.value, type | TypeAliasType) or hasattr(self.value, "__args__")


def definitions(module: str, within: ast.ClassDef | None = None) -> Iterator[Definition]:
    """What a module, or one of its classes, defines, in order."""
    body = (within or _source(module)).body
    for node, following in pairwise([*body, None]):
        match node:
            case ast.ClassDef(name) | ast.FunctionDef(name):
                yield Definition(module, name, node, ast.get_docstring(node) or "")
            case (
                ast.TypeAlias(ast.Name(name))
                | ast.AnnAssign(ast.Name(name))
                | ast.Assign([ast.Name(name)])
            ):
                yield Definition(module, name, node, _as_docstring(following))


def find(module: str, written: str) -> Definition | str:
    """What a dotted name means in a module: one of fewvox's definitions, or else its full name."""
    name, dot, rest = written.partition(".")
    for each in definitions(module):
        if each.name == name:
            return f"{module}.{written}" if rest else each
    return _follow(_imports(module).get(name, f"builtins.{name}") + dot + rest)


def _follow(full_name: str) -> Definition | str:
    module, *rest = full_name.split(".")
    if module != "fewvox":
        return full_name
    while rest and hasattr(import_module(module), "__path__") and find_spec(f"{module}.{rest[0]}"):
        module += f".{rest.pop(0)}"
    return find(module, ".".join(rest)) if rest else full_name


@cache
def _imports(module: str) -> dict[str, str]:
    """The full name behind each name that a module imports."""
    full_names = {}
    for node in ast.walk(_source(module)):
        match node:
            case ast.Import(aliases):
                for alias in aliases:
                    package = alias.name.partition(".")[0]
                    full_names[alias.asname or package] = alias.name if alias.asname else package
            case ast.ImportFrom(origin, aliases, level):
                relative = "." * level + (origin or "")
                origin = resolve_name(relative, import_module(module).__package__)
                full_names |= {
                    each.asname or each.name: f"{origin}.{each.name}" for each in aliases
                }
    return full_names


@cache
def _source(module: str) -> ast.Module:
    path = Path(inspect.getfile(import_module(module)))
    stub = path.with_suffix(".pyi")  # A lazily loaded package lists its names there.
    return ast.parse((stub if stub.exists() else path).read_text("utf-8"))


def _as_docstring(node: ast.stmt | None) -> str:
    match node:
        case ast.Expr(ast.Constant(str(text))):
            return inspect.cleandoc(text)
    return ""
