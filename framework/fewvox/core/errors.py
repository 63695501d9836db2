"""The errors that fewvox raises on purpose. Anything else is a bug."""

from collections.abc import Iterable
from difflib import get_close_matches


class FewvoxError(Exception):
    """An error whose message is complete, and is shown to the user without a traceback."""


class InputError(FewvoxError):
    """Something is wrong with a file, a list or a setting. Holds one line for each problem."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(self.problems)


class PluginError(FewvoxError):
    """A plugin is missing, clashes with another, or failed in one of its methods."""


class FewvoxWarning(UserWarning):
    """The work can go on, but the user should know something."""


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about a wrong name: the nearest right one, or else the choices."""
    choices = sorted(known)
    if nearest := get_close_matches(name, choices, n=1):
        return f"did you mean {nearest[0]!r}?"
    more = ", …" if len(choices) > 20 else ""
    return f"choose from {', '.join(choices[:20])}{more}" if choices else "there are none"
