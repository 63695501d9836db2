"""A feature: audio in, frames out."""

from dataclasses import replace
from typing import Annotated

import jax.numpy as jnp

from fewvox import SPEECH_LEVEL, Feature, Frames, kernels, setting

WINDOW_SECONDS, HOP_SECONDS = 0.025, 0.010
QUIET = (SPEECH_LEVEL / 20) ** 2


class LogMel(Feature):
    """The log energies of mel filters, without the quiet frames."""

    sample_rate: Annotated[int, setting("Rate of analysis, in Hz", 8000, 48_000)] = 16_000
    filters: Annotated[int, setting("Mel filters", 4, 80)] = 32

    def extract(self, samples, length):
        size, hop = (round(span * self.sample_rate) for span in (WINDOW_SECONDS, HOP_SECONDS))
        windows, real = kernels.split_windows(samples, length, size, hop)
        power = kernels.power_spectrum(windows * jnp.hamming(size))
        bank = kernels.mel_filters(
            self.filters, power.shape[1], self.sample_rate, 60, self.sample_rate / 2
        )
        return Frames(jnp.log(power @ bank + 1e-6), real & (jnp.mean(windows**2, axis=1) > QUIET))

    def frame_seconds(self):
        return HOP_SECONDS

    def telephone(self):
        return replace(self, sample_rate=8000)
