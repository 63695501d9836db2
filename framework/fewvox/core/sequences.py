"""Grouping, numbering, sampling and splitting sequences."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from itertools import pairwise
from typing import Any

import numpy as np


def indices_by[Key: Hashable](keys: Iterable[Key]) -> dict[Key, list[int]]:
    """The indices at which each key occurs."""
    groups = defaultdict(list)
    for index, key in enumerate(keys):
        groups[key].append(index)
    return dict(groups)


def numbered(labels: Iterable[Hashable]) -> np.ndarray:
    """A number for each label, counted from 0 in order of first appearance."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels], np.int32)


def evenly(count: int, most: int) -> np.ndarray:
    """At most `most` indices below `count`: the middles of equal stretches."""
    most = min(most, count)
    return np.arange(1, 2 * most, 2) * count // max(2 * most, 1)


def equal_pieces(whole: Any, longest: int) -> list[Any]:
    """As few slices as keep each within `longest`. Their lengths differ by at most one."""
    if len(whole) <= longest:
        return [whole]
    count = -(-len(whole) // longest)
    size, longer = divmod(len(whole), count)
    edges = [piece * size + min(piece, longer) for piece in range(count + 1)]
    return [whole[start:stop] for start, stop in pairwise(edges)]


def ranks_within(counts: np.ndarray) -> np.ndarray:
    """`arange(count)` for each count, concatenated."""
    return np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
