"""Timbre: cepstra and deltas, with the texture of the voice."""

from dataclasses import replace
from typing import Annotated, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from fewvox import TELEPHONE_RATE, Feature, Frames, kernels, setting
from fewvox_plugins.features import short_time as common
from fewvox_plugins.features.texture import by_band, pitch_salience, pulsation

WINDOW_MS, HOP_MS, PULSE_WINDOW_MS, PULSE_HOP_MS = 25, 10, 4, 1
FRAME_MS = 2 * HOP_MS
PREEMPHASIS = 0.97
ENVELOPE_CEPSTRA = 13
FILTERS_PER_PULSE_BAND = 8
LOWEST_PULSE_HZ = 300.0
RUMBLE = 0.05
"""Energy is measured with the pre-emphasis undone only down to this gain, at about 600 Hz."""
# These are shares of the power of the clip's speech.
SPECTRAL_FLOOR, PULSE_FLOOR = 3e-8, 1e-8
LOUD, AUDIBLE, SILENT = 1e-2, 2e-4, 2e-6
MARGIN_FRAMES = 5
NOISE_HEADROOM = 4.0


class Timbre(Feature):
    """Cepstra, deltas and voice texture every 20 ms, whatever the clip's level.

    The first 26 columns are c0 to c12 and their deltas, which tell speech sounds apart. The last
    is the frame's clarity, from 0 in the clip's noise to 1 well above it.
    """

    sample_rate: common.SampleRate = 16_000
    filters: Annotated[int, setting("Mel filters", 16, 128)] = 80
    low_hz: Annotated[float, setting("Lower edge of the filters", 0, 1000)] = 20.0
    high_hz: Annotated[float, setting("Upper edge of the filters", 2000, 24_000)] = 7600.0
    cepstra: Annotated[int, setting("Cepstra from c0 up", ENVELOPE_CEPSTRA, 128)] = 40
    texture: Annotated[bool, setting("Append flux, ripple, pulsation and pitch")] = True

    def __check_init__(self) -> None:
        if self.sample_rate % 1000:
            raise ValueError("sample_rate must be a whole number of kilohertz")
        if self.high_hz > self.sample_rate / 2:
            raise ValueError("high_hz cannot exceed half the sample rate")
        if self.cepstra > self.filters:
            raise ValueError("cepstra cannot exceed filters")

    def extract(self, samples: Float[Array, " samples"], length: Int[Array, ""]) -> Frames:
        power, energy, centres_hz, real = self._mel_power(samples, length)
        frames = len(power) // 2
        whole = real[1 : 2 * frames : 2].at[0].set(True)
        energy = _pairs(energy).mean(1)
        level = _speech_level(energy, whole)
        spectra = jnp.log(power / level + SPECTRAL_FLOOR)

        cepstra = kernels.matmul(spectra, kernels.cosine_transform(self.filters, self.cepstra))
        statics = _pairs(cepstra).mean(1)
        slopes = _pairs(kernels.deltas(cepstra, real.sum())).mean(1)
        columns = [part[:, :ENVELOPE_CEPSTRA] for part in (statics, slopes)]
        columns += [part[:, ENVELOPE_CEPSTRA:] for part in (statics, slopes)]
        if self.texture:
            flux = jnp.abs(_pairs(spectra)[:, 1] - _pairs(spectra)[:, 0])
            ripple = _pairs(jnp.abs(jnp.diff(spectra, axis=1))).mean(1)
            pulses = self._pulse_power(samples, frames) / level + PULSE_FLOOR
            pitch = pitch_salience(_pairs(spectra).mean(1), centres_hz)
            columns += [by_band(flux), by_band(ripple), pulsation(pulses), pitch]
        kept, clarity = _speech(energy / level, whole)
        return Frames(jnp.concatenate([*columns, clarity[:, None]], axis=1), kept)

    def frame_seconds(self) -> float:
        return FRAME_MS / 1000

    def telephone(self) -> Self:
        if self.sample_rate <= TELEPHONE_RATE:
            return self
        filters = max(self.filters * 3 // 5, 16)
        return replace(
            self,
            sample_rate=TELEPHONE_RATE,
            low_hz=max(self.low_hz, common.TELEPHONE_LOW_HZ),
            high_hz=min(self.high_hz, common.TELEPHONE_HIGH_HZ),
            filters=filters,
            cepstra=min(max(self.cepstra // 2, ENVELOPE_CEPSTRA), filters),
        )

    def _size(self, milliseconds: int) -> int:
        return milliseconds * self.sample_rate // 1000

    def _mel_power(self, samples: Array, length: Array) -> tuple[Array, Array, np.ndarray, Array]:
        """Every 10 ms: the filters' outputs, their energy, their centres, and the mask."""
        size = self._size(WINDOW_MS)
        windows, real = kernels.split_windows(samples, length, size, self._size(HOP_MS))
        taper = np.hamming(size).astype(np.float32)
        spectrum = kernels.power_spectrum(kernels.preemphasise(windows, PREEMPHASIS) * taper)
        bins = spectrum.shape[1]
        bank = kernels.mel_filters(self.filters, bins, self.sample_rate, self.low_hz, self.high_hz)
        gain = np.abs(1 - PREEMPHASIS * np.exp(1j * np.linspace(0, np.pi, bins))) ** 2
        shares = bank / np.maximum(bank.sum(0), 1e-6)
        restore = (0.1 / (RUMBLE + gain @ shares)).astype(np.float32)
        centres_hz = np.linspace(0, self.sample_rate / 2, bins) @ shares
        power = kernels.matmul(spectrum, bank)
        return power, jnp.sum(power * restore, axis=1), centres_hz, real

    def _pulse_power(self, samples: Array, frames: int) -> Float[Array, "steps bands frames"]:
        """The power of a few broad bands, at each millisecond of each frame."""
        size, hop = self._size(PULSE_WINDOW_MS), self._size(PULSE_HOP_MS)
        steps = frames * FRAME_MS // PULSE_HOP_MS
        start = self._size(WINDOW_MS + HOP_MS - FRAME_MS - PULSE_WINDOW_MS) // 2
        span = samples[start : start + (steps - 1) * hop + size]
        windows, _ = kernels.split_windows(span, jnp.asarray(0), size, hop)
        # A transform this short is fastest as one product, with pre-emphasis and taper folded in.
        turns = np.outer(np.arange(size), np.arange(1, size // 2 + 1)) * 2 * np.pi / size
        basis = np.hanning(size + 2)[1:-1, None] * np.hstack([np.cos(turns), np.sin(turns)])
        basis[:-1] -= PREEMPHASIS * basis[1:]
        bank = kernels.mel_filters(
            self.filters // FILTERS_PER_PULSE_BAND,
            size // 2 + 1,
            self.sample_rate,
            max(self.low_hz, LOWEST_PULSE_HZ),
            self.high_hz,
        )[1:]
        parts = kernels.matmul(windows, basis.astype(np.float32))
        power = kernels.matmul(parts**2, np.vstack([bank, bank]))
        return power.reshape(frames, -1, power.shape[1]).transpose(1, 2, 0)


def _pairs(values: Array) -> Array:
    return values[: len(values) // 2 * 2].reshape(-1, 2, *values.shape[1:])


def _speech_level(energy: Float[Array, " frames"], real: Bool[Array, " frames"]) -> Array:
    loud = real & (energy >= LOUD * energy.max(where=real, initial=0))
    return jnp.maximum(energy.mean(where=loud), 1e-20)


def _near(marked: Bool[Array, " frames"], reach: int) -> Bool[Array, " frames"]:
    return jax.lax.reduce_window(marked, False, jax.lax.max, (2 * reach + 1,), (1,), "SAME")


def _speech(energy: Float[Array, " frames"], real: Bool[Array, " frames"]) -> tuple[Array, Array]:
    """Which frames lie in or beside speech, and each frame's clarity."""
    # A frame beside silence holds the step into it. The loudest frames stay whatever is near.
    kept = _near(real & (energy > AUDIBLE), MARGIN_FRAMES) & ~_near(real & (energy < SILENT), 1)
    kept = real & (kept | (energy >= 1))
    noise = jnp.clip(NOISE_HEADROOM * energy.min(where=kept, initial=1), AUDIBLE, 0.3)
    return kept, energy**2 / (energy**2 + noise**2)
