"""Results for rows → results for clips: the mean of a clip's tiles or pieces, by their frames."""

from collections.abc import Sequence

import jax
import numpy as np

from fewvox.execution.batching import current_batching, power_of_two
from fewvox.execution.compiled import compiled
from fewvox.execution.programs import fetch
from fewvox.pipeline.features.rows import Rows


def clip_means(rows: Rows, results: Sequence[jax.Array]) -> tuple[np.ndarray, list[np.ndarray]]:
    """The clips of one call, and each `[rows, columns]` result as `[clips, columns]` on the host.
    A clip that spans several calls gets a share from each."""
    clips, firsts, owners = np.unique(rows.clips, return_index=True, return_inverse=True)
    count = len(owners)
    if current_batching().on_device and 2 * len(clips) <= count:  # Fewer numbers then travel.
        size, extra = power_of_two(len(clips)), (0, len(results[0]) - count)
        layout = np.pad(np.int32(owners), extra, constant_values=size), np.pad(rows.weights, extra)
        return clips, fetch(compiled(_weighted_sums, size)(results, *layout), len(clips))
    weighted = (part * rows.weights[:, None] for part in fetch(results, count))
    return clips, [np.add.reduceat(part, firsts) for part in weighted]


def _weighted_sums(
    size: int, results: Sequence[jax.Array], owners: jax.Array, weights: jax.Array
) -> list[jax.Array]:
    return [
        jax.ops.segment_sum(part * weights[:, None], owners, size, indices_are_sorted=True)
        for part in results
    ]
