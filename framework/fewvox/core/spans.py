"""Between spans, each a start and an end, and marks on a sequence."""

import numpy as np


def marked_runs(marked: np.ndarray, longest_gap: int = 0) -> np.ndarray:
    """The start and stop of each run of true values, as `[runs, 2]`. Runs that are no more than
    `longest_gap` apart are one."""
    padded = np.concatenate([[False], marked, [False]])
    edges = (padded[1:] != padded[:-1]).nonzero()[0]
    if longest_gap and len(edges):
        gaps = edges[1:-1].reshape(-1, 2)
        edges = np.r_[edges[0], gaps[np.diff(gaps)[:, 0] > longest_gap].ravel(), edges[-1]]
    return edges.reshape(-1, 2)


def covered(spans: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Whether each time is within any of the spans, which hold their starts and not their ends."""
    started, ended = (np.sort(edges).searchsorted(times, "right") for edges in spans.T)
    return started > ended
