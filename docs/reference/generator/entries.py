"""The API page's entry for one class, function or alias."""

import ast
import inspect

from generator.definitions import Definition, definitions, find
from generator.glossary import Glossary
from generator.signatures import Signatures

SHOWN_SPECIAL_METHODS = ("__init__", "__call__")
INTERNAL = "Internal:"
"""A member whose docstring starts with this is left out."""


def entry(found: Definition, glossary: Glossary) -> list[str]:
    """The paragraphs: a heading, the declaration, the description, and a list of members."""
    label, doc, signatures = glossary.labels[found], found.doc, Signatures(found.module, glossary)
    members: dict[str, str] = {}
    match found.node:
        case ast.ClassDef():
            bases, members = _bases_and_members(found, glossary)
            declaration = f"class {label}({', '.join(bases)})".removesuffix("()")
        case ast.FunctionDef() as function:
            declaration = f"def {signatures.function(function)}"
            if options := _keyword_options(found.module, function):
                _, members = _bases_and_members(options, glossary)
        case assignment:
            declaration = f"{label} = {signatures.annotation(assignment.value)}"
    return [f"### `{label}`", f"`{declaration}`", doc, "\n".join(members.values())]


def _keyword_options(module: str, function: ast.FunctionDef) -> Definition | None:
    """The `TypedDict` in `**options: Unpack[Options]`."""
    match function.args.kwarg:
        case ast.arg(annotation=ast.Subscript(ast.Name("Unpack"), ast.Name(name))):
            options = find(module, name)
            return options if isinstance(options, Definition) else None
    return None


def _bases_and_members(owner: Definition, glossary: Glossary) -> tuple[list[str], dict[str, str]]:
    """A private base is not shown; its bases and members count as the class's own."""
    assert isinstance(owner.node, ast.ClassDef)
    signatures = Signatures(owner.module, glossary)
    bases: list[str] = []
    members: dict[str, str] = {}
    for base in owner.node.bases:
        parent = find(owner.module, ast.unparse(base).partition("[")[0])
        if isinstance(parent, Definition) and parent.name.startswith("_"):
            its_bases, its_members = _bases_and_members(parent, glossary)
            bases, members = bases + its_bases, members | its_members
        else:
            bases.append(signatures.annotation(base))
    for member in filter(_is_shown, definitions(owner.module, owner.node)):
        declaration = _declaration(member, signatures)
        members[member.name] = " ".join([f"- `{declaration}`", *_describe(member, owner).split()])
    return bases, members


def _is_shown(member: Definition) -> bool:
    is_private = member.name.startswith("_") and member.name not in SHOWN_SPECIAL_METHODS
    return not (is_private or member.doc.startswith(INTERNAL) or "setter" in _decorators(member))


def _declaration(member: Definition, signatures: Signatures) -> str:
    match member.node:
        case ast.FunctionDef() as method if _decorators(member) & {"property", "cached_property"}:
            return signatures.variable(member.name, method.returns, None)
        case ast.FunctionDef() as method:
            return signatures.function(method)
        case ast.AnnAssign(_, annotation, default):
            return signatures.variable(member.name, annotation, default)
        case ast.Assign(_, value):
            return signatures.variable(member.name, None, value)
    return f"class {member.name}"


def _describe(member: Definition, owner: Definition) -> str:
    doc = member.doc
    if not doc and isinstance(member.node, ast.FunctionDef) and not member.name.startswith("_"):
        doc = inspect.getdoc(getattr(owner.value, member.name)) or ""  # An override inherits it.
    return f"Required. {doc}" if "abstractmethod" in _decorators(member) else doc


def _decorators(member: Definition) -> set[str]:
    decorators = getattr(member.node, "decorator_list", ())
    return {ast.unparse(each).rpartition(".")[2] for each in decorators}
