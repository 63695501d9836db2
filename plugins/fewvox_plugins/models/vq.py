"""Vector quantisation: a clip scores minus its mean distortion in the voice's codebooks."""

from typing import Annotated, ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from fewvox import BatchModel, Frames, Takes, kernels, setting
from fewvox.kernels import Codebook
from fewvox_plugins.models.common import Iterations, distortions, over_frames, section_codebooks


class Vq(BatchModel):
    """One codebook for each voice."""

    codewords: Annotated[int, setting("Size of the codebook", 1, 4096)] = 32
    iterations: Iterations = 5

    framewise: ClassVar[bool] = True

    def enrol(self, background: None, takes: Takes, key: PRNGKeyArray) -> Codebook:
        return kernels.kmeans(takes.values, takes.mask, self.codewords, None, self.iterations)

    def score_batch(
        self, background: None, voices: Codebook, clips: Frames
    ) -> Float[Array, "clips voices"]:
        return -clips.average(over_frames(distortions, clips, voices))

    def parameter_count(self, voice: Codebook) -> int:
        return voice.codewords.size


class MultisectionVq(BatchModel):
    """A codebook for each equal-length section of the phrase: VQ with a linear time warp."""

    sections: Annotated[int, setting("Sections of equal length", 1, 256)] = 5
    codewords: Annotated[int, setting("Codewords in each section", 1, 256)] = 5

    def enrol(self, background: None, takes: Takes, key: PRNGKeyArray) -> Codebook:
        return section_codebooks(takes, self.sections, self.codewords)

    def score_batch(
        self, background: None, voices: Codebook, clips: Frames
    ) -> Float[Array, "clips voices"]:
        positions = jnp.arange(clips.mask.shape[1])
        section = positions * self.sections // jnp.maximum(clips.count, 1)[:, None]
        within = jax.nn.one_hot(section, self.sections)[:, :, None]
        return -clips.average(jnp.sum(over_frames(distortions, clips, voices) * within, axis=-1))

    def parameter_count(self, voice: Codebook) -> int:
        return voice.codewords.size
