"""Naming a program by its source, so that a later run can skip tracing it.

Tracing costs more than running on a small job. Skipping it is sound only if the trace depends on
nothing but source files and settings, which a package promises with `FEWVOX_SELF_CONTAINED = True`.
"""

import dataclasses
import hashlib
import sys
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import fewvox
from fewvox.interfaces.plugin import Plugin


class _Unknowable(Exception):
    pass


def source_identity(*parts: Any) -> str | None:
    """A text that changes whenever these functions, plugins and numbers might trace otherwise."""
    try:
        return repr([_package_state("fewvox"), *map(_identify, parts)])
    except _Unknowable:
        return None


def _identify(part: Any) -> Any:
    if part is None or type(part) in (bool, int, float, str):
        return part
    if type(part) is tuple:
        return [_identify(item) for item in part]
    if isinstance(part, Plugin):
        fields = [_identify(getattr(part, field.name)) for field in dataclasses.fields(part)]
        return [_identify(type(part)), fields]
    if isinstance(part, type | FunctionType) and "<" not in part.__qualname__:
        package = part.__module__.partition(".")[0]
        return part.__module__, part.__qualname__, _package_state(package)
    raise _Unknowable


def source_digest(name: str) -> str | None:
    """A hash of the source of a top-level module, or of all of a package's. None if it has none,
    as in a notebook."""
    digest = hashlib.sha256()
    for path in (files := _source_files(name)):
        digest.update(path.name.encode() + path.read_bytes())
    return digest.hexdigest() if files else None


def _source_files(name: str) -> list[Path]:
    module = sys.modules.get(name)
    folders = getattr(module, "__path__", ())
    files = [path for folder in folders for path in sorted(Path(folder).rglob("*.py"))]
    return [
        path for path in files or [Path(getattr(module, "__file__", None) or "")] if path.is_file()
    ]


@cache
def _package_state(name: str) -> str:
    package = sys.modules.get(name)
    if not getattr(package, "FEWVOX_SELF_CONTAINED", False) or not hasattr(package, "__path__"):
        raise _Unknowable
    digest = source_digest(name)
    # A file that changed after the import may not be the code that is running. On Windows,
    # st_ctime is when it was created.
    changes = (max(each.st_mtime, each.st_ctime) for each in map(Path.stat, _source_files(name)))
    if not digest or max(changes) > vars(fewvox)["_IMPORTED_AT"]:
        raise _Unknowable
    return digest
