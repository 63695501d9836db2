"""From the network's answer for each 20 ms frame to the frames that count as speech."""

import numpy as np

from fewvox import marked_runs

# These are log odds.
_LIKELY = 2.0
_SURE = (-2.0, 1.0, 4.0)

_SURE_AT_OCTAVES = np.log2([1 / 16, 1, 4])  # of the seconds for which a clip is loud
_SURE_FRAMES = 4
_LOUD_SHARE = 0.03

_SECOND_FRAMES, _SYLLABLE_FRAMES = 51, 15
_REACH_FRAMES, _BRIDGE_FRAMES = 5, 40


def speech_frames(odds: np.ndarray, power: np.ndarray, possible: float) -> np.ndarray:
    """The stretches of possible speech that are somewhere likely, if any is somewhere sure."""
    speech = np.zeros(len(odds), bool)
    if len(odds) < _SURE_FRAMES:
        return speech
    sure = _sure_odds(power)
    if np.count_nonzero(odds > sure) >= _SURE_FRAMES:
        likely = odds > min(_LIKELY, sure)
        for start, stop in marked_runs(odds > min(possible, sure)).tolist():
            speech[start:stop] = np.count_nonzero(likely[start:stop]) >= _SURE_FRAMES
    return speech


def _sure_odds(power: np.ndarray) -> float:
    """The longer a sound lasts, the more chances it has to seem like speech for a moment."""
    peak = np.partition(power, -_SURE_FRAMES)[-_SURE_FRAMES]
    seconds = np.count_nonzero(power >= _LOUD_SHARE * peak) / _SECOND_FRAMES
    return float(np.interp(np.log2(seconds), _SURE_AT_OCTAVES, _SURE))


def foreground(speech: np.ndarray, power: np.ndarray, range_db: float) -> np.ndarray:
    """The speech within `range_db` of the loudest second, with the soft sounds around it."""
    spoken = power * speech
    counts = np.maximum(sums(speech, _SECOND_FRAMES), min(_SECOND_FRAMES // 2, speech.sum()))
    loudest = (sums(spoken, _SECOND_FRAMES) / counts).max()
    syllables = sums(spoken, _SYLLABLE_FRAMES) / _SYLLABLE_FRAMES
    loud = marked_runs(syllables >= min(loudest * 10 ** (-range_db / 10), syllables.max())).tolist()
    near, last = np.zeros(len(speech), bool), -_BRIDGE_FRAMES
    for start, stop in loud:
        first = last if start - last < _BRIDGE_FRAMES else max(start - _REACH_FRAMES, 0)
        near[first : stop + _REACH_FRAMES], last = True, stop
    return speech & near


def sums(values: np.ndarray, frames: int) -> np.ndarray:
    """The sum over so many frames, centred on each."""
    return np.convolve(values, np.ones(frames))[frames // 2 :][: len(values)]
