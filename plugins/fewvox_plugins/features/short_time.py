"""What every short-time front end shares: windows, deltas, mean normalisation and silence."""

from abc import abstractmethod
from typing import Annotated, Literal

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from fewvox import SPEECH_LEVEL, Feature, Frames, kernels, setting

TELEPHONE_LOW_HZ, TELEPHONE_HIGH_HZ = 300.0, 3400.0

SampleRate = Annotated[int, setting("Rate at which audio is analysed, in Hz", 4000, 48_000)]
WindowMs = Annotated[float, setting("Length of the Hamming window", 4, 200)]
HopMs = Annotated[float, setting("Step from one window to the next", 2, 200)]
Preemphasis = Annotated[float, setting("a in the filter 1 − a·z⁻¹", 0, 1)]
Deltas = Annotated[int, setting("1 appends deltas over five frames, 2 accelerations too", 0, 2)]
MeanNormalise = Annotated[bool, setting("Subtract the clip's mean cepstrum")]
Silence = Annotated[
    Literal["keep", "trim", "remove"], setting("Keep quiet frames, trim the ends, or remove all")
]
SilenceDb = Annotated[float, setting("A frame this far below the speech level is quiet", 0, 120)]


class ShortTime(Feature):
    """A front end that differs from the others only in its cepstra."""

    window_ms: eqx.AbstractVar[float]
    hop_ms: eqx.AbstractVar[float]
    preemphasis: eqx.AbstractVar[float]
    deltas: eqx.AbstractVar[int]
    mean_normalise: eqx.AbstractVar[bool]
    silence: eqx.AbstractVar[str]
    silence_db: eqx.AbstractVar[float]

    @abstractmethod
    def cepstra(self, power: Float[Array, "frames bins"]) -> Float[Array, "frames cepstra"]:
        """The coefficients of each power spectrum."""

    def appended(self, energy: Float[Array, " frames"]) -> list[Float[Array, "frames 1"]]:
        """Columns that follow the cepstra, and escape mean normalisation."""
        return []

    def extract(self, samples: Float[Array, " samples"], length: Int[Array, ""]) -> Frames:
        windows, real = kernels.split_windows(samples, length, self.window_size, self.hop_size)
        energy = jnp.sum(windows**2, axis=1)
        speech = self._speech(energy, real)
        taper = np.hamming(self.window_size).astype(np.float32)
        shaped = kernels.preemphasise(windows, self.preemphasis) * taper
        cepstra = self.cepstra(kernels.power_spectrum(shaped))
        if self.mean_normalise:
            cepstra -= Frames(cepstra, speech).mean()
        orders = [jnp.concatenate([cepstra, *self.appended(energy)], axis=1)]
        for _ in range(self.deltas):
            orders.append(kernels.deltas(orders[-1], real.sum()))
        return Frames(jnp.concatenate(orders, axis=1), speech)

    def frame_seconds(self) -> float:
        return self.hop_size / self.sample_rate

    @property
    def window_size(self) -> int:
        return round(self.window_ms * self.sample_rate / 1000)

    @property
    def hop_size(self) -> int:
        return round(self.hop_ms * self.sample_rate / 1000)

    def _speech(self, energy: Array, real: Bool[Array, " frames"]) -> Bool[Array, " frames"]:
        if self.silence == "keep":
            return real
        loud = real & (energy > self.window_size * SPEECH_LEVEL**2 * 10 ** (-self.silence_db / 10))
        if self.silence == "remove":
            return loud
        places = jnp.arange(len(loud))
        first, last = jnp.where(loud, places, len(loud)).min(), jnp.where(loud, places, -1).max()
        return (first <= places) & (places <= last)
