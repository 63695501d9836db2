"""Forward-backward for an HMM in which any state may follow any other, as speakers do."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

LEAST_LIKELIHOOD = 1e-30


def ergodic_posteriors(
    emissions: Float[Array, "steps states"],
    switches: Float[Array, " steps"],
    priors: Float[Array, " states"],
) -> Float[Array, "steps states"]:
    """Each step's state posteriors, from log likelihoods. Before a step, the state is drawn afresh
    from `priors` with the probability in `switches`, which is above 0, and otherwise stays."""
    likelihoods = jnp.exp(emissions - emissions.max(1, keepdims=True)) + LEAST_LIKELIHOOD

    def forward(alpha: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        likelihood, switch = step
        alpha = ((1 - switch) * alpha + switch * priors) * likelihood
        return (alpha / alpha.sum(),) * 2

    def backward(beta: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        likelihood, switch = step
        ahead = beta * likelihood
        earlier = (1 - switch) * ahead + switch * ahead @ priors
        return earlier / earlier.max(), beta

    steps = likelihoods, switches
    joint = jax.lax.scan(forward, priors, steps)[1]
    joint *= jax.lax.scan(backward, jnp.ones_like(priors), steps, reverse=True)[1]
    return joint / joint.sum(1, keepdims=True)
