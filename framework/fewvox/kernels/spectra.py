"""Short-time analysis: windows, spectra, mel filters, the cosine transform and deltas."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from fewvox.kernels.blocks import matmul


def split_windows(
    samples: Float[Array, " samples"], length: Int[Array, ""], size: int, hop: int
) -> tuple[Float[Array, "frames size"], Bool[Array, " frames"]]:
    """Frames of `size` samples every `hop`, and a mask of those within the first `length` samples.

    The first frame is always valid, so that even the shortest clip has one.
    """
    frames, hops = max(len(samples) - size, 0) // hop + 1, math.ceil(size / hop)
    needed = (frames + hops - 1) * hop
    # Shifted slices of one matrix are plain copies, where a gather would index every sample.
    rows = jax.lax.pad(samples, 0.0, [(0, needed - len(samples), 0)]).reshape(-1, hop)
    parts = [rows[part : part + frames, : size - part * hop] for part in range(hops)]
    starts = jnp.arange(frames) * hop
    return jnp.concatenate(parts, axis=1), starts <= jnp.maximum(length - size, 0)


def preemphasise(
    windows: Float[Array, "frames size"], factor: float
) -> Float[Array, "frames size"]:
    """Applies the filter 1 − factor·z⁻¹ within each frame, as HTK and Kaldi do."""
    return windows - factor * jnp.concatenate([windows[:, :1], windows[:, :-1]], axis=1)


def power_spectrum(windows: Float[Array, "frames size"]) -> Float[Array, "frames bins"]:
    """Each frame's squared FFT magnitude, after zero-padding to a power of two."""
    spectrum = jnp.fft.rfft(windows, 1 << (windows.shape[-1] - 1).bit_length())
    return spectrum.real**2 + spectrum.imag**2


def mel_filters(
    filters: int, bins: int, sample_rate: int, low_hz: float, high_hz: float
) -> Float[np.ndarray, "bins filters"]:
    """A triangular mel filter bank, to multiply a power spectrum of `bins` bins by. The triangles
    are linear in mels and peak at 1."""
    edges = np.linspace(_mel(low_hz), _mel(high_hz), filters + 2)
    mels = _mel(np.linspace(0, sample_rate / 2, bins))[:, None]
    distances = np.abs(mels - edges[1:-1])
    slopes = 1 - distances / (edges[1] - edges[0])
    return np.maximum(0, slopes).astype(np.float32)


def log_filter_banks(
    windows: Float[Array, "frames size"],
    taper: np.ndarray,
    filters: int,
    sample_rate: int,
    floor: float,
) -> Float[Array, "frames filters"]:
    """Log mel filter banks as Kaldi's `fbank` computes them: no offset, a pre-emphasis of 0.97, and
    filters from 20 Hz up. No power counts as less than `floor`."""
    windows = preemphasise(windows - windows.mean(1, keepdims=True), 0.97)
    power = power_spectrum(windows * taper.astype(np.float32))
    bank = mel_filters(filters, power.shape[1], sample_rate, 20.0, sample_rate / 2)
    return jnp.log(jnp.maximum(matmul(power, bank), floor))


def cosine_transform(
    inputs: int, outputs: int, lifter: int = 0
) -> Float[np.ndarray, "inputs outputs"]:
    """A DCT-II matrix from c0 up, scaled by √(2/inputs) as in HTK. `lifter` is the length of the
    sinusoidal lifter, or 0 for none."""
    order = np.arange(outputs)
    basis = np.sqrt(2 / inputs) * np.cos(np.pi / inputs * np.outer(np.arange(inputs) + 0.5, order))
    weights = 1 + lifter / 2 * np.sin(np.pi * order / lifter) if lifter else 1
    return (basis * weights).astype(np.float32)


def deltas(
    values: Float[Array, "frames dim"], count: Int[Array, ""], reach: int = 2
) -> Float[Array, "frames dim"]:
    """Delta coefficients, by regression over 2·reach + 1 frames. Only the first `count` frames are
    real; the first and last of them are repeated at the edges."""
    frames = len(values)
    last = jax.lax.dynamic_slice_in_dim(values, count - 1, 1)
    held = jnp.where(jnp.arange(frames)[:, None] < count, values, last)
    padded = jnp.concatenate([values[:1]] * reach + [held] + [last] * reach)
    offsets = range(-reach, reach + 1)
    slope = sum(step * padded[reach + step : reach + step + frames] for step in offsets if step)
    return jnp.asarray(slope) / sum(step**2 for step in offsets)


def _mel(hz: float | np.ndarray) -> np.ndarray:
    return 1127 * np.log1p(np.asarray(hz) / 700)
