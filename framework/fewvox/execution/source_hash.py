"""Identifying a program by a hash of its source, so that a later run can skip tracing it.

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
    files = _source_files(name)
    return _digest(files) if files else None


def _source_files(name: str) -> list[Path]:
    module = sys.modules.get(name)
    if folders := getattr(module, "__path__", None):
        files = [path for folder in folders for path in sorted(Path(folder).rglob("*.py"))]
    else:
        files = [Path(getattr(module, "__file__", None) or "")]
    return [path for path in files if path.is_file()]


def _digest(files: list[Path]) -> str:
    digest = hashlib.sha256()
    for path in files:
        digest.update(path.name.encode() + path.read_bytes())
    return digest.hexdigest()


@cache
def _package_state(name: str) -> str:
    package = sys.modules.get(name)
    if not getattr(package, "FEWVOX_SELF_CONTAINED", False) or not hasattr(package, "__path__"):
        raise _Unknowable
    digest = _digest(files := _source_files(name))
    # A file that changed after the import may not be the code that is running. On Windows,
    # st_ctime is when it was created.
    changes = (max(each.st_mtime, each.st_ctime) for each in map(Path.stat, files))
    if not files or max(changes) > vars(fewvox)["_IMPORTED_AT"]:
        raise _Unknowable
    return digest
