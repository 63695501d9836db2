"""A scorer: scores in, better scores out."""

import jax.numpy as jnp

from fewvox import Scorer


class BestImpostor(Scorer):
    """Subtracts from each clip's scores its best score among the cohort's voices."""

    needs_cohort = True

    def apply(self, state, scores):
        cohort = scores.clip_cohort
        best = jnp.max(cohort.values, -1, where=cohort.valid, initial=-jnp.inf, keepdims=True)
        return scores.with_values(scores.values - jnp.where(jnp.isfinite(best), best, 0))
