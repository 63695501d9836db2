"""What a `flac`, `ffmpeg`, `sox` or `sph2pipe` command would decode. No command is ever run.

Each program has a list of the options that leave the sound as it is. Any other is refused.
"""

import re
import shlex
from collections import deque
from dataclasses import dataclass

from fewvox.core.errors import InputError


@dataclass
class Decoding:
    """What a command reads, and what it asks for."""

    file: str = ""
    channel: int | None = None
    """Counted from 0."""
    mixes: bool = False
    rate: float | None = None
    file_rate: float | None = None
    """The rate that the file is said to have, whatever its header says."""
    file_channels: int | None = None


# An option, with the values that it may take, or None if it takes none.
type _Options = dict[str, re.Pattern[str] | None]


def _options(flags: str, values: dict[str, str]) -> _Options:
    patterns = {name: re.compile(values[names]) for names in values for name in names.split()}
    return dict.fromkeys(flags.split()) | patterns


_RATE = r"[1-9]\d{0,5}(\.\d{1,9})?k?"
_LOSSLESS = "wav|wavpcm|flac|sph|nist|aiff?|au"
_CONTAINER = f"{_LOSSLESS}|mp[34]|m4a|ogg|opus"
_FLAC_FLAGS = re.compile(r"-[cdfs]+|--(stdout|decode|force|silent|totally-silent)")
_FLAC_NEEDS = re.compile(r"-\w*c|--stdout"), re.compile(r"-\w*d|--decode")
_SPH2PIPE = _options("-p", {"-f": "(?i)wav|riff?|sph|aif|au", "-c": "[12]"})
_SOX_INPUT = _options(
    "-q -D -R -V -V0 -V1 -V2 -V3 --no-dither --no-show-progress -s",
    {
        "-t --type": _CONTAINER,
        "-b --bits": "16|24|32",
        "-e --encoding": "signed(-integer)?|float(ing-point)?",
        "-r --rate": _RATE,
        "-c --channels": "[12]",
    },
)
_SOX_OUTPUT = _SOX_INPUT | _options("", {"-t --type": _LOSSLESS})
_SOX_EFFECTS = _options("", {"remix": r"[1-9]\d?|-", "channels": "1", "rate": _RATE})
_FFMPEG_INPUT = _options(
    "-y -vn -nostdin -nostats -hide_banner",
    {"-v -loglevel": r"[\w+-]+", "-threads": r"\d+", "-f": _CONTAINER},
)
_FFMPEG_OUTPUT = _FFMPEG_INPUT | _options(
    "",
    {
        "-f": _LOSSLESS,
        "-acodec -c:a -codec:a": "pcm_(s16|s24|s32|f32)le",
        "-ar": _RATE,
        "-ac": "1",
        "-map_channel": r"0\.0\.\d\d?",
    },
)
_QUOTED = re.compile(r"""'[^']*'|"[^"$`]*"|\\.""")
_SHELL_SYNTAX = re.compile(r"""[|&;<>()$`*?\[{\n"'\\]""")


def parse_command(command: str) -> Decoding:
    """Raises unless the command is one program that decodes one file to its standard output."""
    unquoted = _QUOTED.sub("", command)
    if syntax := _SHELL_SYNTAX.search(unquoted):
        is_pipe = syntax[0] == "|"
        raise refusal("has several stages" if is_pipe else f"needs a shell for {syntax[0]!r}")
    try:
        words = deque(command.split() if unquoted == command else shlex.split(command))
    except ValueError:
        raise refusal("has an unclosed quote") from None
    program = words.popleft().rpartition("/")[2] if words else ""
    if program not in _PROGRAMS:
        raise refusal(f"calls {program!r}, not one of {', '.join(_PROGRAMS)}")
    decoding = _PROGRAMS[program](words)
    if words:
        raise _unknown(words[0])
    return decoding


def refusal(cause: str) -> InputError:
    return InputError(
        f"the command {cause}; fewvox runs no command, so save its output and list that file"
    )


def _unknown(*words: str) -> InputError:
    return refusal(f"has {' '.join(words)!r}, which may alter the sound")


def _flac(words: deque[str]) -> Decoding:
    flags = [word for word in words if _FLAC_FLAGS.fullmatch(word)]
    for flag in flags:
        words.remove(flag)
    file = _take_file(words)
    if not words and not all(any(map(needed.match, flags)) for needed in _FLAC_NEEDS):
        raise refusal("does not decode to standard output")
    return Decoding(file)


def _sph2pipe(words: deque[str]) -> Decoding:
    options = _take_options(words, _SPH2PIPE)
    file = _take_file(words)
    options |= _take_options(words, _SPH2PIPE)
    return Decoding(file, int(options["-c"]) - 1 if "-c" in options else None)


def _sox(words: deque[str]) -> Decoding:
    """`sox [options] file [options] - [effects]`. An option is about the file that follows it."""
    stated = _take_options(words, _SOX_INPUT)
    decoding = Decoding(_take_file(words), file_rate=_rate(stated.get("-r", stated.get("--rate"))))
    if channels := stated.get("-c", stated.get("--channels")):
        decoding.file_channels = int(channels)
    output = _take_options(words, _SOX_OUTPUT)
    _take_output(words, "-")
    effects = _take_options(words, _SOX_EFFECTS)
    if effects.get("remix", "-") != "-":
        # After `channels 1`, the only channel left to pick is the mix.
        if "channels" in list(effects)[: list(effects).index("remix")]:
            raise _unknown("channels 1 remix", effects["remix"])
        decoding.channel = int(effects["remix"]) - 1
    decoding.mixes = "1" in (output.get("-c"), output.get("--channels"), effects.get("channels"))
    decoding.mixes |= effects.get("remix") == "-"
    rates = map(_rate, (output.get("-r"), output.get("--rate"), effects.get("rate")))
    decoding.rate = min(filter(None, rates), default=None)
    return decoding


def _ffmpeg(words: deque[str]) -> Decoding:
    _take_options(words, _FFMPEG_INPUT)
    if words and (word := words.popleft()) != "-i":
        raise _unknown(word)
    file = _take_file(words)
    output = _take_options(words, _FFMPEG_OUTPUT)
    _take_output(words, "-", "pipe:", "pipe:1")
    channel = int(output["-map_channel"][4:]) if "-map_channel" in output else None
    return Decoding(file, channel, "-ac" in output, _rate(output.get("-ar")))


_PROGRAMS = {"flac": _flac, "ffmpeg": _ffmpeg, "sox": _sox, "sph2pipe": _sph2pipe}


def _take_options(words: deque[str], allowed: _Options) -> dict[str, str]:
    """The options at the front of `words`, with their values."""
    options: dict[str, str] = {}
    while words and words[0] in allowed:
        name = words.popleft()
        if values := allowed[name]:
            value = words.popleft() if words else ""
            if not values.fullmatch(value) or options.setdefault(name, value) != value:
                raise _unknown(name, value)
    return options


def _take_file(words: deque[str]) -> str:
    if not words or words[0] in ("", "-") or words[0].startswith("pipe:"):
        raise refusal("names no file")
    if words[0].startswith("-"):
        raise _unknown(words[0])
    return words.popleft()


def _take_output(words: deque[str], *names: str) -> None:
    if len(words) > 1 and words[0] not in names:
        raise _unknown(words[0])
    if not words or words.popleft() not in names:
        raise refusal("does not decode to standard output")


def _rate(written: str | None) -> float | None:
    return float(written.replace("k", "e3")) if written else None
