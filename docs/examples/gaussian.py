import jax.numpy as jnp
from jax.scipy.stats import multivariate_normal

import fewvox


class Gaussian(fewvox.Model):
    """One full-covariance Gaussian for each voice."""

    shrinkage: float = 0.1

    def enrol(self, background, takes, key):
        centred = takes.values - takes.mean()
        covariance = takes.average(centred[:, :, None] * centred[:, None, :])
        ridge = self.shrinkage * takes.variance() + 1e-3
        return takes.mean(), covariance + jnp.diag(ridge)

    def score(self, background, voice, frames):
        mean, covariance = voice
        return frames.average(multivariate_normal.logpdf(frames.values, mean, covariance))
