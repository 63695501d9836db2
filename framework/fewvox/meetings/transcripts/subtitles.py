"""SRT and WebVTT. The text is edited in place, so that all else in it stays as it was."""

import html
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from fewvox.core.errors import InputError
from fewvox.core.text import printable
from fewvox.meetings.transcripts.attribution import Attribution, Span

_TIME = r"(?:\d{1,4}:)?\d\d?:\d\d?(?:[.,:]\d{1,6})?"
_TIMING = re.compile(rf"\ufeff?[ \t]*({_TIME})[ \t]*-->[ \t]*({_TIME})(?!\S)")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_WORD_TIME = re.compile(r"<((?:\d{1,4}:)?\d\d:\d\d\.\d{3})>")
_VOICE = re.compile(r"<v(\.[^\s<>]*)?(?:[ \t][^<>]*)?>")
_STYLE = re.compile(r"<(/?)(b|c|i|u|lang|ruby|rt)(?:[.\s][^<>]*)?>")
_POSITION = re.compile(r"(?:\{\\[^{}]*\})*")
# SRT has no escapes, and players read these as markup.
_LOOKALIKES = str.maketrans("<>{}\\", "＜＞｛｝＼")


class Cue(NamedTuple):
    span: Span
    timing: re.Match[str]
    """In the line that holds the times."""
    text: str
    """With the ends of its lines."""


class Srt:
    """A name and a colon go before each cue's text."""

    def __init__(self, text: str, origin: str) -> None:
        self._parts = list(_parts(_LINE.findall(text), origin))
        if text.strip("\ufeff \t\r\n") and not self._may_be_empty(text) and len(self._parts) == 1:
            raise InputError(
                f"{origin}: has no cue, with times as in 00:01:02,500 --> 00:01:04,000"
            )

    def named(self, attribution: Attribution) -> str:
        return "".join(
            part if isinstance(part, str) else self._named(part, attribution)
            for part in self._parts
        )

    def _may_be_empty(self, text: str) -> bool:
        return False

    def _named(self, cue: Cue, attribution: Attribution) -> str:
        if not cue.text or not (speaker := attribution.runs(cue.span)[0].speaker):
            return cue.timing.string + cue.text
        place = len((_POSITION.match(cue.text) or [""])[0])
        name = printable(speaker).translate(_LOOKALIKES)
        return f"{cue.timing.string}{cue.text[:place]}{name}: {cue.text[place:]}"


class Vtt(Srt):
    """Each cue gets a voice tag, and is split at its timestamp tags if the speaker changes."""

    def _may_be_empty(self, text: str) -> bool:
        return text.lstrip("\ufeff").startswith("WEBVTT")

    def _named(self, cue: Cue, attribution: Attribution) -> str:
        if not cue.text:
            return cue.timing.string
        marks = list(_splittable(cue))
        words = list(pairwise([cue.span[0], *(_seconds(mark[1]) for mark in marks), cue.span[1]]))
        line, timing, cues = cue.timing.string, cue.timing, []
        newline = line[len(line.rstrip("\r\n")) :]
        for run, speaker in attribution.runs(cue.span, words):
            before = marks[run.start - 1] if run.start else None
            after = marks[run.stop - 1] if run.stop <= len(marks) else None
            text = cue.text[before.end() if before else 0 : after.start() if after else None]
            text = text.lstrip() if before else text
            start, end = before[1] if before else timing[1], after[1] if after else timing[2]
            between = line[timing.end(1) : timing.start(2)]
            times = f"{line[: timing.start(1)]}{start}{between}{end}{line[timing.end(2) :]}"
            cues.append(times + _voiced(text.rstrip() + 2 * newline if after else text, speaker))
        return "".join(cues)


def _parts(lines: list[str], origin: str) -> Iterator[str | Cue]:
    """The cues, and the text before, between and after them."""
    timings = {n: found for n, line in enumerate(lines) if (found := _TIMING.match(line))}
    for number, line in enumerate(lines):
        if number not in timings and re.match(r"\s*-?\d+:\d.*-+>", line):
            raise InputError(f"{origin}, line {number + 1}: its times cannot be read")
    done = 0
    for number, following in pairwise([*timings, len(lines) + 1]):
        stop = number + 1
        while stop < min(following, len(lines)) and lines[stop].strip("\r\n"):
            stop += 1
        text, timing = "".join(lines[number + 1 : stop]), timings[number]
        stop = stop if text.strip() else number + 1
        yield "".join(lines[done:number])
        yield Cue((_seconds(timing[1]), _seconds(timing[2])), timing, text * bool(text.strip()))
        done = stop
    yield "".join(lines[done:])


def _seconds(time: str) -> float:
    fields = re.split("[.,:]", time)
    has_fraction = len(fields) == 4 or not time.replace(":", "").isdigit()
    fraction = float(f"0.{fields.pop()}") if has_fraction else 0
    return fraction + sum(int(field) * 60**place for place, field in enumerate(fields[::-1]))


def _splittable(cue: Cue) -> Iterator[re.Match[str]]:
    """The timestamp tags that are in order, outside any style, and between words."""
    latest, done, depth = cue.span[0], 0, 0
    marks = list(_WORD_TIME.finditer(cue.text))
    for mark, following in pairwise([*marks, None]):
        assert mark
        before, done = cue.text[done : mark.start()], mark.end()
        after = cue.text[done : following.start() if following else None]
        depth += sum(-1 if closes else 1 for closes, _ in _STYLE.findall(before))
        has_words = all(re.sub("<[^<>]*>", "", side).strip() for side in (before, after))
        if not depth and has_words and latest < _seconds(mark[1]) < cue.span[1]:
            latest = _seconds(mark[1])
            yield mark


def _voiced(text: str, speaker: str | None) -> str:
    """Any voice tags that it has get the name, and keep their classes."""
    if not speaker:
        return text
    name = html.escape(printable(speaker), quote=False)
    renamed = _VOICE.sub(lambda tag: f"<v{tag[1] or ''} {name}>", text)
    return renamed if _VOICE.match(text) else f"<v {name}>{renamed}"
