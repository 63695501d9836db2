"""A roster: whose speech a background was learnt from, without their names or their audio."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from fewvox.core.clips import Clip
from fewvox.core.sequences import indices_by, numbered
from fewvox.pipeline.features.corpus import Corpus
from fewvox.sources import normalise_name

UNKNOWN = 0
"""In place of the hash of a name or a signature that a clip does not have."""


class Roster(NamedTuple):
    """Whose speech a background was trained on: three arrays, with an entry for each clip."""

    owners: np.ndarray
    """Its speaker, counted from 0. A clip with no name is a speaker of its own."""
    names: np.ndarray
    """A hash of that speaker's name."""
    signatures: np.ndarray
    """Its `Facts.signature`, which a copy in another file or at another level shares."""

    @classmethod
    def of(cls, corpus: Corpus) -> Self:
        """Internal: clips that have not been decoded get no signature."""
        signatures = [facts.signature if facts else UNKNOWN for facts in corpus.facts]
        return cls.of_speakers([clip.speaker for clip in corpus.clips], signatures)

    @classmethod
    def of_speakers(cls, speakers: Sequence[str | None], signatures: Iterable[int] = ()) -> Self:
        """Internal: from the speaker of each clip."""
        hashes = {name: _hashed(name) if name else UNKNOWN for name in set(speakers)}
        return cls(
            numbered(name or place for place, name in enumerate(speakers)),
            np.array([hashes[name] for name in speakers], np.uint64),
            np.array(list(signatures) or [UNKNOWN] * len(speakers), np.uint64),
        )

    @property
    def speakers(self) -> int:
        """The number of different speakers."""
        return len(np.unique(self.owners))

    def followed_by(self, other: "Roster") -> "Roster":
        """Internal: both rosters, with the other's owners counted on from these."""
        shifted = other._replace(owners=other.owners + self.speakers)
        return Roster(*map(np.concatenate, zip(self, shifted, strict=True)))

    def matches(self, corpus: Corpus) -> Iterator[tuple[int, set[int]]]:
        """Internal: the position of each clip whose name or audio is here, with its owners.
        A clip that has not been decoded is known by its name alone."""
        other = self.of(corpus)
        for ours, theirs in (self.names, other.names), (self.signatures, other.signatures):
            shared = np.intersect1d(ours[ours != UNKNOWN], theirs)
            rows, places = (np.flatnonzero(np.isin(side, shared)) for side in (ours, theirs))
            owners = {
                mark: set(self.owners[rows[group]].tolist())
                for mark, group in indices_by(ours[rows].tolist()).items()
            }
            yield from ((place, owners[theirs.item(place)]) for place in places.tolist())


def by_speaker(
    clips: Sequence[Clip], matches: Iterable[tuple[int, set[int]]]
) -> dict[str, set[int]]:
    """The owners that each speaker's clips matched."""
    found: dict[str, set[int]] = defaultdict(set)
    for place, owners in matches:
        found[clips[place].speaker or clips[place].id] |= owners
    return dict(found)


def _hashed(name: str) -> int:
    spelling = normalise_name(name).encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(spelling, digest_size=8).digest())
