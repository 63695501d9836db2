"""Cutting speech into segments where the voice most likely changes.

Each segment is embedded once, so one that holds two voices cannot be mended by its neighbours.
"""

import numpy as np

from fewvox.core.sequences import equal_pieces
from fewvox.core.spans import marked_runs
from fewvox.diarization.analysis import PIECE_FRAMES, Analysis

STEP_FRAMES = 5
"""Cuts are tried every 0.1 s."""
LENGTHS = np.arange(6, 26)
"""Of a segment, in steps."""
LONGEST_PAUSE_FRAMES = 25
CUT_COST, PAUSE_CREDIT = 280.0, 30.0
"""In squared whitened cepstra. They give segments of about 1.5 s."""


def find_segments(analysis: Analysis) -> np.ndarray:
    """The first frame of each segment, and the frame after its last."""
    edges = [
        piece.start + _cuts(analysis, slice(piece.start, piece.stop))
        for start, stop in marked_runs(analysis.speech, LONGEST_PAUSE_FRAMES).tolist()
        for piece in equal_pieces(range(start, stop), PIECE_FRAMES)
    ]
    spans = [np.column_stack([each[:-1], each[1:]]) for each in edges]
    return np.concatenate([np.zeros((0, 2), int), *spans])


def _cuts(analysis: Analysis, frames: slice) -> np.ndarray:
    """The partition whose segments' means explain the most variance, less a cost for each."""
    speech, cepstra = analysis.speech[frames], analysis.cepstra[frames]
    if (steps := round(len(speech) / STEP_FRAMES)) < 2 * LENGTHS[0]:
        return np.array([0, len(speech)])
    places = np.linspace(0, len(speech), steps + 1).round().astype(int)
    sums = np.cumulative_sum(cepstra, axis=0, include_initial=True)[places]
    counts = np.cumulative_sum(speech, include_initial=True)[places]
    starts = np.arange(steps + 1)[:, None] - LENGTHS
    totals = sums[:, None] - sums[starts.clip(0)]
    gains = np.vecdot(totals, totals) / (counts[:, None] - counts[starts.clip(0)] + 1)
    gains += PAUSE_CREDIT * ~speech.take(places, mode="clip")[:, None] - CUT_COST
    gains[starts < 0], starts = -np.inf, starts.clip(0)
    best, earlier = np.zeros(steps + 1), np.zeros(steps + 1, int)
    for stop in range(1, steps + 1):
        scores = best[starts[stop]] + gains[stop]
        best[stop], earlier[stop] = scores.max(), starts[stop, scores.argmax()]
    path = [steps]
    while path[-1]:
        path.append(earlier[path[-1]])
    return places[path[::-1]]
