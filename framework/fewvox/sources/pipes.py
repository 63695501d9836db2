"""Pipes in `wav.scp` and its relatives: reading the file that a command would have decoded."""

from typing import NamedTuple

from fewvox.core.errors import InputError
from fewvox.sources.commands import Decoding, parse_command, refusal
from fewvox.sources.listing import Locator

# Resampling to this rate or more keeps all of the band that recipes for wideband speech hear.
_WIDEBAND_RATE = 16_000


class PipedFile(NamedTuple):
    path: str
    channel: int | None = None
    is_mono: bool = False
    """Whether the command picks a channel or mixes them."""

    def file_channel(self, channel: int | None) -> int | None:
        """The file's channel for one of the pipe's."""
        if not self.is_mono:
            return channel
        if channel:
            raise InputError(f"has no channel {channel}: its command gives only one")
        return self.channel


def locate_piped(command: str, origin: str, locator: Locator) -> PipedFile:
    """The file of a command, which is given without its final `|`."""
    decoding = parse_command(command)
    path = locator.locate(decoding.file, origin)
    _check_header(decoding, path, locator)
    return PipedFile(path, decoding.channel, decoding.mixes or decoding.channel is not None)


def _check_header(decoding: Decoding, path: str, locator: Locator) -> None:
    """Some options alter one file and not another: 8 kHz takes nothing from a telephone call."""
    low_rate = decoding.rate if decoding.rate and decoding.rate < _WIDEBAND_RATE else None
    is_needed = low_rate or decoding.file_rate or decoding.file_channels
    if not is_needed or not (header := locator.header(path)):
        return
    if low_rate and low_rate < header.rate:
        raise refusal(f"narrows the band, from a rate of {header.rate} to {low_rate:g} Hz")
    if decoding.file_rate not in (None, header.rate):
        raise refusal(f"plays a file of {header.rate} Hz at {decoding.file_rate:g} Hz")
    if decoding.file_channels not in (None, header.channels):
        raise refusal(f"takes the file's {header.channels} channels as {decoding.file_channels}")
