"""Saving any plugin's pytree as safetensors, with its structure in JSON and no pickle."""

import dataclasses
import json
import sys
import zlib
from functools import cache, partial, reduce
from typing import Any, NoReturn

import equinox as eqx
import numpy as np
import safetensors.numpy

from fewvox.core.errors import InputError, PluginError
from fewvox.core.pytrees import ARRAYS
from fewvox.core.tags import tag_of, tagged

STRUCTURE, CHECKSUM = "structure", "checksum"
HALVED_FROM = 4096
"""Only arrays this large are worth the precision that float16 costs."""

DTYPES = {
    "bool": "BOOL",
    **{
        f"{kind}{bits}": f"{kind[0].upper()}{bits}"
        for kind in ("int", "uint")
        for bits in (8, 16, 32, 64)
    },
    **{f"float{bits}": f"F{bits}" for bits in (16, 32, 64)},
    "bfloat16": "BF16",
    "float8_e4m3fn": "F8_E4M3",
    "float8_e5m2": "F8_E5M2",
    "complex64": "C64",
}
"""The types that can be saved, with their codes in safetensors, whose own reader lacks some."""
_BY_CODE = {code: np.dtype(name) for name, code in DTYPES.items()}


class UnknownStateError(PluginError):
    """Stored state names a class or a function that no loaded plugin has."""


def dump_state(tree: Any, *, half: bool = False, checksum: bool = True) -> bytes:
    """Serialises a pytree. `half` stores large float32 arrays as float16, where they fit.
    Leave out the `checksum` only if the bytes are kept under another."""
    arrays: dict[str, np.ndarray] = {}

    def encode(node: Any) -> Any:
        if node is None or type(node) in (bool, int, float, str):
            return node
        if isinstance(node, ARRAYS):
            if str(node.dtype) not in DTYPES:
                raise PluginError(
                    f"cannot save an array of {node.dtype}; use one of {', '.join(DTYPES)}"
                )
            name, array = str(len(arrays)), np.asarray(node, order="C")
            arrays[name] = array.astype(np.float16) if half and _fits_half(array) else array
            return {"array": name, "dtype": array.dtype.name}
        kind: Any = type(node)
        if (fields := _fields(kind)) is not None:
            return {
                "class": tag_of(kind) or f"{kind.__module__}:{kind.__qualname__}",
                "fields": {field: encode(getattr(node, field)) for field in fields},
            }
        if type(node) in (tuple, list):
            return {type(node).__name__: [encode(item) for item in node]}
        if type(node) is dict:
            return {"dict": [[encode(key), encode(item)] for key, item in node.items()]}
        if isinstance(node, np.dtype):
            return {"dtype": node.name}
        if isinstance(node, eqx.nn.State):
            return {"layer_state": encode(node.tree_flatten()[::-1])}
        if isinstance(node, partial):
            return {"partial": encode((node.func, node.args, node.keywords))}
        if tag := tag_of(node):
            return {"function": tag}
        if callable(node):
            raise PluginError(
                f"cannot save the function {getattr(node, '__name__', node)}: take it from jax.nn, "
                'or define it at the top level under @fewvox.stored_as("mine.name")'
            )
        raise PluginError(
            f"cannot save a {kind.__name__}: learnt state may hold only arrays, numbers, strings "
            "and functions, within dicts, tuples, lists, named tuples and Equinox modules"
        )

    arrays[STRUCTURE] = np.frombuffer(json.dumps(encode(tree)).encode(), np.uint8)
    if checksum:
        arrays[CHECKSUM] = _checksum(arrays)
    return safetensors.numpy.save(arrays)


def load_state(data: bytes) -> Any:
    """The pytree that `dump_state` wrote, with NumPy leaves. It imports and runs nothing."""

    def decode(node: Any) -> Any:
        match node:
            case {"array": name, "dtype": dtype}:
                return arrays[name].astype(dtype, copy=False)
            case {"class": name, "fields": fields}:
                return _rebuild(name, {field: decode(item) for field, item in fields.items()})
            case {"function": tag}:
                return tagged(tag) or _refuse(tag)
            case {"partial": parts}:
                function, arguments, keywords = decode(parts)
                return partial(function, *arguments, **keywords)
            case {"layer_state": items}:
                return eqx.nn.State.tree_unflatten(*decode(items))
            case {"dtype": name}:
                return np.dtype(name)
            case {"tuple": items}:
                return tuple(map(decode, items))
            case {"list": items}:
                return list(map(decode, items))
            case {"dict": items}:
                return {decode(key): decode(item) for key, item in items}
        return node

    try:
        arrays = {
            name: np.frombuffer(view["data"], _BY_CODE[view["dtype"]]).reshape(view["shape"])
            for name, view in safetensors.deserialize(data)
        }
        if (stated := arrays.pop(CHECKSUM, None)) is not None and stated != _checksum(arrays):
            raise ValueError("the checksum differs")
        return decode(json.loads(arrays[STRUCTURE].tobytes()))
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError("the stored arrays are damaged, or were not written by fewvox") from error


def _checksum(arrays: dict[str, np.ndarray]) -> np.ndarray:
    """The CRC-32 of each array's name, type, shape and bytes, in order of name."""
    total = 0
    for name, array in sorted(arrays.items()):
        total = zlib.crc32(json.dumps([name, array.dtype.name, array.shape]).encode(), total)
        total = zlib.crc32(array.reshape(-1).view(np.uint8).data, total)
    return np.array(total, np.uint32)


def _fits_half(array: np.ndarray) -> bool:
    large = array.dtype == np.float32 and array.size >= HALVED_FROM
    return large and bool(np.abs(array).max() < np.finfo(np.float16).max)


@cache
def _fields(kind: Any) -> dict[str, Any] | None:
    """The fields of an Equinox module or a named tuple, with their defaults or `MISSING`."""
    if isinstance(kind, type) and issubclass(kind, eqx.Module):
        return {field.name: field.default for field in dataclasses.fields(kind)}
    if isinstance(kind, type) and issubclass(kind, tuple) and hasattr(kind, "_fields"):
        return dict.fromkeys(kind._fields, dataclasses.MISSING) | vars(kind).get(
            "_field_defaults", {}
        )
    return None


def _rebuild(name: str, stored: dict[str, Any]) -> Any:
    """An instance, without running its constructor. A field added since takes its default."""
    kind = tagged(name) or _untagged(name)
    declared = _fields(kind) if isinstance(kind, type) else None
    if declared is None or len(fields := declared | stored) > len(declared):
        _refuse(name)
    if any(value is dataclasses.MISSING for value in fields.values()):
        _refuse(name)
    if issubclass(kind, tuple):
        return tuple.__new__(kind, fields.values())
    instance = object.__new__(kind)
    instance.__dict__.update(fields)
    return instance


def _untagged(name: str) -> Any:
    module, _, path = name.partition(":")
    scope: Any = sys.modules.get(module)
    return reduce(
        lambda owner, part: getattr(owner, "__dict__", {}).get(part), path.split("."), scope
    )


def _refuse(name: str) -> NoReturn:
    raise UnknownStateError(
        f"the stored state needs {name}, from a plugin that is missing or changed"
    )
