import jax
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from fewvox import kernels
from fewvox.kernels import Codebook

kmeans = jax.jit(kernels.kmeans, static_argnums=2)


@pytest.mark.parametrize("seed", range(3))
def test_nearest_codewords_match_brute_force(seed):
    rng = np.random.default_rng(seed)
    values, codewords = (rng.normal(size=(rows, 6)).astype("f") + 300 for rows in (700, 20))
    book = Codebook(codewords, codewords, (np.arange(20) % 4 > 0).astype("f"))
    exact = np.where(book.used, cdist(values, codewords, "sqeuclidean"), np.inf)
    cells, distances = jax.jit(kernels.nearest_codewords, static_argnums=2)(values, book, 3)
    np.testing.assert_array_equal(cells, exact.argsort(1)[:, :3])
    np.testing.assert_allclose(distances, np.sort(exact, 1)[:, :3], atol=1e-3)
    nearest = jax.jit(kernels.nearest_codeword)(values, codewords, book.used)
    np.testing.assert_array_equal(nearest, exact.argmin(1))


@pytest.mark.parametrize("size", [1, 5, 27])
def test_kmeans_fills_its_size_and_is_as_good_as_scikit_learn(size):
    values = np.random.default_rng(size).normal(size=(1000, 6)).astype("f") * np.arange(1, 7)
    book = kmeans(values, np.ones(1000, bool), 32, size)
    assert book.used.tolist() == [True] * size + [False] * (32 - size)
    distortion = cdist(values, book.codewords[:size], "sqeuclidean").min(1).sum()
    assert distortion < 1.08 * KMeans(size, n_init=3, random_state=0).fit(values).inertia_


def test_spare_capacity_changes_no_codeword():
    values = np.random.default_rng(0).normal(size=(1000, 6)).astype("f") * np.arange(1, 7)
    for size in (5, 50):
        tight, roomy = (kmeans(values, np.ones(1000, bool), room, size) for room in (64, 128))
        np.testing.assert_allclose(roomy.codewords[:size], tight.codewords[:size], atol=1e-4)


def test_kmeans_gives_each_of_a_few_frames_its_own_codeword():
    values = np.zeros((1000, 6), "f")
    values[:3] = np.random.default_rng(0).normal(size=(3, 6))
    book = kmeans(values, np.arange(1000) < 3, 32, 27)
    assert book.used.sum() == 3
    assert cdist(values[:3], book.codewords[book.used]).min(1).max() < 1e-5
