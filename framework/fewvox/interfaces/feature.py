"""The Feature interface: audio in, frames out."""

from abc import abstractmethod
from typing import ClassVar, Self

import equinox as eqx
from jaxtyping import Array, Float, Int

from fewvox.interfaces.frames import Frames
from fewvox.interfaces.plugin import Plugin


class Feature(Plugin):
    """Turns audio at `sample_rate` into frames. An embedding is a feature of one frame."""

    sample_rate: eqx.AbstractVar[int]

    traceable: ClassVar[bool] = True
    """If false, `extract` gets unpadded NumPy arrays, outside jit, on several threads at once."""

    @abstractmethod
    def extract(self, samples: Float[Array, " samples"], length: Int[Array, ""]) -> Frames:
        """The frames of one clip, whose first `length` samples are real and the rest zero.

        Frames that the mask leaves out, padding or silence, are dropped. The speech has an RMS of
        `fewvox.SPEECH_LEVEL`. A clip longer than ten seconds arrives in equal pieces.
        """

    def frame_seconds(self) -> float | None:
        """The seconds of speech that a frame stands for. None takes them from the audio."""
        return None

    def telephone(self) -> Self:
        """The variant to use on audio that has been cut to the telephone band."""
        return self

    def fingerprint(self) -> str | None:
        """A hash of any outside file that the frames depend on, such as a network."""
        return None
