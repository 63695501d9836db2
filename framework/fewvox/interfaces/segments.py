"""What a clusterer receives, and the statistics by which groups of segments are compared."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

HALF_RELIABLE_SECONDS = 0.7
"""An embedding of so much speech is half voice and half noise."""
LASTING_NOISE = 0.15
"""What no length of speech averages out, on the scale where the voice itself is about 1."""
LEAST_LENGTH, GREATEST_LENGTH = 0.5, 0.9
"""Of a voice's mean, squared. Segments that are more alike than that share words or a noise as well
as a voice, which must not set them apart from the rest of that person's speech."""
OWN_SHARE = 0.7
"""How much of a mean's shortfall from that length counts. Children's are short, and lie close."""
BRIEF_SECONDS = 1.6
"""A group of so little speech must lie twice the threshold away to be a voice of its own."""
SLIGHT_SHARE, MOST_SLIGHTNESS = 0.08, 0.75


@dataclass(frozen=True)
class Segments:
    """A recording's speech in short stretches, in order, each of which should hold one voice."""

    embeddings: Float[np.ndarray, "segments dim"]
    """Of unit length."""
    spans: Float[np.ndarray, "segments 2"]
    """The start and end of each, in seconds."""
    seconds: Float[np.ndarray, " segments"]
    """How much of each was embedded."""
    spread: float = 1.0
    """How far apart voices lie with this network and in this band, where 1 is CAM++'s wide band."""

    def __len__(self) -> int:
        return len(self.spans)

    @cached_property
    def vectors(self) -> Float[np.ndarray, "segments dim"]:
        """The embeddings, lengthened so that a voice's mean does not depend on `seconds`."""
        return self.embeddings * np.sqrt(1 + HALF_RELIABLE_SECONDS / self.seconds)[:, None]

    @cached_property
    def weights(self) -> Float[np.ndarray, " segments"]:
        """The precision of each of `vectors`, up to a common factor."""
        return 1 / (LASTING_NOISE + HALF_RELIABLE_SECONDS / self.seconds)

    def grouped(self, labels: Int[np.ndarray, " segments"]) -> "Groups":
        """The statistics of each label, from 0 to the highest."""
        shares = (labels == np.arange(labels.max() + 1)[:, None]) * self.weights
        squares = shares @ np.vecdot(self.vectors, self.vectors)
        counts, seconds = np.bincount(labels), np.bincount(labels, self.seconds)
        return Groups(shares @ self.vectors, squares, shares.sum(1), counts, seconds)


class Groups(NamedTuple):
    """Totals over each of several groups of segments. The first two are weighted."""

    sums: Float[np.ndarray, "groups dim"]
    squares: Float[np.ndarray, " groups"]
    weights: Float[np.ndarray, " groups"]
    counts: Int[np.ndarray, " groups"]
    seconds: Float[np.ndarray, " groups"]

    @property
    def means(self) -> Float[np.ndarray, "groups dim"]:
        """Each group's mean vector."""
        return self.sums / self.weights[:, None]

    @property
    def scatter(self) -> float:
        """The expected squared distance of a vector of weight 1 from its own voice. It is pooled
        over the groups, with one observation of 1 for when there are few segments."""
        within = self.squares - np.vecdot(self.sums, self.means)
        return float((within.sum() + 1) / ((self.counts - 1).sum() + 1))

    def distances(self, by_direction: bool = False) -> Float[np.ndarray, "groups groups"]:
        """The squared distances between the groups' means, less what `scatter` explains. They are
        near 0 for one voice, however little speech there is. The diagonal is infinite.

        `by_direction` first gives each mean a length of 1. That is stricter with groups of mixed
        or noisy speech, whose means are short, and so all lie near each other.
        """
        means = self.means
        lengths = np.vecdot(means, means) - self.scatter / self.weights
        if by_direction:
            means = means / np.sqrt(lengths.clip(LEAST_LENGTH))[:, None]
            lengths = np.ones_like(lengths)
        else:
            lengths = GREATEST_LENGTH - OWN_SHARE * (GREATEST_LENGTH - lengths).clip(0)
        distances = lengths[:, None] + lengths - 2 * means @ means.T
        np.fill_diagonal(distances, np.inf)
        return distances

    def margins(self, threshold: float) -> Float[np.ndarray, "groups groups"]:
        """How far `distances` pass the threshold. It is raised for a group that is brief, or slight
        beside the other, since that may be no more than one person's odd moments."""
        less, more = (each.outer(self.seconds, self.seconds) for each in (np.minimum, np.maximum))
        slightness = ((SLIGHT_SHARE * more / less) ** 2).clip(max=MOST_SLIGHTNESS)
        doubt = np.maximum((BRIEF_SECONDS / less) ** 2, slightness)
        return self.distances() - threshold * (1 + doubt)

    def merged(self, kept: int, gone: int) -> Self:
        """With the group `gone` added to `kept`. Those after it move down by one."""
        totals = [total.copy() for total in self]
        for total in totals:
            total[kept] += total[gone]
        return type(self)(*totals).without(gone)

    def without(self, gone: int) -> Self:
        """All the other groups."""
        return type(self)(*(np.delete(total, gone, 0) for total in self))

    def joined(self, others: Self) -> Self:
        """These groups, and then the others."""
        return type(self)(*map(np.concatenate, zip(self, others, strict=True)))
