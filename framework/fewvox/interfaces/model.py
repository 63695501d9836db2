"""The Model interface: frames in, a voice or a score out."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import equinox as eqx
import jax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from fewvox.interfaces.frames import Frames, Takes
from fewvox.interfaces.plugin import Plugin


class Model(Plugin):
    """Learns a voice from takes, and scores a clip against a voice.

    Write `enrol` and `score` for one voice and one clip; the framework pads, batches, compiles and
    shards them. A voice and a background are pytrees of arrays: dicts, tuples, named tuples and
    Equinox modules.
    """

    traceable: ClassVar[bool] = True
    """If false, the methods get unpadded NumPy arrays, outside jit."""
    framewise: ClassVar[bool] = False
    """True if a clip's score is the mean of scores that each look at one frame. Clips are then cut
    into tiles, so that any length runs on one compiled program with almost no padding."""
    block_frames: ClassVar[int] = 512
    """How many frames a CPU works on at once. Raise it for a model that scans over time."""
    background_settings: ClassVar[tuple[str, ...] | None] = None
    """The settings that `fit_background` depends on; None means all. The others can change without
    training the background again."""

    @abstractmethod
    def enrol(self, background: Any, takes: Takes, key: PRNGKeyArray) -> Any:
        """One voice, from all the takes of one speaker, or of one speaker and text."""

    @abstractmethod
    def score(self, background: Any, voice: Any, frames: Any) -> Float[Array, ""]:
        """How well one clip, as `prepare` returned it, matches one voice. Higher is better."""

    def fit_background(
        self,
        frames: Takes,
        speakers: Int[Array, " clips"],
        texts: Int[Array, " clips"],
        key: PRNGKeyArray,
    ) -> Any:
        """What is learnt once from other people's speech. Runs on the host: jit what is heavy.

        `speakers[frames.take]` numbers each frame's speaker from zero, and `texts` likewise.
        """
        return None

    def prepare(self, background: Any, frames: Frames) -> Any:
        """The work on one test clip that all voices share."""
        return frames

    def size(self, take_lengths: Sequence[int], speech_seconds: float) -> int:
        """How large this voice is, where that depends on its data. Runs on the host."""
        return 0

    def parameter_count(self, voice: Any) -> int:
        """How many numbers the voice has learnt."""
        return sum(leaf.size for leaf in jax.tree.leaves(voice) if eqx.is_inexact_array(leaf))

    def score_batch(self, background: Any, voices: Any, clips: Any) -> Float[Array, "clips voices"]:
        """Every clip against every voice, both stacked along a leading axis."""
        return jax.vmap(
            lambda clip: jax.vmap(lambda voice: self.score(background, voice, clip))(voices)
        )(clips)


class BatchModel(Model):
    """A model that writes only the batched score, typically as one matrix product."""

    @abstractmethod
    def score_batch(self, background: Any, voices: Any, clips: Any) -> Float[Array, "clips voices"]:
        """Every clip against every voice, both stacked along a leading axis."""

    def score(self, background: Any, voice: Any, frames: Any) -> Float[Array, ""]:
        voices, clips = jax.tree.map(lambda leaf: leaf[None], (voice, frames))
        return self.score_batch(background, voices, clips)[0, 0]
