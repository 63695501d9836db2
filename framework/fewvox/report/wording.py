"""Settings in plain words, for what goes into a paper."""

from collections.abc import Mapping
from typing import Any

from fewvox.experiments.amounts import ENROL_SECONDS, ENROL_TAKES, TEST_SECONDS
from fewvox.experiments.conditions import TEST_CONDITION
from fewvox.experiments.results import Result

_NAMES = {
    ENROL_SECONDS: ("enrolment speech", "s"),
    ENROL_TAKES: ("enrolment takes", ""),
    TEST_SECONDS: ("test speech", "s"),
    TEST_CONDITION: ("test condition", ""),
    "cohort": ("cohort size", ""),
}
_UNITS = {"seconds": "s", "ms": "ms", "hz": "Hz", "hertz": "Hz", "db": "dB"}
_KINDS = ("branches", "feature", "transforms", "model", "scorers")


def setting_title(key: str) -> str:
    """For an axis or a column: `feature.hop_seconds` is "Hop (s)"."""
    name, unit = _name_and_unit(key)
    return name[:1].upper() + name[1:] + (f" ({unit})" if unit else "")


def value_in_words(value: Any) -> str:
    """Without Python's brackets and quotes."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        return " + ".join(map(value_in_words, value)) or "none"
    if isinstance(value, Mapping):
        return " ".join(
            value_in_words(each) if key == "name" else _phrase(key, each)
            for key, each in value.items()
        )
    return str(value)


def label_in_words(result: Result, without: str | None = None) -> str:
    """`Result.label`, as in "vq, test speech 2 s". The setting `without` is left out."""
    phrases = [_phrase(key, value) for key, value in result.settings.items() if key != without]
    return ", ".join([result.recipe] * (result.has_rivals or not phrases) + phrases)


def _phrase(key: str, value: Any) -> str:
    name, unit = ("", "") if key == TEST_CONDITION else _name_and_unit(key)
    return f"{name} {value_in_words(value)} {unit}".strip()


def _name_and_unit(key: str) -> tuple[str, str]:
    if key in _NAMES:
        return _NAMES[key]
    *owners, last = key.removesuffix(".name").split(".")
    words = [owner for owner in owners if owner not in _KINDS] + last.split("_")
    if words[1:] and words[-1] in _UNITS:
        return " ".join(words[:-1]), _UNITS[words[-1]]
    return " ".join(words), ""
