"""Signatures as the API page shows them."""

import ast
from enum import Enum
from typing import NamedTuple

from generator.definitions import Definition, find
from generator.glossary import Glossary


class Signatures(NamedTuple):
    """Writes out one module's declarations, and tells the glossary of each type in them."""

    module: str
    glossary: Glossary

    def function(self, node: ast.FunctionDef) -> str:
        given = node.args
        positional = [*given.posonlyargs, *given.args]
        defaults = [*[None] * (len(positional) - len(given.defaults)), *given.defaults]
        parts = list(map(self._parameter, positional, defaults, strict=True))
        if given.posonlyargs:
            parts.insert(len(given.posonlyargs), "/")
        if given.vararg or given.kwonlyargs:
            parts.append(f"*{self._parameter(given.vararg)}" if given.vararg else "*")
        parts += map(self._parameter, given.kwonlyargs, given.kw_defaults, strict=True)
        if given.kwarg:
            parts.append(f"**{self._parameter(given.kwarg)}")
        generic = f"[{', '.join(map(ast.unparse, node.type_params))}]" if node.type_params else ""
        return f"{node.name}{generic}({', '.join(parts)}) -> {self.annotation(node.returns)}"

    def variable(self, name: str, annotation: ast.expr | None, default: ast.expr | None) -> str:
        text = f"{name}: {self.annotation(annotation)}" if annotation else name
        default = _field_default(default)
        return f"{text} = {self._value(default)}" if default else text

    def annotation(self, node: ast.expr | None) -> str:
        """Without quotes or `Annotated`, and with each type under its label."""
        match node:
            case None:
                return "None"
            case ast.Constant(str(quoted)):
                return self.annotation(ast.parse(quoted, mode="eval").body)
            case ast.Name() | ast.Attribute():
                return self.glossary.mention(self.module, ast.unparse(node))
            case ast.BinOp(left, ast.BitOr(), right):
                return f"{self.annotation(left)} | {self.annotation(right)}"
            case ast.List(items):
                return f"[{', '.join(map(self.annotation, items))}]"
            case ast.Subscript(generic, ast.Tuple([_, *_] as items)):
                return self._generic(generic, items)
            case ast.Subscript(generic, item):
                return self._generic(generic, [item])
            case ast.Call(kind, arguments, keywords):
                return ast.unparse(ast.Call(ast.Name(self.annotation(kind)), arguments, keywords))
        return ast.unparse(node)

    def _parameter(self, parameter: ast.arg, default: ast.expr | None = None) -> str:
        return self.variable(parameter.arg, parameter.annotation, default)

    def _generic(self, generic: ast.expr, items: list[ast.expr]) -> str:
        match find(self.module, ast.unparse(generic)):
            case "typing.Annotated":
                return self.annotation(items[0])
            case "typing.Literal":
                shown = list(map(self._value, items))
            case str(origin) if origin.startswith("jaxtyping."):
                array, shape = items
                shown = [self.annotation(array), ast.unparse(shape)]
            case _:
                shown = list(map(self.annotation, items))
        return f"{self.annotation(generic)}[{', '.join(shown)}]"

    def _value(self, node: ast.expr) -> str:
        """A constant is shown as its value, and a type under its label."""
        match node:
            case ast.Attribute(owner, member) if self._is_own_type(owner):
                return f"{self.annotation(owner)}.{member}"
            case ast.Call(kind) | kind if self._is_own_type(kind):
                return self.annotation(node)
        found = self._definition(node)
        if not found or callable(found.value):
            return ast.unparse(node)
        if isinstance(constant := found.value, Enum):
            enum = type(constant)
            return f"{self.glossary.mention(enum.__module__, enum.__name__)}.{constant.name}"
        return repr(constant)

    def _definition(self, node: ast.expr) -> Definition | None:
        found = find(self.module, ast.unparse(node))
        return found if isinstance(found, Definition) else None

    def _is_own_type(self, node: ast.expr) -> bool:
        found = self._definition(node)
        return found is not None and found.is_type


def _field_default(node: ast.expr | None) -> ast.expr | None:
    """The default within a `field(...)`. Any other expression is its own default."""
    match node:
        case ast.Call(ast.Name("field") | ast.Attribute(_, "field"), _, keywords):
            given = {each.arg: each.value for each in keywords}
            factory = given.get("default_factory")
            return ast.Call(factory, [], []) if factory else given.get("default")
    return node
