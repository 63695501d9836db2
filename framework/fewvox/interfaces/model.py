"""The Model interface: frames in, a voice or a score out."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import jax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from fewvox.core.pytrees import count_floats, filtered, map_arrays
from fewvox.interfaces.frames import Frames, Takes
from fewvox.interfaces.training import Trainable


class Model(Trainable):
    """A speaker model: `enrol` trains a voice on one speaker's takes, and `score` compares a test
    clip with it.

    Write both for one voice and one clip. The framework pads, batches, compiles and shards them.
    """

    traceable: ClassVar[bool] = True
    """If false, the methods get unpadded NumPy arrays, outside jit."""
    framewise: ClassVar[bool] = False
    """True if a clip's score is the mean of scores that each look at one frame. Clips are then cut
    into tiles, so that any length runs on one compiled program with almost no padding."""
    block_frames: ClassVar[int] = 512
    """How many frames a CPU works on at once. Raise it for a model that scans over time."""

    @abstractmethod
    def enrol(self, background: Any, takes: Takes, key: PRNGKeyArray) -> Any:
        """Trains one voice on all the takes of a speaker, or of a speaker saying one text.
        `background` is what `fit_background` returned, and `key` follows from the seed and name."""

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
        """Learns what all voices share, such as a UBM, from every frame of the background at once.

        `speakers[frames.take]` numbers each frame's speaker from zero, and `texts` likewise. It
        runs on the host: jit what is heavy.
        """
        return None

    def prepare(self, background: Any, frames: Frames) -> Any:
        """Does the work on one test clip that all voices share. `score` gets the result."""
        return frames

    def embed(self, background: Any, frames: Frames) -> Float[Array, " dim"]:
        """One clip's speaker embedding, to be compared by cosine, if the model has one."""
        raise NotImplementedError

    def size(self, take_lengths: Sequence[int], speech_seconds: float) -> int:
        """The size of a voice, such as its number of mixtures, from each take's frames and the
        seconds of speech in all. `enrol` reads it as `takes.size`. It runs on the host."""
        return 0

    def parameter_count(self, voice: Any) -> int:
        """The number of parameters in a voice, for reports. By default, all its floats."""
        return count_floats(voice)

    def score_batch(self, background: Any, voices: Any, clips: Any) -> Float[Array, "clips voices"]:
        """Scores every clip against every voice. Both are stacked along a leading axis."""
        score = partial(self.score, background)

        def of_clip(clip: Any) -> Array:
            return filtered(jax.vmap, lambda voice: score(voice, clip))(voices)

        return filtered(jax.vmap, of_clip)(clips)


class BatchModel(Model):
    """A model that defines `score_batch`, typically as one matrix product, in place of `score`."""

    @abstractmethod
    def score_batch(self, background: Any, voices: Any, clips: Any) -> Float[Array, "clips voices"]:
        """Scores every clip against every voice. Both are stacked along a leading axis."""

    def score(self, background: Any, voice: Any, frames: Any) -> Float[Array, ""]:
        """`score_batch` of one clip and one voice."""
        voices, clips = map_arrays(lambda leaf: leaf[None], (voice, frames))
        return self.score_batch(background, voices, clips)[0, 0]
