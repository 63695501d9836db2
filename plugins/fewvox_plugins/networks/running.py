"""A network made for sherpa-onnx, loaded once in each process and run on many threads."""

import threading
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from jaxtyping import Float

from fewvox import InputError
from fewvox_plugins.features.mfcc import FULL_SCALE
from fewvox_plugins.networks.filter_banks import FILTERS, Taper, filter_banks
from fewvox_plugins.networks.finding import NetworkFile, import_extra

TAPERS: dict[str, Taper] = {"3d-speaker": "povey", "wespeaker": "hamming"}
"""The window that each framework trains with."""
FEWEST_FRAMES = 20
"""A shorter clip is repeated: after a network's strides, its deviation over time would be 0/0."""
FATAL_ONLY = 4

_loading = threading.Lock()


@dataclass(frozen=True)
class Network:
    """An onnxruntime session, and the front end that the file's metadata asks for."""

    session: Any
    sample_rate: int
    scale: float
    taper: Taper

    def embed(self, samples: np.ndarray) -> Float[np.ndarray, " dim"]:
        """The embedding of one clip, whose samples run from −1 to 1."""
        banks = filter_banks(samples * self.scale, self.sample_rate, self.taper)
        # Both frameworks train on this, though WeSpeaker's files do not say so.
        banks -= banks.mean(0)
        banks = np.resize(banks, (1, max(len(banks), FEWEST_FRAMES), FILTERS))
        return self.session.run(None, {self.session.get_inputs()[0].name: banks})[0][0]


def load(file: NetworkFile) -> Network:
    """The network in that file."""
    with _loading:
        return _load(file)


@lru_cache(maxsize=4)
def _load(file: NetworkFile) -> Network:
    session = _open_session(file)
    metadata = session.get_modelmeta().custom_metadata_map
    framework, rate = metadata.get("framework"), metadata.get("sample_rate", "")
    takes_banks = [tensor.shape[2:] for tensor in session.get_inputs()] == [[FILTERS]]
    if framework not in TAPERS or not rate.isdecimal() or not takes_banks:
        raise InputError(
            f"{file.path}: is not a 3D-Speaker or WeSpeaker network made for sherpa-onnx, "
            f"which names its framework and sample_rate and takes {FILTERS} filter banks"
        )
    whole_numbers = metadata.get("normalize_samples", str(int(framework != "wespeaker"))) == "0"
    return Network(session, int(rate), FULL_SCALE if whole_numbers else 1.0, TAPERS[framework])


def _open_session(file: NetworkFile) -> Any:
    runtime = import_extra("onnxruntime")
    options = runtime.SessionOptions()
    # The pipeline gives each core a clip of its own, which beats sharing out one clip's layers.
    options.intra_op_num_threads = 1
    options.log_severity_level = FATAL_ONLY
    try:
        return runtime.InferenceSession(file.path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # Its errors have no base class of their own.
        raise InputError(
            f"{file.path}: cannot be read as an ONNX network ({type(error).__name__}); "
            "it may be another kind of file, or a download that was cut short"
        ) from error
