import jax
import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm
from sklearn.mixture import GaussianMixture

from fewvox import kernels
from fewvox.kernels import Mixture

fit_mixture = jax.jit(kernels.fit_mixture, static_argnums=2)


def blobs(seed, frames=1300, dim=5):
    rng = np.random.default_rng(seed)
    centres = 2 * rng.normal(size=(6, dim))
    return (centres[rng.integers(6, size=frames)] + rng.normal(size=(frames, dim))).astype("f")


@jax.jit
def em_step(values, mixture):
    return kernels.maximisation(kernels.expectation(values, np.ones(len(values)), mixture), 0)


@pytest.mark.parametrize("offset", [0, 1000])
def test_log_likelihoods_match_float64_even_far_from_the_origin(offset):
    rng = np.random.default_rng(0)
    values = blobs(0, 700) + offset
    weights = np.log(rng.dirichlet(np.ones(4), 3))
    means, variances = values[:12].reshape(3, 4, 5), rng.uniform(0.5, 2, (3, 4, 5))
    exact = norm.logpdf(values.astype(float)[:, None, None], means, np.sqrt(variances)).sum(-1)
    found = jax.jit(kernels.log_likelihoods)(values, Mixture(weights, means, variances))
    np.testing.assert_allclose(found, logsumexp(exact + weights, -1), atol=1e-3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(3))
def test_em_matches_scikit_learn_and_never_loses_likelihood(seed):
    values = blobs(seed)
    mixture = Mixture(np.log(np.full(4, 0.25, "f")), values[:4], np.ones((4, 5), "f"))
    peer = GaussianMixture(
        4,
        covariance_type="diag",
        max_iter=15,
        tol=0,
        reg_covar=0,
        weights_init=np.full(4, 0.25),
        means_init=values[:4],
        precisions_init=np.ones((4, 5)),
    ).fit(values.astype(float))
    history = []
    for _ in range(15):
        mixture = em_step(values, mixture)
        history.append(float(jax.jit(kernels.log_likelihoods)(values, mixture).mean()))
    np.testing.assert_allclose(np.exp(mixture.log_weights), peer.weights_, atol=1e-3)
    np.testing.assert_allclose(mixture.means, peer.means_, atol=3e-3)
    np.testing.assert_allclose(mixture.variances, peer.covariances_, atol=5e-3)
    assert np.diff(history).min() > -1e-5
    assert history[-1] == pytest.approx(peer.score(values), abs=1e-3)


def test_size_within_a_capacity_ignores_padding():
    values, mask = blobs(1, 600), np.arange(600) < 400
    padded = fit_mixture(np.where(mask[:, None], values, 0), mask, 16, 6)
    exact = fit_mixture(values[:400], mask[:400], 16, 6)
    assert padded.used.sum() == 6
    np.testing.assert_allclose(padded.means[:6], exact.means[:6], atol=1e-3)


def test_statistics_in_blocks_can_be_differentiated_alone_and_in_a_batch():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(2, 1500, 3)).astype("f")
    weights = (np.arange(1500) < [[700], [90]]).astype("f")

    def total(values, weights):
        return kernels.fold_blocks(lambda x, w: w @ jax.numpy.sin(x), values, weights).sum()

    expected = weights[..., None] * np.cos(values)
    np.testing.assert_allclose(jax.grad(total)(values[0], weights[0]), expected[0], atol=1e-6)
    batched = jax.grad(lambda values: jax.vmap(total)(values, weights).sum())(values)
    np.testing.assert_allclose(batched, expected, atol=1e-6)


def test_a_fitted_mixture_has_the_gradient_that_moving_the_data_shows():
    values = np.random.default_rng(0).normal(size=(1100, 2)).astype("f") + [[4, 0], [-4, 0]] * 550

    def mean_of_means(shift):
        return kernels.fit_mixture(np.float32(values) + shift, np.ones(1100, bool), 2).means.mean()

    assert jax.grad(mean_of_means)(0.0) == pytest.approx(1, abs=1e-3)
