"""The Transform interface: frames in, other frames out."""

from abc import abstractmethod
from typing import Any

from jaxtyping import Array, Int, PRNGKeyArray

from fewvox.interfaces.frames import Frames, Takes
from fewvox.interfaces.training import Trainable


class Transform(Trainable):
    """A step between a branch's feature and its model, such as an i-vector extractor, LDA or
    length normalisation. Each is fitted on the output of the one before."""

    @abstractmethod
    def apply(self, state: Any, frames: Frames) -> Frames:
        """One clip's new frames, given what `fit` returned. They may differ in width and number:
        pooling gives one. A clip of over 4,096 frames arrives in equal pieces."""

    def fit(
        self,
        frames: Takes,
        speakers: Int[Array, " clips"],
        texts: Int[Array, " clips"],
        key: PRNGKeyArray,
    ) -> Any:
        """Learns the state from the background, with the arguments of `Model.fit_background`."""
        return None
