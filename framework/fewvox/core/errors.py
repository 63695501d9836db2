"""The errors that fewvox raises on purpose. Anything else is a bug."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Self


class FewvoxError(Exception):
    """The base of the errors that fewvox raises on purpose. Its message is meant for the user."""


class InputError(FewvoxError):
    """A file, a list or a setting cannot be used. `problems` has one line for each fault."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(self.problems)


class NoSpeechError(InputError):
    """A recording was read, but holds no speech. A `Detector` may raise it to say why."""

    @classmethod
    def only(cls, heard: str) -> Self:
        """The error for a recording that holds only that, such as `"a tone"`."""
        return cls(f"holds no speech, only {heard}")


class DownloadError(InputError):
    """A file that a plugin needs could not be downloaded. The message is the cause, then a
    semicolon and the remedy. A new gallery that meets it falls back to an offline recipe."""


class PluginError(FewvoxError):
    """A plugin is missing, clashes with another, or failed in one of its methods."""


class FewvoxWarning(UserWarning):
    """The category of fewvox's warnings, such as that a silent clip was left out."""


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about a wrong name: the nearest right one, or else the choices."""
    choices = sorted(known)
    if nearest := get_close_matches(name, choices, n=1):
        return f"did you mean {nearest[0]!r}?"
    more = ", …" if len(choices) > 20 else ""
    return f"choose from {', '.join(choices[:20])}{more}" if choices else "there are none"
