"""I-vectors, against the equations in float64 and a subspace that is known."""

import jax
import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.special import softmax
from scipy.stats import norm

from fewvox.execution.devices import Resident
from fewvox.kernels import LOG_ZERO, Mixture
from fewvox.pipeline.features.transforms import transformed
from fewvox_plugins.transforms.ivector import IVector
from modelling import KEY, takes_of

MIXTURES, DIM, RANK = 5, 4, 3
IVECTOR = IVector(MIXTURES + 1, RANK, iterations=10)
_random = np.random.default_rng(0)
MEANS = 100 + 8 * _random.normal(size=(MIXTURES, DIM))
DEVIATIONS = _random.uniform(0.5, 1.5, (MIXTURES, DIM))
LOADINGS = 0.4 * _random.normal(size=(MIXTURES, DIM, RANK))
UBM = Mixture(
    np.float32([*np.log(np.full(MIXTURES, 1 / MIXTURES)), LOG_ZERO]),
    np.float32([*MEANS, np.zeros(DIM)]),
    np.float32([*DEVIATIONS**2, np.ones(DIM)]),
)
"""Its last Gaussian is unused, as when a background has too few distinct frames."""


def clip(seed, frames):
    random = np.random.default_rng(seed)
    shifts, chosen = LOADINGS @ random.normal(size=RANK), random.integers(MIXTURES, size=frames)
    offsets = shifts[chosen] + random.normal(size=(frames, DIM))
    return np.float32(MEANS[chosen] + DEVIATIONS[chosen] * offsets)


@pytest.fixture(scope="module")
def extractor():
    """From clips of one step and of several, which do not fill the last batch."""
    clips = [clip(seed, 30 + 7 * (seed % 70)) for seed in range(300)]
    return jax.device_get(IVECTOR.fit_extractor(UBM, takes_of(clips), KEY))


def loadings_of(extractor):
    return np.float64(extractor.subspace.loadings[: MIXTURES * DIM])


def extract(extractor, clips):
    return transformed([(IVECTOR, Resident(extractor))], clips)


def reference(loadings, frames):
    offsets = (np.float64(frames)[:, None] - MEANS) / DEVIATIONS
    shares = softmax((norm.logpdf(offsets) - np.log(DEVIATIONS)).sum(2), axis=1)
    counts, sums = shares.sum(0).repeat(DIM), np.einsum("tk,tkd->kd", shares, offsets).ravel()
    return np.linalg.solve(np.eye(RANK) + loadings.T * counts @ loadings, loadings.T @ sums)


def test_em_finds_the_subspace_and_the_scale_that_made_the_clips(extractor):
    found, true = loadings_of(extractor), LOADINGS.reshape(-1, RANK)
    assert np.degrees(subspace_angles(found, true)).max() < 4
    np.testing.assert_allclose(*np.linalg.svdvals([found, true]), rtol=0.1)
    assert abs(extractor.subspace.loadings[MIXTURES * DIM :]).max() < 1e-6


def test_an_ivector_is_the_posterior_mean(extractor):
    clips = [clip(frames, frames) for frames in (129, 208, 209, 256)]
    expected = [[reference(loadings_of(extractor), frames)] for frames in clips]
    np.testing.assert_allclose(extract(extractor, clips), expected, atol=2e-4)


def test_the_pieces_of_a_long_clip_average_to_its_ivector(extractor):
    frames = clip(0, 9000)
    [pieces] = extract(extractor, [frames])
    assert len(pieces) == 3
    np.testing.assert_allclose(pieces.mean(0), reference(loadings_of(extractor), frames), atol=0.01)
