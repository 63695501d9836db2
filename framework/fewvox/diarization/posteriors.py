"""The HMM of who speaks, over sequences of any length."""

import numpy as np
from jaxtyping import Float

from fewvox.core.sequences import equal_pieces
from fewvox.execution.batching import power_of_two
from fewvox.execution.compiled import compiled
from fewvox.kernels import LOG_ZERO, ergodic_posteriors

CALL_STEPS, FEWEST_STATES = 2048, 32


def speaker_posteriors(
    emissions: Float[np.ndarray, "steps speakers"],
    switches: Float[np.ndarray, " steps"],
    priors: Float[np.ndarray, " speakers"],
) -> Float[np.ndarray, "steps speakers"]:
    """`kernels.ergodic_posteriors` of NumPy arrays, padded so that few programs are compiled.
    The chain starts afresh at least every 2,048 steps."""
    spare_states = power_of_two(len(priors), FEWEST_STATES) - len(priors)
    found, padded_priors = [], np.pad(np.float32(priors), (0, spare_states))
    for rows in equal_pieces(np.arange(len(emissions)), CALL_STEPS):
        spare = 0, CALL_STEPS - len(rows)
        block = np.pad(np.float32(emissions[rows]), (spare, (0, 0)))
        block = np.pad(block, ((0, 0), (0, spare_states)), constant_values=LOG_ZERO)
        chances = np.pad(np.float32(switches[rows]), spare, constant_values=1)
        posteriors = compiled(ergodic_posteriors)(block, chances, padded_priors)
        found.append(np.asarray(posteriors)[: len(rows), : len(priors)])
    return np.concatenate(found)
