"""The Network interface: a feature whose weights `fewvox train` learns."""

import inspect
from abc import abstractmethod
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from fewvox.core.errors import InputError
from fewvox.core.weights import file_digest, load_weights
from fewvox.interfaces.feature import Feature
from fewvox.interfaces.frames import Frames
from fewvox.interfaces.plugin import setting
from fewvox.kernels.embeddings import additive_margin_loss, unit
from fewvox.kernels.spectra import log_filter_banks, split_windows

BATCH_AXIS = "batch"
WINDOW_MS, HOP_MS = 25, 10
POWER_FLOOR = 1e-5
"""Some 55 dB below the filter banks of speech at `SPEECH_LEVEL`."""


class Weights(NamedTuple):
    """A network's module, and the state of its layers, such as batch normalisation's statistics."""

    module: Any
    state: eqx.nn.State


class Network(Feature):
    """A speaker embedding network, which `fewvox train` can train. A plugin defines `build`.

    Its frame is the embedding, scaled to a length of the clip's seconds, so that a sum weighs
    clips by their duration.
    """

    weights: Annotated[str, setting("The file that fewvox train wrote")] = eqx.field(
        default="", kw_only=True
    )

    sample_rate: ClassVar[int] = 16_000  # type: ignore[misc]
    filters: ClassVar[int] = 80
    """The width of the frames that the default `front_end` gives."""
    is_pretrained: ClassVar[bool] = False
    """True if `build` returns trained weights. It then works untrained, and `train` fine-tunes."""
    voice_spread: ClassVar[float] = 1.0
    """How far apart its embeddings put two people, relative to CAM++'s. Diarization's threshold is
    multiplied by it."""
    training: ClassVar[dict[str, Any]] = {}
    """Its own defaults for a recipe's `[training]` table."""

    @abstractmethod
    def build(self, key: PRNGKeyArray) -> Any:
        """An Equinox module with its initial weights, which maps one clip's `Frames` to a vector.

        It is called as Equinox's layers are. If it takes a `key`, it gets one in training. If it
        has a state, it is called with `(frames, state)` and returns `(vector, state)`. The batch
        is a `vmap` whose axis is named `"batch"`, and `inference` flags are set after training.
        """

    def front_end(self, samples: Float[Array, " samples"], length: Int[Array, ""]) -> Frames:
        """The module's input, which is zero where its mask is false. By default, log mel filter
        banks every 10 ms, less their mean."""
        size, hop = (self.sample_rate * ms // 1000 for ms in (WINDOW_MS, HOP_MS))
        # Half the overlap on each side gives a frame for every hop, so that strides divide evenly.
        padded = jnp.pad(samples, (size - hop) // 2)
        windows, real = split_windows(padded, length + size - hop, size, hop)
        banks = log_filter_banks(
            windows, np.hamming(size), self.filters, self.sample_rate, POWER_FLOOR
        )
        return Frames(jnp.where(real[:, None], banks - Frames(banks, real).mean(), 0), real)

    def loss(
        self,
        embeddings: Float[Array, "crops dim"],
        speakers: Int[Array, " crops"],
        centres: Float[Array, "speakers dim"],
        margin: Float[Array, ""],
    ) -> Float[Array, ""]:
        """The loss of one batch. By default, the additive angular margin softmax.

        `centres` are trained with the module, one for each speaker. `margin` rises to the recipe's
        early in training.
        """
        return additive_margin_loss(embeddings, speakers, centres, margin)

    def extract(
        self, samples: Float[Array, " samples"], length: Int[Array, ""], *weights: Any
    ) -> Frames:
        """The embedding of one clip."""
        vector, _ = forward(weights[0], self.front_end(samples, length))
        return Frames(unit(vector)[None] * length / self.sample_rate, jnp.ones(1, bool))

    def load(self) -> Any:
        """The module and its state, for inference."""
        if not is_trained(self):
            raise InputError(
                f"the network {type(self).__name__} has no weights yet; "
                "run fewvox train, and use the recipe.toml that it writes"
            )
        return eqx.nn.inference_mode(initial_weights(self, jax.random.key(0)))

    def weights_file(self) -> Path | None:
        """The file to load, if any. A plugin that ships weights may name them here."""
        return Path(self.weights) if self.weights else None

    def fingerprint(self) -> str | None:
        """The SHA-256 of that file."""
        return file_digest(file) if (file := self.weights_file()) else None


def is_trained(network: Network) -> bool:
    """Whether it has weights that are of use, from a file or from `build`."""
    return bool(network.weights_file() or network.is_pretrained)


def initial_weights(network: Network, key: PRNGKeyArray) -> Weights:
    """What its file of weights holds, or else what `build` returns."""

    def build() -> Weights:
        return Weights(*eqx.nn.make_with_state(network.build)(key))

    if file := network.weights_file():
        return load_weights(file, eqx.filter_eval_shape(build))
    return build() if network.is_pretrained else eqx.filter_jit(build)()


def forward(
    weights: Weights, frames: Frames, key: PRNGKeyArray | None = None
) -> tuple[Float[Array, " dim"], eqx.nn.State]:
    """One clip's embedding, and the state after it."""
    module, state = weights
    options = {"key": key} if "key" in inspect.signature(module.__call__).parameters else {}
    if jax.tree.leaves(state):
        # Equinox retires a state once it is set, and this one may be used again.
        vector, state = module(frames, jax.tree.map(lambda leaf: leaf, state), **options)
    else:
        vector = module(frames, **options)
    if getattr(vector, "ndim", None) != 1:
        raise TypeError("its module must return one vector for a clip; pool it with frames.average")
    return vector, state
