"""Speakers' names and texts, and the patterns that read them from paths."""

import os
import re
import unicodedata

from fewvox.core.errors import InputError, suggest

_LABELS = ("speaker", "text")
_TOKEN = re.compile(r"(\{\w*\}|\*)")
# Soft hyphens, zero-width spaces, word joiners, byte-order marks and marks of direction. The
# joiners U+200C and U+200D stay, since they are part of the spelling of Persian, Hindi and emoji.
_INVISIBLE = re.compile("[\u00ad\u061c\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]")


def normalise_name(name: str) -> str:
    """One spelling for speakers' names, or texts, that look the same.

    Accents are composed, invisible marks and outer spaces go, and inner white space is one space.
    """
    if not name.isascii():
        name = unicodedata.normalize("NFC", _INVISIBLE.sub("", name))
    return " ".join(name.split())


def normalise_id(written: str) -> str:
    """One spelling for a path or an id. Its inner spaces stay, since they tell files apart."""
    return unicodedata.normalize("NFC", written).strip()


def normalise_path(path: str) -> str:
    return normalise_id(os.path.abspath(path)).replace(os.sep, "/")  # noqa: PTH100


class Pattern:
    """A template for the end of a path, such as `{speaker}/{text}-{take}.wav`.

    `{speaker}` and `{text}` are read. Any other field, and `*`, stands for a part to ignore.
    """

    def __init__(self, template: str) -> None:
        self._template = template
        self._tokens = _TOKEN.split(normalise_id(template).replace("\\", "/").removeprefix("./"))
        fields = [token[1:-1] for token in self._tokens[1::2] if token != "*"]
        if not set(fields) & set(_LABELS):
            hint = f"; {suggest(fields[0], _LABELS)}" if fields else ""
            raise InputError(f"the pattern {template!r} has no {{speaker}} or {{text}}{hint}")
        self.has_speaker = "speaker" in fields
        self._has_extension = "." in "".join(self._tokens).rpartition("/")[2]
        # Takes are usually numbers, which settles `mary_ann_2.wav`; so that reading comes first.
        self._readings = [
            (self._compile("[^/]+?", other), self._compile("[^/]+", other))
            for other in (r"\d+", "[^/]+")
        ]

    def labels(self, path: str) -> dict[str, str]:
        name = self._name(path)
        for shortest, longest in self._readings:
            if (first := shortest.search(name)) and (last := longest.search(name)):
                if first.groupdict() != last.groupdict() and "*" not in self._tokens:
                    raise InputError(
                        f"the pattern {self._template!r} can be read as {first.groupdict()} or "
                        f"{last.groupdict()}; write * for the part to ignore, or use a manifest"
                    )
                return {label: value.strip() for label, value in first.groupdict().items()}
        raise InputError(f"does not match the pattern {self._template!r}")

    def fits(self, path: str) -> bool:
        """Whether the path matches, in one way or in several."""
        return any(shortest.search(self._name(path)) for shortest, _ in self._readings)

    def _name(self, path: str) -> str:
        name = normalise_path(path)
        return name if self._has_extension else os.path.splitext(name)[0]  # noqa: PTH122

    def _compile(self, label: str, other: str) -> re.Pattern[str]:
        parts = []
        for position, token in enumerate(self._tokens):
            name = token[1:-1]
            if position % 2 == 0:
                parts.append(re.escape(token))
            elif name not in _LABELS:
                parts.append("[^/]*" if token == "*" else other)
            elif token in self._tokens[:position]:
                parts.append(f"(?P={name})")
            else:
                parts.append(f"(?P<{name}>{label})")
        return re.compile(f"(?:^|/){''.join(parts)}$", re.IGNORECASE)
