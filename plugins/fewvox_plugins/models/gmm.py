"""A diagonal Gaussian mixture for each speaker, sized by a duration rule or by BIC."""

from collections.abc import Sequence
from typing import Annotated, ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from fewvox import BatchModel, Frames, MixtureRule, Takes, kernels, setting
from fewvox.kernels import Mixture
from fewvox_plugins.mixture_rules import Fixed
from fewvox_plugins.models.common import Iterations, VarianceFloor, over_frames


class MixtureModel(BatchModel):
    """Scores a clip by its mean log likelihood. All voices' mixtures meet it in one product."""

    framewise: ClassVar[bool] = True

    def score_batch(
        self, background: None, voices: Mixture, clips: Frames
    ) -> Float[Array, "clips voices"]:
        return clips.average(over_frames(kernels.log_likelihoods, clips, voices))

    def parameter_count(self, voice: Mixture) -> int:
        return int(_parameters(voice))


class Gmm(MixtureModel):
    """A GMM by EM, whose size follows the training time (Tadj, Dumouchel and Ouellet)."""

    rule: Annotated[MixtureRule, setting("Seconds of speech → mixtures")] = Fixed()
    iterations: Iterations = 20
    variance_floor: VarianceFloor = 0.01

    def size(self, take_lengths: Sequence[int], speech_seconds: float) -> int:
        return max(1, min(self.rule.mixtures(speech_seconds), sum(take_lengths)))

    def enrol(self, background: None, takes: Takes, key: PRNGKeyArray) -> Mixture:
        return _fit(self, takes, takes.size)


class BicGmm(MixtureModel):
    """A GMM of the size with the least BIC: parameters · log frames − 2 log likelihood."""

    candidates: Annotated[
        tuple[Annotated[int, setting("", 1, 4096)], ...], setting("The sizes to try")
    ] = (2, 4, 6, 8, 12, 16, 24, 32, 48, 64)
    penalty: Annotated[float, setting("Weight of the size term", 0, 100)] = 1.0
    iterations: Iterations = 20
    variance_floor: VarianceFloor = 0.01

    def __check_init__(self) -> None:
        if not 1 <= len(self.candidates) <= 100:
            raise ValueError("candidates must list from 1 to 100 sizes")

    def size(self, take_lengths: Sequence[int], speech_seconds: float) -> int:
        return max(self.candidates)

    def enrol(self, background: None, takes: Takes, key: PRNGKeyArray) -> Mixture:
        def judge(size: Array) -> tuple[Mixture, Array]:
            mixture = _fit(self, takes, size)
            fit = takes.count * takes.average(kernels.log_likelihoods(takes.values, mixture))
            return mixture, self.penalty * _parameters(mixture) * jnp.log(takes.count) - 2 * fit

        mixtures, criteria = jax.lax.map(judge, jnp.array(self.candidates))
        return jax.tree.map(lambda stacked: stacked[criteria.argmin()], mixtures)


def _fit(model: Gmm | BicGmm, takes: Takes, size: Array) -> Mixture:
    return kernels.fit_mixture(
        takes.values,
        takes.mask,
        takes.capacity,
        size,
        iterations=model.iterations,
        floor_share=model.variance_floor,
    )


def _parameters(mixture: Mixture) -> Array:
    return mixture.used.sum() * (2 * mixture.means.shape[-1] + 1)
