"""Turns: made from each frame's speaker, joined, and cut down to where one person speaks alone."""

from collections.abc import Hashable, Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fewvox.core.sequences import equal_pieces, evenly
from fewvox.core.spans import covered, marked_runs
from fewvox.diarization.analysis import FRAME_RATE
from fewvox.diarization.resegmentation import NOBODY, SHORTEST_TURN_FRAMES
from fewvox.measures.diarization import Spoken

LONGEST_PAUSE_FRAMES, MARGIN_FRAMES = 55, 12
"""A pause of up to 1.1 s is part of a turn, and so is 0.24 s of the silence on each side."""
SECOND_VOICE_REACH_FRAMES = 30 * FRAME_RATE
GUARD_SECONDS, CLEAN_SECONDS = 0.25, 1.0
PIECE_SECONDS, MOST_PIECES = 4, 24


class SpeakerTurn(NamedTuple):
    """A stretch of one person's speech, in seconds from the start of the recording."""

    start: float
    end: float
    speaker: str


def turns_of(owners: np.ndarray, overlap: np.ndarray) -> list[tuple[float, float, int]]:
    """The turns in frames that each have a speaker or `NOBODY`, with a second voice in overlap."""
    filled = _without_pauses(owners)
    layers = filled, _second_voices(filled, overlap)
    return joined(
        (start / FRAME_RATE, stop / FRAME_RATE, speaker)
        for layer in layers
        for start, stop, speaker in _stretches(layer)
    )


def joined[Label: Hashable](
    turns: Iterable[tuple[float, float, Label]],
) -> list[tuple[float, float, Label]]:
    """In order of time, with a speaker's turns made one where they touch."""
    found: list[tuple[float, float, Label]] = []
    latest: dict[Label, int] = {}
    for start, end, speaker in sorted(turns, key=lambda turn: turn[:2]):
        if (place := latest.get(speaker)) is not None and start <= found[place][1]:
            found[place] = found[place][0], max(end, found[place][1]), speaker
        else:
            latest[speaker] = len(found)
            found.append((start, end, speaker))
    return found


def clean_spans(turns: Spoken, speaker: Hashable) -> np.ndarray:
    """The stretches of a second or more in which that speaker is alone, away from anyone's turn."""
    own, others = (
        np.array([turn[:2] for turn in turns if (turn[2] == speaker) is mine]).reshape(-1, 2)
        for mine in (True, False)
    )
    others = others + np.array([-GUARD_SECONDS, GUARD_SECONDS])
    edges = np.unique(np.concatenate([own, others]))
    spans = edges[marked_runs(covered(own, edges) & ~covered(others, edges))]
    return spans[np.diff(spans)[:, 0] >= CLEAN_SECONDS]


def excerpts(samples: np.ndarray, rate: int, spans: np.ndarray) -> list[np.ndarray]:
    """Those spans of the samples as short pieces at one level, and `thinned`."""
    cuts = (samples[start:stop] for start, stop in (spans * rate).round().clip(0).astype(int))
    pieces = [piece for cut in cuts for piece in equal_pieces(cut, PIECE_SECONDS * rate)]
    heard = thinned([piece for piece in pieces if piece.any()])
    return [(piece - piece.mean()) / (np.ptp(piece) or 1) for piece in heard]


def thinned(pieces: list[np.ndarray]) -> list[np.ndarray]:
    """A minute or so of them, from all along. More would not describe a voice better."""
    return [pieces[place] for place in evenly(len(pieces), MOST_PIECES)]


def _stretches(owners: np.ndarray) -> list[tuple[int, int, int]]:
    edges = np.flatnonzero(np.diff(owners, prepend=NOBODY, append=NOBODY)).tolist()
    return [(a, b, int(owners[a])) for a, b in pairwise(edges) if owners[a] != NOBODY]


def _without_pauses(owners: np.ndarray) -> np.ndarray:
    filled = owners.copy()
    for start, stop in marked_runs(owners == NOBODY).tolist():
        before, after = owners[max(start - 1, 0)], owners[min(stop, len(owners) - 1)]
        if before == after and stop - start <= LONGEST_PAUSE_FRAMES:
            filled[start:stop] = before
            continue
        middle = start if before == NOBODY else stop if after == NOBODY else (start + stop) // 2
        filled[start : min(start + MARGIN_FRAMES, middle)] = before
        filled[max(stop - MARGIN_FRAMES, middle) : stop] = after
    return filled


def _second_voices(owners: np.ndarray, overlap: np.ndarray) -> np.ndarray:
    """In overlap, whoever else speaks nearest in time, if anyone does within half a minute."""
    second, reach = np.full_like(owners, NOBODY), SECOND_VOICE_REACH_FRAMES
    for start, stop, speaker in _stretches(np.where(overlap, owners, NOBODY)):
        near = np.arange(max(start - reach, 0), min(stop + reach, len(owners)))
        others = near[(owners[near] != speaker) & (owners[near] != NOBODY)]
        if len(others) and stop - start >= SHORTEST_TURN_FRAMES:
            second[start:stop] = owners[others[np.abs(others - (start + stop) / 2).argmin()]]
    return second
