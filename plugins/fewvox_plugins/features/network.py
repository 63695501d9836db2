"""A pretrained speaker network as a feature: one embedding for each clip, or piece of a clip."""

from typing import Annotated, Any, ClassVar, Literal

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from fewvox import Frames, InputError, Network, PackedFeature, has_bfloat16, setting
from fewvox_plugins.networks import finding
from fewvox_plugins.networks.campplus.network import CamPlusPlus
from fewvox_plugins.networks.front_end import FEWEST_FRAMES
from fewvox_plugins.networks.layout import Layout
from fewvox_plugins.networks.network_file import Contents, count_weights, read_network
from fewvox_plugins.networks.runtime import Session

LEAST_SQUARED_LENGTH = 1e-24


class SpeakerNetwork(PackedFeature, Network):
    """The embedding from a 3D-Speaker or WeSpeaker network in an ONNX file."""

    file: Annotated[
        str,
        setting("A path or hf://OWNER/REPOSITORY@COMMIT/FILE; FEWVOX_NETWORK replaces the default"),
    ] = finding.CAM_PLUS_PLUS
    precision: Annotated[
        Literal["auto", "float32", "bfloat16"],
        setting("Of CAM++'s dense products; auto is bfloat16 on a device that has it"),
    ] = "auto"

    is_pretrained: ClassVar[bool] = True
    training: ClassVar[dict[str, Any]] = {
        "steps": 200,
        "batch": 32,
        "frozen": ["campplus.head", "campplus.blocks.0", "campplus.blocks.1"],
        "augmentation": {"copies": 1},
    }

    def __check_init__(self) -> None:
        finding.check_name(self.file)

    @classmethod
    def upgrade_settings(cls, settings: dict[str, Any]) -> dict[str, Any]:
        """Version 0.1 had the switch `int8` in place of `precision`."""
        if settings.get("int8") not in (True, False):
            return settings
        kept = {name: value for name, value in settings.items() if name != "int8"}
        return kept if settings["int8"] else kept | {"precision": "float32"}

    @property  # type: ignore[misc]
    def sample_rate(self) -> int:  # type: ignore[override]
        return self._network().front_end.sample_rate

    @property
    def traceable(self) -> bool:  # type: ignore[override]
        """CAM++ runs in JAX, and any other architecture in onnxruntime."""
        return self._network().campplus is not None

    def fingerprint(self) -> str:
        return super().fingerprint() or finding.fingerprint(self.file)

    def load(self) -> Contents | Session:
        network = self._network()
        if self.weights:
            return network._replace(campplus=super().load().module.campplus)
        return network if network.campplus else Session(finding.find(self.file), network.front_end)

    def parameter_count(self) -> int:
        return (
            super().parameter_count() if self.traceable else count_weights(finding.find(self.file))
        )

    def build(self, key: PRNGKeyArray) -> "OneClip":
        if not (campplus := self._network().campplus):
            raise InputError(f"{self.file}: only CAM++ can be fine-tuned, and this is not one")
        return OneClip(campplus)

    def front_end(self, samples: Float[Array, " samples"], length: Int[Array, ""]) -> Frames:
        banks, layout = self._network().front_end(samples, *_alone(length))
        return Frames(banks, layout.mask[:, 0])

    def footprint(self, length: int) -> int:
        """Even frames, for the network's stride. A clip's last window starts over 15 ms before its
        end, so two more hops leave the four empty frames that the dilated layers reach."""
        hop = self._network().front_end.hop
        return max(-(-length // (2 * hop)) * 2 + 2, FEWEST_FRAMES + 4) * hop

    def extract_packed(
        self,
        samples: Float[Array, " samples"],
        starts: Int[Array, " clips"],
        lengths: Int[Array, " clips"],
        *weights: Any,
    ) -> Float[Array, "clips dim"]:
        [(front_end, campplus)] = weights
        uses_bfloat16 = has_bfloat16() if self.precision == "auto" else self.precision == "bfloat16"
        banks, layout = front_end(samples, starts, lengths)
        embeddings = campplus(banks, layout, jnp.bfloat16 if uses_bfloat16 else jnp.float32)
        return _with_lengths(embeddings, lengths / front_end.sample_rate, jnp)

    def extract(self, samples: Any, length: Any, *weights: Any) -> Frames:
        if not isinstance(session := weights[0], Session):
            return super().extract(samples, length, *weights)
        seconds = np.array([length / session.front_end.sample_rate], np.float32)
        fields: Any = _with_lengths(session.embed(samples)[None], seconds, np), np.ones(1, bool)
        return Frames(*fields)

    def _network(self) -> Contents:
        return read_network(finding.find(self.file))


class OneClip(eqx.Module):
    """CAM++ as training calls it."""

    campplus: CamPlusPlus

    def __call__(self, frames: Frames) -> Float[Array, " dim"]:
        return self.campplus(frames.values, Layout.of(*_alone(frames.count), len(frames.mask)))[0]


def _alone(length: Int[Array, ""]) -> tuple[Array, Array]:
    """The starts and lengths of a row that holds one clip."""
    return jnp.zeros(1, jnp.int32), jnp.reshape(length, 1)


def _with_lengths(embeddings: Any, seconds: Any, numpy: Any) -> Any:
    """Each embedding's length becomes its seconds, so that a sum weighs clips by duration."""
    squared = numpy.maximum(numpy.square(embeddings).sum(1), LEAST_SQUARED_LENGTH)
    return embeddings * (seconds / numpy.sqrt(squared))[:, None]
