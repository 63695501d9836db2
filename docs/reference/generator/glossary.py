"""Keeping track of the types that the API page mentions."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator

from generator.definitions import Definition, find

STANDARD_MODULES = ("builtins", "collections.abc", "os", "pathlib", "typing")
"""Their names need no introduction."""


class Glossary:
    """Gives each of fewvox's types one label, and notes those that still need an entry."""

    def __init__(self, public: Iterable[Definition]) -> None:
        self.labels = {each: each.name for each in public}
        self.outside: defaultdict[str, set[str]] = defaultdict(set)
        """The names from other packages, as they are written, by module."""
        self._undefined: deque[Definition] = deque()

    def mention(self, module: str, written: str) -> str:
        """What the page calls a type that is so written in `module`."""
        found = find(module, written)
        if isinstance(found, str):
            if (origin := found.rpartition(".")[0]) not in STANDARD_MODULES:
                self.outside[origin].add(written)
            return written
        if found not in self.labels:
            self.labels[found] = self._unused_label(found)
            self._undefined.append(found)
        return self.labels[found]

    def undefined(self) -> Iterator[Definition]:
        """Each mentioned type that is not public, including any mentioned along the way."""
        while self._undefined:
            yield self._undefined.popleft()

    def _unused_label(self, found: Definition) -> str:
        label = found.name
        return f"{found.module}.{label}" if label in self.labels.values() else label
