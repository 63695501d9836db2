"""What HMVQM, the discrete HMM and the continuous HMM share: one trellis and Baum-Welch."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from fewvox import BatchModel, Frames, InputError, Takes, kernels, setting, stored_as

States = Annotated[int, setting("States, left to right", 1, 256)]

MOST_FRAMES = 65_536


@stored_as("hmm.chain", formerly="fewvox_plugins.models.hmm:Chain")
class Chain(NamedTuple):
    """An HMM: its transitions, and whatever its states emit by."""

    transitions: Float[Array, "3 states"]
    emitters: Any


class Hmm(BatchModel):
    """A left-to-right HMM, scored by its forward log likelihood for each frame.

    A subclass says what a state emits, how that starts, and how it is re-estimated.
    """

    states: eqx.AbstractVar[int]
    iterations: eqx.AbstractVar[int]

    block_frames: ClassVar[int] = 1024

    @abstractmethod
    def start(self, background: Any, takes: Takes) -> tuple[Any, Any]:
        """The emitters from equal-length sections, and anything that `update` will need."""

    @abstractmethod
    def update(
        self, emitters: Any, takes: Takes, posteriors: Float[Array, "frames states"], kept: Any
    ) -> Any:
        """The emitters, re-estimated."""

    @abstractmethod
    def emissions(self, emitters: Any, clips: Frames) -> Float[Array, "... states"]:
        """Log emissions as `[*clips, frames, *voices, states]`, from what `prepare` returned."""

    @abstractmethod
    def emitter_parameters(self, emitters: Any) -> int:
        """How many numbers the states hold."""

    def size(self, take_lengths: Sequence[int], speech_seconds: float) -> int:
        if sum(take_lengths) > MOST_FRAMES:
            raise InputError(f"an HMM learns a phrase from at most {MOST_FRAMES} frames")
        return 0

    def enrol(self, background: Any, takes: Takes, key: PRNGKeyArray) -> Chain:
        emitters, kept = self.start(background, takes)
        observed = self.prepare(background, takes)

        def baum_welch(_: Array, chain: Chain) -> Chain:
            posteriors, moves = kernels.forward_backward(
                self.emissions(chain.emitters, observed),
                chain.transitions,
                takes.position,
                takes.length,
                takes.mask,
            )
            updated = self.update(chain.emitters, takes, posteriors, kept)
            return Chain(kernels.reestimate_transitions(moves), updated)

        first = Chain(kernels.left_to_right(self.states), emitters)
        return jax.lax.fori_loop(0, self.iterations, baum_welch, first)

    def score_batch(
        self, background: Any, voices: Chain, clips: Frames
    ) -> Float[Array, "clips voices"]:
        emissions = jnp.einsum("ctvs->tscv", self.emissions(voices.emitters, clips))
        transitions = jnp.moveaxis(voices.transitions, 0, -1)[:, :, None]
        total = kernels.forward(emissions, transitions, clips.mask.T[..., None])
        return total / jnp.maximum(clips.count, 1)[:, None]

    def parameter_count(self, voice: Chain) -> int:
        """As Yun and Oh count, with a full matrix of transitions."""
        return self.emitter_parameters(voice.emitters) + self.states**2
