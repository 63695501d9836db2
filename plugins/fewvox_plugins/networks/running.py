"""A network made for sherpa-onnx, loaded once in each process and run on many threads."""

import threading
import zlib
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from jaxtyping import Float

from fewvox import InputError, atomic_write
from fewvox_plugins.networks import rewriting
from fewvox_plugins.networks.filter_banks import FILTERS, Taper, filter_banks
from fewvox_plugins.networks.finding import NetworkFile, digest, import_extra

TAPERS: dict[str, Taper] = {"3d-speaker": "povey", "wespeaker": "hamming"}
"""The window that each framework trains with."""
FEWEST_FRAMES = 20
"""A shorter clip is repeated: after a network's strides, its deviation over time would be 0/0."""
PROBE_FRAMES = 400
"""Two whole segments of CAM++, on which every release of onnxruntime agrees."""
LEAST_AGREEMENT = 0.995
LOG_FATAL_ONLY = 4

_loading = threading.Lock()


@dataclass(frozen=True)
class Network:
    """An onnxruntime session, and the front end that the file's metadata asks for."""

    session: Any
    sample_rate: int
    scale: float
    taper: Taper

    def embed(self, samples: np.ndarray) -> Float[np.ndarray, " dim"]:
        """The unit-length embedding of one clip, whose samples run from −1 to 1."""
        banks = filter_banks(samples * self.scale, self.sample_rate, self.taper)
        # Both frameworks train on this, though WeSpeaker's files do not say so.
        banks -= banks.mean(0)
        return _run(self.session, np.resize(banks, (max(len(banks), FEWEST_FRAMES), FILTERS)))


def load(file: NetworkFile, int8: bool) -> Network:
    """The network in that file. `int8` affects only CAM++."""
    with _loading:
        return _load(file, int8)


@lru_cache(maxsize=4)
def _load(file: NetworkFile, int8: bool) -> Network:
    session = _open_rewritten(file, int8)
    metadata = session.get_modelmeta().custom_metadata_map
    framework = metadata["framework"]
    unit_range = metadata.get("normalize_samples", "0" if framework == "wespeaker" else "1")
    scale = 2.0**15 if unit_range == "0" else 1.0
    return Network(session, int(metadata["sample_rate"]), scale, TAPERS[framework])


def _open_rewritten(file: NetworkFile, int8: bool) -> Any:
    """A rewrite is used, and kept for the next process, only if it agrees with the original."""
    stem = f"{digest(file)}-{rewriting.VERSION}-{'int8' if int8 else 'float'}"
    folder = platformdirs.user_cache_path("fewvox") / "networks"

    def path_of(network: bytes) -> Path:
        """The name ends in a checksum, since a damaged weight would still load."""
        return folder / f"{stem}-{zlib.crc32(network):08x}.onnx"

    for kept in folder.glob(f"{stem}-*.onnx"):
        with suppress(OSError, InputError):
            if kept == path_of(kept.read_bytes()):
                return _open_checked(kept)
    original = _open_checked(file.path)
    rewritten = rewriting.rewrite(file.path, int8)
    session = rewritten and _open(rewritten)
    probe = np.random.default_rng(0).standard_normal((PROBE_FRAMES, FILTERS), np.float32)
    if not (
        rewritten and session and _run(session, probe) @ _run(original, probe) > LEAST_AGREEMENT
    ):
        return original
    with suppress(OSError, InputError):  # A read-only home costs time, not results.
        folder.mkdir(parents=True, exist_ok=True)
        with atomic_write(path_of(rewritten)) as temporary:
            temporary.write_bytes(rewritten)
    return session


def _open_checked(path: Path) -> Any:
    if not (session := _open(path)):
        raise InputError(
            f"{path}: onnxruntime cannot load it; it may be another kind of file, "
            "or a download that was cut short"
        )
    metadata = session.get_modelmeta().custom_metadata_map
    if (
        metadata.get("framework") not in TAPERS
        or not metadata.get("sample_rate", "").isdecimal()
        or [tensor.shape[2:] for tensor in session.get_inputs()] != [[FILTERS]]
    ):
        raise InputError(
            f"{path}: is not a 3D-Speaker or WeSpeaker network made for sherpa-onnx, "
            f"which names its framework and sample_rate and takes {FILTERS} filter banks"
        )
    return session


def _open(model: Path | bytes) -> Any | None:
    runtime = import_extra("onnxruntime")
    runtime.disable_telemetry_events()  # The caller may have imported it before the switch was set.
    options = runtime.SessionOptions()
    # The pipeline gives each core a clip of its own, which beats sharing out one clip's layers.
    options.intra_op_num_threads = 1
    options.log_severity_level = LOG_FATAL_ONLY
    with suppress(Exception):  # Its errors have no base class of their own.
        return runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return None


def _run(session: Any, banks: Float[np.ndarray, "frames 80"]) -> Float[np.ndarray, " dim"]:
    embedding = session.run(None, {session.get_inputs()[0].name: banks[None]})[0][0]
    return embedding / np.linalg.norm(embedding)
