"""What the clusterers share: a first grouping that is too fine, and merging groups into voices."""

import math

import numpy as np

from fewvox import Segments

BLOCK_SEGMENTS = 1500
"""Segments are compared pair by pair only within a block, so that time grows with the length."""
GROUPS_PER_ROOT = 2


def fine_groups(segments: Segments, fewest: int = 2) -> np.ndarray:
    """Average linkage, stopped at twice the root of the number of segments in each block."""
    from scipy.cluster.hierarchy import fcluster, linkage

    labels = np.zeros(0, int)
    for block in np.array_split(segments.vectors, math.ceil(len(segments) / BLOCK_SEGMENTS)):
        likeness = (block @ block.T)[np.triu_indices(len(block), 1)]
        tree = linkage(likeness.max() - likeness, "average")
        tree[:, 2] = np.arange(len(tree))  # Or else ties could leave fewer groups than asked for.
        count = max(int(GROUPS_PER_ROOT * len(block) ** 0.5), fewest)
        labels = np.r_[labels, labels.max(initial=-1) + fcluster(tree, count, "maxclust")]
    return labels


def merged(
    segments: Segments, labels: np.ndarray, threshold: float, speakers: int | None
) -> np.ndarray:
    """Joins the nearest two groups until all pass the threshold. It stops early at `speakers`
    groups, or goes on to that many by Ward's criterion, which spares the large."""
    labels = consecutive(labels)
    groups = segments.grouped(labels)
    while len(groups.counts) > (speakers or 1):
        if (costs := groups.margins(threshold * segments.spread)).min() > 0:
            if not speakers:
                break
            costs = groups.distances() / np.add.outer(1 / groups.weights, 1 / groups.weights)
        kept, gone = sorted(divmod(int(costs.argmin()), len(costs)))
        groups = groups.merged(kept, gone)
        labels = np.where(labels == gone, kept, labels - (labels > gone))
    return labels


def consecutive(labels: np.ndarray) -> np.ndarray:
    """The same groups, numbered from 0 with no gaps."""
    return np.unique_inverse(labels).inverse_indices
