"""Knowing a voice again: across the recordings of one call, and along a live stream."""

from collections.abc import Collection, Iterator
from itertools import count

import numpy as np

from fewvox.interfaces.clusterer import Clusterer
from fewvox.interfaces.segments import Groups, Segments

MOST_REMEMBERED = 200


def stranger_labels(taken: Collection[str] = ()) -> Iterator[str]:
    """`unknown-1`, `unknown-2` and so on, without any that is someone's name."""
    return (label for number in count(1) if (label := f"unknown-{number}") not in taken)


class Linker:
    """Numbers the voices of several recordings. Two voices of one recording are never the same."""

    def __init__(self, clusterer: Clusterer) -> None:
        self._clusterer = clusterer
        self._known: Groups | None = None

    def numbers(self, voices: Groups, spread: float) -> list[int]:
        """The number of each of the next recording's voices. New ones count on, in order."""
        if self._known is None:
            self._known = voices
            return list(range(len(voices.counts)))
        known, groups = len(self._known.counts), self._known.joined(voices)
        distances, matches = groups.distances(by_direction=True)[known:, :known], {}
        while distances.min() < self._clusterer.threshold * spread:
            own, other = divmod(int(distances.argmin()), known)
            matches[own], distances[own], distances[:, other] = other, np.inf, np.inf
        for own in sorted(matches, reverse=True):
            groups = groups.merged(matches[own], known + own)
        self._known, new = groups, count(known)
        return [matches[own] if own in matches else next(new) for own in range(len(distances))]


class LiveStrangers:
    """Numbers the voices of a stream's windows as they come, and labels those that get a turn."""

    def __init__(self, clusterer: Clusterer, taken: Collection[str] = ()) -> None:
        self._clusterer, self._new, self._unused = clusterer, count(), stranger_labels(taken)
        self._known: Groups | None = None
        self._numbers: list[int] = []
        self._labels: dict[int, str] = {}
        self._became: dict[int, int] = {}

    def number(self, window: Segments) -> int:
        """That of a single segment's voice."""
        heard = window.grouped(np.zeros(1, int))
        groups = heard if self._known is None else self._known.joined(heard)
        own, newest = len(self._numbers), next(self._new)
        self._numbers.append(newest)
        least = self._clusterer.threshold * window.spread
        while (distances := groups.distances()[own]).min() < least:
            own, gone = sorted((own, int(distances.argmin())))
            groups = groups.merged(own, gone)
            if (lost := self._numbers.pop(gone)) != newest:
                self._became[lost] = self._numbers[own]
        number = self._numbers[own]
        if len(self._numbers) > MOST_REMEMBERED:
            # The oldest of those who were heard least.
            groups = groups.without(gone := int(groups.seconds[:-1].argmin()))
            del self._numbers[gone]
        self._known = groups
        return number

    def latest(self, number: int) -> int:
        """Two voices may have turned out to be one since, which has the earlier's number."""
        while number in self._became:
            number = self._became[number]
        return number

    def label(self, number: int) -> str:
        if number not in self._labels:
            self._labels[number] = next(self._unused)
        return self._labels[number]
