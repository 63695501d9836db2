"""The left-to-right trellis: forward, Viterbi and forward-backward, in the log domain.

Transitions are three diagonals, `[move, state]`: the log probability of leaving that state by
staying, by going to the next, or by skipping one. A path starts in the first state and ends in the
last, or in the furthest that a short clip can reach. Batch axes come last, where they vectorise.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_batching import custom_vmap
from jaxtyping import Array, Bool, Float, Int

from fewvox.kernels.blocks import LOG_ZERO, safe_log

MOVES = 3
LEAST_TRANSITION = 1e-3
"""Two takes never show every move, and a test may need any of them."""

Emissions = Float[Array, "frames states *batch"]
"""Each frame's log likelihood in each HMM state. Batch axes come last."""
Transitions = Float[Array, "3 states *#batch"]
"""A left-to-right HMM's log probabilities of staying in each state, moving on, and skipping one."""


def _batch_last(function: Callable[..., Any]) -> Callable[..., Any]:
    """Makes `vmap` put its axis last, where a CPU vectorises it, rather than before the states."""
    batchable = custom_vmap(function)

    @batchable.def_vmap
    def _(size: int, batched: list[bool], *arrays: Array) -> tuple[Any, Any]:
        last = (
            jnp.moveaxis(array, 0, -1) if is_batched else jnp.repeat(array[..., None], size, -1)
            for array, is_batched in zip(arrays, batched, strict=True)
        )
        results = jax.tree.map(lambda result: jnp.moveaxis(result, -1, 0), batchable(*last))
        return results, jax.tree.map(lambda _: True, results)

    return batchable


def left_to_right(states: int) -> Float[Array, "3 states"]:
    """Uniform log transition probabilities for a left-to-right HMM; see `Transitions`."""
    return reestimate_transitions(jnp.ones((MOVES, states)))


def reestimate_transitions(moves: Float[Array, "3 states"]) -> Float[Array, "3 states"]:
    """The Baum-Welch update: floored log transition probabilities from the expected counts that
    `forward_backward` returns. A state with no counts gets uniform ones."""
    states = moves.shape[1]
    allowed = jnp.arange(MOVES)[:, None] + jnp.arange(states) < states
    moves = jnp.where(allowed, moves, 0)
    shares = moves / jnp.maximum(moves.sum(0), jnp.finfo(moves.dtype).tiny)
    floored = jnp.where(allowed, jnp.maximum(shares, LEAST_TRANSITION), 0)
    return safe_log(floored / floored.sum(0))


def forward(
    emissions: Emissions, transitions: Transitions, mask: Bool[Array, "frames *#batch"]
) -> Float[Array, "*batch"]:
    """The forward algorithm: the log likelihood summed over all paths. Padding must come last.

    Paths run from the first state to the last, or to the furthest that a short clip can reach.
    """
    return _sweep(_log_sum, emissions, transitions, mask)


def viterbi(
    emissions: Emissions,
    transitions: Transitions,
    mask: Bool[Array, "frames *#batch"],
    start: Float[Array, "states *#batch"] | None = None,
    end: Float[Array, "states *#batch"] | None = None,
) -> Float[Array, "*batch"]:
    """The log likelihood of the best path. Its gradient in `emissions` is the one-hot alignment.

    Paths start and end as in `forward`, unless `start` and `end` give each state a log weight.
    """
    return _sweep(_greatest, emissions, transitions, mask, start, end)


@_batch_last
def forward_backward(
    emissions: Float[Array, "frames states"],
    transitions: Float[Array, "3 states"],
    position: Int[Array, " frames"],
    length: Int[Array, " frames"],
    mask: Bool[Array, " frames"],
) -> tuple[Float[Array, "frames states"], Float[Array, "3 states"]]:
    """State posteriors and expected transition counts, for concatenated clips.

    `position` is each frame's index in its clip and `length` that clip's length, as in `Takes`.
    """
    states, rank = emissions.shape[1], emissions.ndim - 1
    # Only ratios matter here, and small numbers keep their precision along a take.
    emissions = emissions - emissions.max(1, keepdims=True)
    is_first, is_last, final = position == 0, position == length - 1, _final_state(length, states)

    def step(carried: tuple[Array, Array], frame: tuple) -> tuple[tuple, tuple]:
        (alpha, ahead), (emission, first, late_emission, last, end) = carried, frame
        alpha = jnp.where(first, _only(0, states, rank), _log_sum(_arrivals(alpha, transitions)))
        beta = jnp.where(last, _only(end, states, rank), _log_sum(_departures(ahead, transitions)))
        return (alpha + emission, beta + late_emission), (alpha + emission, beta)

    # One loop runs both recursions, from opposite ends.
    frames = emissions, is_first, emissions[::-1], is_last[::-1], final[::-1]
    alphas, betas = jax.lax.scan(step, (emissions[0], emissions[0]), frames)[1]
    betas = betas[::-1]

    posteriors = jax.nn.softmax(alphas + betas, axis=1) * mask[:, None]
    ahead = jnp.roll(betas + emissions, -1, axis=0)
    onward = jax.vmap(lambda row: jnp.stack(_departures(row, transitions)))(ahead)
    leaving = posteriors * ~is_last[:, None]
    return posteriors, jnp.sum(jax.nn.softmax(onward, axis=1) * leaving[:, None], axis=0)


def _sweep(
    combine: Callable[[list[Array]], Array],
    emissions: Emissions,
    transitions: Transitions,
    mask: Array,
    start: Array | None = None,
    end: Array | None = None,
) -> Array:
    states, rank = emissions.shape[1], emissions.ndim - 1
    start = _only(0, states, rank) if start is None else start
    end = _only(_final_state(mask.sum(0), states), states, rank) if end is None else end

    def step(alpha: Array, frame: tuple[Array, Array]) -> tuple[Array, None]:
        emission, real = frame
        return jnp.where(real, combine(_arrivals(alpha, transitions)) + emission, alpha), None

    alpha = jax.lax.scan(step, start + emissions[0], (emissions[1:], mask[1:]))[0]
    return jnp.max(alpha + end, axis=0)


def _arrivals(alpha: Array, transitions: Array) -> list[Array]:
    """For each state, the paths that reach it by each move."""
    return [_shift(alpha + transitions[move], move) for move in range(MOVES)]


def _departures(ahead: Array, transitions: Array) -> list[Array]:
    """For each state, the paths that leave it by each move."""
    return [_shift(ahead, -move) + transitions[move] for move in range(MOVES)]


def _shift(by_state: Array, states: int) -> Array:
    edges = [(states, -states, 0)] + [(0, 0, 0)] * (by_state.ndim - 1)
    return jax.lax.pad(by_state, jnp.asarray(LOG_ZERO, by_state.dtype), edges)


def _greatest(paths: list[Array]) -> Array:
    return reduce(jnp.maximum, paths)


def _log_sum(paths: list[Array]) -> Array:
    peak = _greatest(paths)
    return peak + jnp.log(reduce(jnp.add, [jnp.exp(path - peak) for path in paths]))


def _final_state(length: Array, states: int) -> Array:
    return jnp.clip((MOVES - 1) * (length - 1), 0, states - 1)


def _only(state: Array | int, states: int, rank: int) -> Array:
    """Log weights that allow one state."""
    return jnp.where(jnp.arange(states).reshape(-1, *[1] * (rank - 1)) == state, 0.0, LOG_ZERO)
