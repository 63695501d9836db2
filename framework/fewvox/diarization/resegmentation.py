"""From a speaker for each segment to one for each frame.

The embeddings say who speaks in a segment. Each speaker's mean cepstrum in this recording then
says where within it the turn begins or ends.
"""

import numpy as np

from fewvox.core.spans import marked_runs
from fewvox.diarization.analysis import Analysis
from fewvox.diarization.posteriors import speaker_posteriors
from fewvox.interfaces.segments import Segments

NOBODY = -1
EMBEDDING_WEIGHT, CEPSTRUM_WEIGHT = 10.0, 0.2
DOUBT = 8
"""The cepstra count by the share of segments that they get right, to this power. They mislead when
one voice is heard over changing sounds."""
PRIOR_FRAMES = 5
SHORTEST_TURN_FRAMES = 8
"""Less is a flicker, and is left to the neighbours as a pause would be."""
SWITCH_IN_SPEECH, SWITCH_IN_PAUSE = 0.01, 0.05


def resegment(
    analysis: Analysis, spans: np.ndarray, segments: Segments, labels: np.ndarray
) -> np.ndarray:
    """Each frame's speaker, or `NOBODY`. `spans` are the segments' frames, and `labels` count from
    0. Every speaker keeps some frames."""
    lengths, count = np.diff(spans)[:, 0], labels.max() + 1
    frames = np.concatenate([np.arange(*span) for span in spans.tolist()])
    owners = first = labels.repeat(lengths)
    if count > 1:
        means, speech = segments.grouped(labels).means, analysis.speech[frames]
        heard = segments.vectors @ means.T - np.vecdot(means, means) / 2
        heard *= (EMBEDDING_WEIGHT * segments.weights / lengths)[:, None]
        emissions = _cepstral_evidence(analysis.cepstra[frames], speech, lengths, labels)
        emissions += np.float32(heard).repeat(lengths, 0)
        switches = np.where(speech, SWITCH_IN_SPEECH, SWITCH_IN_PAUSE)
        switches[1:][np.diff(frames) > 1] = 1
        owners = speaker_posteriors(emissions, switches, np.full(count, 1 / count)).argmax(1)
        for speaker in range(count):
            for start, stop in marked_runs(owners == speaker).tolist():
                if stop - start < SHORTEST_TURN_FRAMES:
                    owners[start:stop] = NOBODY
        while len(lost := np.setdiff1d(labels, owners)):
            owners = np.where(np.isin(first, lost), first, owners)
    found = np.full(len(analysis.speech), NOBODY)
    found[frames] = owners
    return found


def _cepstral_evidence(
    cepstra: np.ndarray, speech: np.ndarray, lengths: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """Frames × speakers: log likelihoods that can move a boundary, but not overturn a segment."""
    starts, members = lengths.cumsum() - lengths, labels == np.arange(labels.max() + 1)[:, None]
    counts = members @ np.add.reduceat(speech, starts, dtype=float) + PRIOR_FRAMES
    means = np.float32(members @ np.add.reduceat(cepstra, starts) / counts[:, None])
    evidence = (cepstra @ means.T - np.vecdot(means, means) / 2) * speech[:, None]
    averages = np.add.reduceat(evidence, starts) / np.float32(lengths[:, None])
    excess = (averages - np.take_along_axis(averages, labels[:, None], 1)).clip(0)
    evidence -= excess.repeat(lengths, 0)
    evidence *= CEPSTRUM_WEIGHT * np.average(~excess.any(1), weights=lengths) ** DOUBT
    return evidence
