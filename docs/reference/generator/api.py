"""The page of the Python API: the public names, and then every type that they lead to."""

import inspect
from collections.abc import Iterator
from importlib import import_module
from itertools import chain
from types import ModuleType

import fewvox
from generator.definitions import Definition, definitions, find
from generator.entries import entry
from generator.glossary import STANDARD_MODULES, Glossary
from generator.markdown import table

ALSO_PUBLIC = {"fewvox.audio": ["load_audio"]}
"""Public names in modules that are otherwise internal."""


def paragraphs() -> Iterator[str]:
    public = _public_definitions()
    glossary = Glossary(chain.from_iterable(public.values()))
    yield "# Python API"
    yield (
        "Each name is imported from the module that heads its section. "
        "[Writing a plugin](../plugins.md) shows the interfaces and kernels in use."
    )
    for module, members in public.items():
        yield from _module_section(module, members, glossary)
    yield from _own_types(glossary)
    yield from _outside_types(glossary)


def _public_definitions() -> dict[str, list[Definition]]:
    names = {"fewvox": sorted(_exports(fewvox), key=str.lower), **ALSO_PUBLIC}
    for name in names["fewvox"]:
        if isinstance(module := getattr(fewvox, name), ModuleType):
            names[module.__name__] = _exports(module)
    return {
        module: [found for name in listed if isinstance(found := find(module, name), Definition)]
        for module, listed in names.items()
    }


def _exports(module: ModuleType) -> list[str]:
    """Its `__all__`, or else its public functions and classes."""
    if hasattr(module, "__all__"):
        return module.__all__
    own = definitions(module.__name__)
    return [each.name for each in own if callable(each.value) and not each.name.startswith("_")]


def _module_section(module: str, members: list[Definition], glossary: Glossary) -> Iterator[str]:
    yield f"## `{module}`"
    if module != "fewvox":
        yield inspect.getdoc(import_module(module)) or ""
    numbers = [each for each in members if type(each.value) in (int, float)]
    yield table(["Constant", "Value"], [(f"`{each.name}`", f"{each.value:g}") for each in numbers])
    for each in members:
        if each not in numbers:
            yield from entry(each, glossary)


def _own_types(glossary: Glossary) -> Iterator[str]:
    entries = {glossary.labels[each]: entry(each, glossary) for each in glossary.undefined()}
    yield "## Types"
    yield "The API above returns or accepts these, but they are not imported from `fewvox`."
    for label in sorted(entries, key=str.lower):
        yield from entries[label]


def _outside_types(glossary: Glossary) -> Iterator[str]:
    yield "## Types from other packages"
    yield (
        "`Float[Array, 'frames dim']` is a JAX array of floats with those axes. `*batch` is any "
        "number of axes, and `#` allows broadcasting. Names that are not listed are Python's own, "
        f"from {', '.join(f'`{module}`' for module in STANDARD_MODULES)}."
    )
    yield table(
        ["Names", "From"],
        [
            (", ".join(f"`{name}`" for name in sorted(names)), f"`{module}`")
            for module, names in sorted(glossary.outside.items())
        ],
    )
