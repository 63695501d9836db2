"""The JSON of Whisper and WhisperX. Each segment and word gains a `speaker`."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

from fewvox.core.errors import InputError
from fewvox.meetings.transcripts.attribution import Attribution, Span, extent

type Item = dict[str, Any]


class WhisperJson:
    def __init__(self, text: str, origin: str) -> None:
        try:
            self._whole = json.loads(text.removeprefix("\ufeff"))
        except (ValueError, RecursionError) as error:
            raise InputError(f"{origin}: is not JSON: {error}") from None
        self._text = text
        segments = self._whole.get("segments") if isinstance(self._whole, dict) else self._whole
        if not isinstance(segments, list):
            raise InputError(f"{origin}: has no list of `segments`, as Whisper and WhisperX write")
        for number, segment in enumerate(segments, 1):
            if not _span(segment):
                raise InputError(
                    f"{origin}: segment {number} needs a `start` and an `end`, in seconds"
                )
        self._segments: list[Item] = segments

    def named(self, attribution: Attribution) -> str:
        whole, segments = self._whole, self._segments
        ids = [segment.get("id") for segment in segments]
        segments[:] = [part for segment in segments for part in _parts(segment, attribution)]
        if ids and isinstance(ids[0], int) and ids == list(range(ids[0], ids[0] + len(ids))):
            for number, segment in enumerate(segments, ids[0]):
                segment["id"] = number
        if isinstance(whole, dict):
            spoken = [word for segment in segments for word in _words(segment)]
            for key in ("word_segments", "words"):
                _name_listed(_words(whole, key), spoken, attribution)
        indent = re.match(r"\ufeff?\s*[{\[]\r?\n([ \t]*)", self._text)
        text = json.dumps(whole, ensure_ascii=self._text.isascii(), indent=indent and indent[1])
        text = text.replace("\n", "\r\n") if "\r\n" in self._text else text
        return (
            "\ufeff" * self._text.startswith("\ufeff")
            + text
            + self._text[len(self._text.rstrip()) :]
        )


def _parts(segment: Item, attribution: Attribution) -> Iterator[Item]:
    """The segment, or a copy for each run of its words. Its other lists, such as Whisper's tokens,
    cannot be divided, and stay with the first."""
    words, cue = _words(segment), _span(segment)
    assert cue
    times = list(map(_span, words))
    runs = attribution.runs(cue, times)
    cuts = _word_starts(segment, words) if runs[1:] else []
    for run in runs:
        first, stop = run.words.start, run.words.stop
        own, part = words[first:stop], dict(segment)
        if runs[1:]:
            start, end = extent(times, run)
            part |= {key: [] for key, value in segment.items() if first and isinstance(value, list)}
            part |= {"start": start if first else segment["start"], "words": own}
            part |= {"end": end if stop < len(words) else segment["end"]}
            if isinstance(text := segment.get("text"), str):
                part["text"] = text[cuts[first] : cuts[stop]]
        for item in (part, *own) if run.speaker else ():
            item["speaker"] = run.speaker
        yield part


def _word_starts(segment: Item, words: list[Item]) -> list[int]:
    """Where each word starts in the segment's text, with the space before it, and then its end."""
    text, starts, done = str(segment.get("text", "")), [], 0
    for word in words:
        written = str(word.get("word", word.get("text", ""))).strip()
        found = text.find(written, done)
        start = found if found >= 0 else done
        starts.append(done + len(text[done:start].rstrip()))
        done = start + len(written) * (found >= 0)
    return [0, *starts[1:], len(text)]


def _name_listed(listed: list[Item], spoken: list[Item], attribution: Attribution) -> None:
    """A list of all the words gets the speakers that they have in the segments."""
    is_copy = list(map(_span, listed)) == list(map(_span, spoken))
    for place, word in enumerate(listed):
        if is_copy:
            speaker = spoken[place].get("speaker")
        else:
            speaker = (span := _span(word)) and attribution.speaker(span)
        if speaker:
            word["speaker"] = speaker


def _words(item: Item, key: str = "words") -> list[Item]:
    words = item.get(key)
    return words if isinstance(words, list) and all(isinstance(w, dict) for w in words) else []


def _span(item: Any) -> Span | None:
    """WhisperX gives no times to words that it cannot align, such as numerals."""
    try:
        start, end = float(item["start"]), float(item["end"])
    except KeyError, TypeError, ValueError, OverflowError:
        return None
    return (start, end) if math.isfinite(start + end) else None
