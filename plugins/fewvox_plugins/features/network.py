"""A pretrained speaker network as a feature: one embedding for each clip, or piece of a clip."""

from typing import Annotated, Any, ClassVar

import numpy as np

from fewvox import Feature, Frames, setting
from fewvox_plugins.networks import finding, running


class SpeakerNetwork(Feature):
    """The embedding from a 3D-Speaker or WeSpeaker network in an ONNX file."""

    file: Annotated[
        str,
        setting("A path or hf://OWNER/REPOSITORY@COMMIT/FILE; FEWVOX_NETWORK replaces the default"),
    ] = finding.CAM_PLUS_PLUS
    int8: Annotated[bool, setting("Speed up a CAM++ network with 8-bit products")] = True

    traceable: ClassVar[bool] = False

    def __check_init__(self) -> None:
        finding.check_name(self.file)

    @property  # type: ignore[misc]
    def sample_rate(self) -> int:  # type: ignore[override]
        return self._network().sample_rate

    def extract(self, samples: Any, length: Any) -> Frames:
        """The embedding's length is the clip's seconds, so that a sum weighs clips by duration."""
        network = self._network()
        embedding = network.embed(samples) * (len(samples) / network.sample_rate)
        fields: Any = embedding[None], np.ones(1, bool)
        return Frames(*fields)

    def fingerprint(self) -> str:
        return finding.fingerprint(self.file)

    def _network(self) -> running.Network:
        return running.load(finding.find(self.file), self.int8)
