"""The real cepstrum, with no mel scale: the front end of Yun and Oh."""

from dataclasses import replace
from typing import Annotated, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fewvox import TELEPHONE_RATE, kernels, setting
from fewvox_plugins.features import short_time as common

LEAST_POWER = 1e-8
"""About the noise of 16-bit samples in one bin, so that finer formats give the same cepstra."""


class FftCepstra(common.ShortTime):
    """The inverse transform of the log magnitude spectrum, without c0, with deltas."""

    sample_rate: common.SampleRate = 16_000
    window_ms: common.WindowMs = 32.0
    hop_ms: common.HopMs = 8.0
    preemphasis: common.Preemphasis = 0.95
    coefficients: Annotated[int, setting("Cepstra from c1 up", 1, 255)] = 12
    deltas: common.Deltas = 1
    mean_normalise: common.MeanNormalise = False
    silence: common.Silence = "trim"
    silence_db: common.SilenceDb = 25.0

    def cepstra(self, power: Float[Array, "frames bins"]) -> Float[Array, "frames cepstra"]:
        # A dozen outputs of the inverse FFT are cheaper as a matrix.
        basis = np.fft.irfft(np.eye(power.shape[1]))[:, 1 : self.coefficients + 1]
        return kernels.matmul(jnp.log(power + LEAST_POWER) / 2, basis.astype(np.float32))

    def telephone(self) -> Self:
        return replace(self, sample_rate=TELEPHONE_RATE)
