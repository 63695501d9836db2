"""Doubts: for each speaker, how many more doubtful clips than sure ones have come in their name.

Someone who sounds like a speaker is doubtful far more often than sure, so over many tries a few
lucky clips would be learnt. No clip is learnt while the speaker has doubts, and each sure clip
clears one, so the owner's own use clears them and a sound-alike's does not.
"""

import json
from collections import Counter
from collections.abc import Collection

from fewvox.gallery.store import Store

MOST_DOUBTS = 6


def read_doubts(store: Store) -> Counter[str]:
    return Counter(json.loads(store.part("doubts") or "{}"))


def write_doubts(store: Store, doubts: Counter[str]) -> None:
    if (doubts := +doubts) != read_doubts(store):
        store.set_part("doubts", json.dumps(doubts, sort_keys=True).encode() if doubts else None)


def forget_doubts(store: Store, speakers: Collection[str]) -> None:
    kept = {name: count for name, count in read_doubts(store).items() if name not in speakers}
    write_doubts(store, Counter(kept))
