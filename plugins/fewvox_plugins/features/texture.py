"""Measures of a voice's texture, which equalisation leaves almost unchanged.

With L[t, f] the log mel spectrum:

    flux       √(mean over a band of |L[t+1, f] − L[t, f]|)   how unsteady the voice is
    ripple     √(mean over a band of |L[t, f+1] − L[t, f]|)   how clear its harmonics are
    pitch      max(0, Σ L[t, f]·comb[f]), for 16 combs        where they lie

E[τ, b] is the power of band b in windows shorter than a glottal cycle. Over one frame, u is log E
standardised and m is the mean of u across bands:

    depth      √(log mean E − mean log E)                     how sharply the glottis closes
    coherence  mean of u[τ]·m[τ]                              whether the band pulses with the rest
    lag        mean of u[τ+1]·m[τ] − u[τ]·m[τ+1]              how much later it does
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fewvox import kernels

FILTERS_PER_BAND = 4
PITCHES_HZ = np.geomspace(75, 400, 16)
COMB_HARMONICS = 3.5


def by_band(changes: Float[Array, "frames filters"]) -> Float[Array, "frames bands"]:
    """The root of the mean in overlapping bands: flux or ripple."""
    filters = np.arange(changes.shape[1])
    centres = np.linspace(1.5, filters[-1] - 1.5, round(len(filters) / FILTERS_PER_BAND))
    bands = np.maximum(0, 1 - np.abs(filters[:, None] - centres) / FILTERS_PER_BAND)
    return jnp.sqrt(kernels.matmul(changes, (bands / bands.sum(0)).astype(np.float32)))


def pitch_salience(
    spectra: Float[Array, "frames filters"], centres_hz: Float[np.ndarray, " filters"]
) -> Float[Array, "frames pitches"]:
    """How well the lowest harmonics fit each pitch. A flat spectrum gives zero."""
    harmonics = centres_hz[:, None] / PITCHES_HZ
    reach = np.exp(-0.5 * (harmonics / COMB_HARMONICS) ** 2) * (harmonics > 0.5)
    teeth = np.cos(2 * np.pi * harmonics)
    combs = reach * (teeth - np.average(teeth, 0, reach))
    combs /= np.abs(combs).sum(0) + 1e-6
    return jnp.maximum(kernels.matmul(spectra, combs.astype(np.float32)), 0)


def pulsation(power: Float[Array, "steps bands frames"]) -> Float[Array, "frames 3*bands"]:
    """Each band's depth, coherence and lag. Frames come last, where they vectorise."""
    logs = jnp.log(power / power.mean(0))
    depth = jnp.sqrt(jnp.maximum(-logs.mean(0), 0) + 1e-4)
    swings = logs - logs.mean(0)
    swings *= jax.lax.rsqrt(jnp.mean(swings**2, 0) + 1e-3)
    shared = swings.mean(1, keepdims=True)
    lag = jnp.mean(swings[1:] * shared[:-1] - swings[:-1] * shared[1:], 0)
    return jnp.concatenate([depth, jnp.mean(swings * shared, 0), lag]).T
