"""The two bandwidths in which speech is compared."""

from enum import IntEnum

TELEPHONE_RATE = 8_000
"""The sample rate of the telephone band, in Hz."""


class Band(IntEnum):
    """The bandwidth in which a voice is enrolled or a trial is scored. Each band has its own
    background and voices. `Band(True)` is the telephone band."""

    WIDE = 0
    """The recording's whole bandwidth."""
    TELEPHONE = 1
    """Up to 4 kHz: the audio is resampled to 8 kHz and given to `Feature.telephone()`."""
