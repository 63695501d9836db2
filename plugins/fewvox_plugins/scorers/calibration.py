"""Calibration: logistic regression from the branches' scores to a log likelihood ratio."""

from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from fewvox import Scorer, Scores, compiled, setting, stored_as

STEPS = 100
RIDGE = 1e-4
"""Keeps the slope finite when the held-out trials are all on the right side."""


@stored_as("calibration.line", formerly="fewvox_plugins.scorers.calibration:Line")
class Line(NamedTuple):
    weights: Float[Array, " branches"]
    offset: Float[Array, ""]


class Calibration(Scorer):
    """Fuses the branches into natural-log likelihood ratios, fitted on held-out trials."""

    prior: Annotated[float, setting("Target prior at which to fit best", 1e-4, 0.9999)] = 0.5

    def fit(self, scores: Scores, targets: Bool[Array, "clips voices"]) -> Line:
        return compiled(_regress, self.prior)(scores.values, scores.valid, targets)

    def apply(self, state: Line, scores: Scores) -> Scores:
        weights = state.weights[:, None, None]
        return scores.map(lambda values: jnp.sum(weights * values, 0)[None] + state.offset)


def _regress(prior: float, values: Array, valid: Array, targets: Array) -> Line:
    import optax

    targets, impostors = valid & targets, valid & ~targets
    centre = values.mean((1, 2), where=valid)
    spread = jnp.maximum(values.std((1, 2), where=valid), 1e-6)
    standard = (jnp.moveaxis(values, 0, -1) - centre) / spread
    importance = prior * targets / jnp.maximum(targets.sum(), 1)
    importance += (1 - prior) * impostors / jnp.maximum(impostors.sum(), 1)

    def loss(line: Line) -> Array:
        log_odds = standard @ line.weights + line.offset + jnp.log(prior / (1 - prior))
        errors = optax.sigmoid_binary_cross_entropy(log_odds, targets)
        return jnp.sum(importance * errors) + RIDGE / 2 * jnp.sum(line.weights**2)

    solver = optax.lbfgs()

    def improve(_: Array, carried: tuple) -> tuple:
        line, state = carried
        value, slope = optax.value_and_grad_from_state(loss)(line, state=state)
        updates, state = solver.update(slope, state, line, value=value, grad=slope, value_fn=loss)
        return optax.apply_updates(line, updates), state

    start = Line(jnp.zeros(len(values)), jnp.zeros(()))
    line = jax.lax.fori_loop(0, STEPS, improve, (start, solver.init(start)))[0]
    weights = line.weights / spread
    return Line(weights, line.offset - weights @ centre)
