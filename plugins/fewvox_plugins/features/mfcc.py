"""Mel-frequency cepstra as HTK computes them: the front end of Tadj, Dumouchel and Ouellet."""

from dataclasses import replace
from typing import Annotated, Literal, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fewvox import TELEPHONE_RATE, kernels, setting
from fewvox_plugins.features import short_time as common

FULL_SCALE = 32768.0
"""Powers are those of 16-bit sample values, floored at one, as in HTK."""


class Mfcc(common.ShortTime):
    """Mel-frequency cepstral coefficients, with energy and deltas."""

    sample_rate: common.SampleRate = 16_000
    window_ms: common.WindowMs = 25.0
    hop_ms: common.HopMs = 10.0
    preemphasis: common.Preemphasis = 0.97
    filters: Annotated[int, setting("Mel filters", 2, 256)] = 24
    low_hz: Annotated[float, setting("Lower edge of the filters", 0, 24_000)] = 0.0
    high_hz: Annotated[float, setting("Upper edge, at most half the rate", 1, 24_000)] = 8000.0
    coefficients: Annotated[int, setting("Cepstra from c1 up", 1, 255)] = 12
    lifter: Annotated[int, setting("Length of the sine lifter; 0 for none", 0, 1000)] = 22
    energy: Annotated[Literal["log", "c0", "none"], setting("The value after the cepstra")] = "log"
    deltas: common.Deltas = 1
    mean_normalise: common.MeanNormalise = False
    silence: common.Silence = "remove"
    silence_db: common.SilenceDb = 25.0

    def __check_init__(self) -> None:
        if self.coefficients >= self.filters:
            raise ValueError(f"{self.filters} filters give at most {self.filters - 1} coefficients")
        if self.low_hz >= self._top_hz:
            raise ValueError(f"low_hz must be below {self._top_hz:g}")

    def cepstra(self, power: Float[Array, "frames bins"]) -> Float[Array, "frames cepstra"]:
        bank = kernels.mel_filters(
            self.filters, power.shape[1], self.sample_rate, self.low_hz, self._top_hz
        )
        basis = kernels.cosine_transform(self.filters, self.coefficients + 1, self.lifter)
        basis = np.roll(basis, -1, axis=1) if self.energy == "c0" else basis[:, 1:]
        return kernels.matmul(_log_power(kernels.matmul(power, bank)), basis)

    def appended(self, energy: Float[Array, " frames"]) -> list[Float[Array, "frames 1"]]:
        return [_log_power(energy)[:, None]] if self.energy == "log" else []

    def telephone(self) -> Self:
        low = max(self.low_hz, common.TELEPHONE_LOW_HZ)
        high = min(self.high_hz, common.TELEPHONE_HIGH_HZ)
        if low >= high:
            return self
        return replace(self, sample_rate=TELEPHONE_RATE, low_hz=low, high_hz=high)

    @property
    def _top_hz(self) -> float:
        return min(self.high_hz, self.sample_rate / 2)


def _log_power(power: Array) -> Array:
    return jnp.log(jnp.maximum(power * FULL_SCALE**2, 1))
