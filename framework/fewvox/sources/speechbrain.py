"""SpeechBrain's manifests, whose `start` and `stop` usually count samples."""

from collections.abc import Callable

from fewvox.core.errors import InputError
from fewvox.core.limits import MIN_SAMPLE_RATE
from fewvox.sources.headers import Header

_SHORTEST_SPEECH_SECONDS = 0.1
_ROUNDING_SECONDS = 0.05
_LOOSE_ROUNDING_SECONDS = 1


def flatten(record: dict) -> dict:
    """A record whose `wav` is an object, with that object's file, start and end as its own."""
    wav = record["wav"]
    file = wav.get("file", wav.get("files"))
    if isinstance(file, list):
        if len(file) != 1:
            raise InputError(f"`wav` has {len(file)} files; choose one microphone's, as `file`")
        [file] = file
    start, stop = wav.get("start"), wav.get("stop")
    # SpeechBrain reads to the end when the two are equal.
    return record | {"wav": file, "start": start, "end": None if stop == (start or "0") else stop}


def units_per_second(
    start: float, stop: float | None, duration: float | None, header: Callable[[], Header | None]
) -> int:
    """The file's sample rate if a row's `start` and `stop` are samples, or 1 if they are seconds.

    Recipes write both under the same headings. The rate cannot be worked out from `duration`,
    which in VoxCeleb's lists is the whole file's and in others the segment's.
    """
    span = start if stop is None else stop - start
    if (
        start % 1
        or span % 1
        or span < _SHORTEST_SPEECH_SECONDS * MIN_SAMPLE_RATE
        or _is_near(duration, span, _LOOSE_ROUNDING_SECONDS)
        or not (found := header())
    ):
        return 1
    rate, _, length = found
    if _is_near(duration, span / rate, _ROUNDING_SECONDS):
        return rate
    fit_as_seconds = (stop or start) <= (length or duration or 0) + _LOOSE_ROUNDING_SECONDS
    if fit_as_seconds and (stop is None or span < _SHORTEST_SPEECH_SECONDS * rate):
        return 1
    is_of_file = None in (duration, length) or _is_near(duration, length, _LOOSE_ROUNDING_SECONDS)
    if fit_as_seconds or not (is_of_file or stop is None):
        raise InputError(
            "cannot tell whether `start` and `stop` are samples or seconds; "
            "give the segment's `duration`, or `start` and `end` in seconds"
        )
    return rate


def _is_near(duration: float | None, seconds: float | None, slack: float) -> bool:
    return duration is not None and seconds is not None and abs(duration - seconds) < slack
