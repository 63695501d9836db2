"""Architectures other than CAM++, which onnxruntime runs on the CPU."""

import os
from typing import Any

import numpy as np
from jaxtyping import Array, Float

from fewvox import InputError, compiled
from fewvox_plugins.networks.finding import NetworkFile
from fewvox_plugins.networks.front_end import FrontEnd

LEAST_SAMPLES = 2**15
LOG_FATAL_ONLY = 4


class Session:
    """A file that is open in onnxruntime. Many threads may use it at once."""

    def __init__(self, file: NetworkFile, front_end: FrontEnd) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read once, on import.
        import onnxruntime

        onnxruntime.disable_telemetry_events()  # The caller may have imported it already.
        options = onnxruntime.SessionOptions()
        # The pipeline gives each core a clip of its own, which beats sharing out one clip's layers.
        options.intra_op_num_threads = 1
        options.log_severity_level = LOG_FATAL_ONLY
        try:
            self._session = onnxruntime.InferenceSession(
                file.path, options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # Its errors have no base class of their own.
            cause = str(error).partition("\n")[0]
            raise InputError(f"{file.path}: onnxruntime cannot load it: {cause}") from error
        self.front_end = front_end

    def embed(self, samples: np.ndarray) -> Float[np.ndarray, " dim"]:
        """The embedding of one clip."""
        padding = max(1 << (len(samples) - 1).bit_length(), LEAST_SAMPLES) - len(samples)
        clip = (
            np.pad(samples, (0, padding)),
            np.zeros(1, np.int32),
            np.array([len(samples)], np.int32),
        )
        banks, [count] = map(np.asarray, compiled(_filter_banks)(self.front_end, *clip))
        [given] = self._session.get_inputs()
        return self._session.run(None, {given.name: banks[None, :count]})[0][0]


def _filter_banks(front_end: FrontEnd, *clip: Any) -> tuple[Array, Array]:
    banks, layout = front_end(*clip)
    return banks, layout.counts
