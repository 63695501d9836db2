"""What an audio file's header says, for the few lists that cannot be read without it."""

from typing import NamedTuple

from fewvox.core.clips import Clip
from fewvox.core.errors import InputError
from fewvox.core.files import file_problem


class Header(NamedTuple):
    rate: int
    channels: int
    seconds: float | None


def read_header(path: str) -> Header | None:
    """None for a missing file, which is reported in its turn."""
    # Most lists need no decoder, so it is imported late.
    from fewvox.audio.opening import open_recording

    if file_problem(path):
        return None
    try:
        with open_recording(Clip(path, path)) as recording:
            return Header(recording.rate, recording.channels, recording.expected_seconds)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
