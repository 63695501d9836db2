"""The Feature interface: audio in, frames out."""

from abc import abstractmethod
from typing import Any, ClassVar, Self

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from fewvox.core.bands import Band
from fewvox.core.pytrees import count_floats
from fewvox.interfaces.frames import Frames
from fewvox.interfaces.plugin import Plugin, accepts, implements


class Feature(Plugin):
    """A front end: turns a clip's samples into feature vectors.

    A speaker network is a feature that gives one frame, the embedding, and has weights.
    """

    sample_rate: eqx.AbstractVar[int]
    """The rate, in Hz, at which `extract` gets its samples."""

    traceable: ClassVar[bool] = True
    """If false, `extract` gets unpadded NumPy arrays, outside jit, on several threads at once."""

    @abstractmethod
    def extract(self, samples: Float[Array, " samples"], length: Int[Array, ""]) -> Frames:
        """The frames of one clip, whose first `length` samples are real and the rest zero.

        Frames that the mask leaves out, padding or silence, are dropped. The speech has an RMS of
        `fewvox.SPEECH_LEVEL`. A clip longer than ten seconds arrives in equal pieces. A feature
        that defines `load` takes its weights as a third argument.
        """

    def load(self) -> Any:
        """The weights for `extract`: arrays or Equinox modules. They are loaded and placed on the
        devices once, and again only if `fingerprint` changes."""
        return None

    def frame_seconds(self) -> float | None:
        """The step between frames, in seconds. None, for an embedding, takes the duration of
        speech from the audio, and pads to few frames."""
        return None

    def telephone(self) -> Self:
        """The variant to use on audio that has been cut to the telephone band."""
        return self

    def fingerprint(self) -> str | None:
        """A hash of any file that the frames depend on, such as the weights. A gallery or a
        background that was made with another file is refused."""
        return None

    def parameter_count(self) -> int:
        """The number of weights, for reports. By default, all the floats that `load` returns."""
        return count_floats(self.load()) if has_weights(self) else 0


class PackedFeature(Feature):
    """A network that embeds several clips at once, laid end to end in one row of samples.

    Clips of any length then share one compiled program, with little padding.
    """

    @abstractmethod
    def extract_packed(
        self,
        samples: Float[Array, " samples"],
        starts: Int[Array, " clips"],
        lengths: Int[Array, " clips"],
        *weights: Any,
    ) -> Float[Array, "clips dim"]:
        """One vector for each clip, which must not depend on the others.

        The first clip starts at 0, and each of the rest where the last one's `footprint` ends.
        The other samples are zero. Unused places come last, with a start and a length of 0, and
        their vectors are ignored. A feature that defines `load` also takes its weights.
        """

    @abstractmethod
    def footprint(self, length: int) -> int:
        """The samples that a clip of that length takes up: its own, and the zeros that the network
        needs after them. It runs on the host."""

    def extract(
        self, samples: Float[Array, " samples"], length: Int[Array, ""], *weights: Any
    ) -> Frames:
        """`extract_packed` of one clip."""
        lengths = jnp.reshape(length, 1)
        vectors = self.extract_packed(samples, jnp.zeros_like(lengths), lengths, *weights)
        return Frames(vectors, lengths > 0)


def has_weights(feature: Feature) -> bool:
    """Whether `extract` takes what `load` returns."""
    return implements(feature, Feature, "load") and accepts(type(feature).extract, 4)


def for_band(feature: Feature, band: Band) -> Feature:
    """The feature's variant for that band."""
    return feature.telephone() if band == Band.TELEPHONE else feature
