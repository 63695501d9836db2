"""Saving any plugin's pytree as safetensors, with its structure in JSON and no pickle."""

import dataclasses
import json
import sys
import zlib
from functools import reduce
from typing import Any

import equinox as eqx
import jax
import numpy as np
import safetensors.numpy

from fewvox.core.errors import InputError, PluginError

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


def dump_state(tree: Any, *, half: bool = False, checksum: bool = True) -> bytes:
    """Serialises a pytree. `half` stores large float32 arrays as float16, where they fit.
    Leave out the `checksum` only if the bytes are kept under another."""
    arrays: dict[str, np.ndarray] = {}

    def encode(node: Any) -> Any:
        if node is None or type(node) in (bool, int, float, str):
            return node
        if isinstance(node, np.ndarray | np.generic | jax.Array):
            if str(node.dtype) not in DTYPES:
                raise PluginError(
                    f"cannot save an array of {node.dtype}; use one of {', '.join(DTYPES)}"
                )
            name, array = str(len(arrays)), np.asarray(node, order="C")
            arrays[name] = array.astype(np.float16) if half and _fits_half(array) else array
            return {"array": name, "dtype": array.dtype.name}
        if fields := _fields(type(node)):
            return {
                "class": f"{type(node).__module__}:{type(node).__qualname__}",
                "fields": {field: encode(getattr(node, field)) for field in fields},
            }
        if type(node) in (tuple, list):
            return {type(node).__name__: [encode(item) for item in node]}
        if type(node) is dict:
            return {"dict": [[encode(key), encode(item)] for key, item in node.items()]}
        raise PluginError(
            f"cannot save a {type(node).__name__}: learnt state may hold only arrays, numbers and "
            "strings, within dicts, tuples, lists, named tuples and Equinox modules"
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


def _fields(kind: Any) -> tuple[str, ...]:
    """The field names of an Equinox module or a named tuple; none for any other type."""
    if isinstance(kind, type) and issubclass(kind, eqx.Module):
        return tuple(field.name for field in dataclasses.fields(kind))
    if isinstance(kind, type) and issubclass(kind, tuple):
        return getattr(kind, "_fields", ())
    return ()


def _rebuild(name: str, fields: dict[str, Any]) -> Any:
    module, _, path = name.partition(":")
    scope: Any = sys.modules.get(module)
    kind = reduce(
        lambda owner, part: getattr(owner, "__dict__", {}).get(part), path.split("."), scope
    )
    if not fields or set(_fields(kind)) != fields.keys():
        raise PluginError(
            f"the stored state needs {name}, from a plugin that is missing or changed"
        )
    if issubclass(kind, tuple):
        return tuple.__new__(kind, [fields[field] for field in _fields(kind)])
    instance = object.__new__(kind)
    instance.__dict__.update(fields)
    return instance
