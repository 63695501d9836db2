"""What a 3D-Speaker or WeSpeaker file holds: its front end and, if it is CAM++, its weights."""

import math
import threading
import warnings
from functools import lru_cache
from importlib.util import find_spec
from typing import Any, NamedTuple

from fewvox import FewvoxWarning, InputError
from fewvox_plugins.networks.campplus.network import CamPlusPlus
from fewvox_plugins.networks.campplus.reading import read_campplus, resembles_campplus
from fewvox_plugins.networks.finding import NetworkFile
from fewvox_plugins.networks.front_end import FILTERS, FrontEnd, Taper
from fewvox_plugins.networks.operators import Mismatch

TAPERS: dict[str, Taper] = {"3d-speaker": "povey", "wespeaker": "hamming"}
"""The window that each framework trains with."""

_reading = threading.Lock()


class Contents(NamedTuple):
    """`campplus` is None for a file that only onnxruntime can run."""

    front_end: FrontEnd
    campplus: CamPlusPlus | None


def read_network(file: NetworkFile) -> Contents:
    """The file's contents, read once in a process."""
    with _reading:
        return _read(file)


@lru_cache(maxsize=4)
def _read(file: NetworkFile) -> Contents:
    model = _parse(file)
    front_end = _front_end(file, model)
    try:
        return Contents(front_end, read_campplus(model.graph))
    except Mismatch as mismatch:
        is_near = resembles_campplus(model.graph)
        cause = f"does not match CAM++, since {mismatch}" if is_near else "is not CAM++"
    if not find_spec("onnxruntime"):
        raise InputError(f"{file.path}: {cause}; to run it on onnxruntime, install fewvox[neural]")
    if is_near:
        message = f"{file.path}: {cause}; it runs on onnxruntime, on the CPU"
        warnings.warn(message, FewvoxWarning, stacklevel=1)
    return Contents(front_end, None)


def count_weights(file: NetworkFile) -> int:
    """The size of all the file's tensors."""
    return sum(math.prod(tensor.dims) for tensor in _parse(file).graph.initializer)


def _parse(file: NetworkFile) -> Any:
    import onnx
    from google.protobuf.message import DecodeError

    try:
        model = onnx.load_model_from_string(file.read())
    except DecodeError:
        model = onnx.ModelProto()
    if not model.graph.node:
        raise InputError(
            f"{file.path}: is not an ONNX network; it may be another kind of file, "
            "or a download that was cut short"
        )
    return model


def _front_end(file: NetworkFile, model: Any) -> FrontEnd:
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = [each.type.tensor_type for each in model.graph.input if each.name not in weights]
    framework = metadata.get("framework", "")
    if (
        framework not in TAPERS
        or not metadata.get("sample_rate", "").isdecimal()
        or [[axis.dim_value for axis in each.shape.dim[2:]] for each in inputs] != [[FILTERS]]
    ):
        raise InputError(
            f"{file.path}: is not a 3D-Speaker or WeSpeaker network made for sherpa-onnx, "
            f"which names its framework and sample_rate and takes {FILTERS} filter banks"
        )
    unit_range = metadata.get("normalize_samples", "0" if framework == "wespeaker" else "1")
    scale = 2.0**15 if unit_range == "0" else 1.0
    return FrontEnd(int(metadata["sample_rate"]), TAPERS[framework], scale)
