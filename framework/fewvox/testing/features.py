"""The checks of a feature."""

from functools import cached_property
from typing import Any

import equinox as eqx
import jax
import numpy as np

from fewvox.audio import SPEECH_LEVEL, load_audio
from fewvox.interfaces.feature import Feature, has_weights
from fewvox.interfaces.plugin import calling
from fewvox.pipeline.features.extraction import Request, extract
from fewvox.testing import suite
from fewvox.testing.suite import Checks, Suite, agree, require

SHORTEST_CLIP_SECONDS = 0.06


class FeatureSuite(Suite):
    def __init__(self, feature: Feature) -> None:
        self.feature, self.method = feature, f"{type(feature).__name__}.extract"

    def checks(self) -> Checks:
        return {
            "shapes": self.shapes,
            "finite": self.finite,
            **({"padding": self.padding} if self.feature.traceable else {}),
            **({"weights": self.weights} if has_weights(self.feature) else {}),
            "repeatable": self.repeatable,
            "telephone": self.telephone,
            "better than chance": self.better_than_chance,
        }

    def shapes(self) -> None:
        frames, hop = self._frames, self.feature.frame_seconds()
        require(
            all(map(len, frames)), f"{self.method} masked every frame of speech; True means keep"
        )
        require(
            len({clip.shape[1] for clip in frames}) == 1,
            f"{self.method} must give frames of one width, as [frames, dim]",
        )
        seconds = len(self._audio[0]) / self.feature.sample_rate
        require(
            hop is None or 0 < hop * len(frames[0]) < 1.5 * seconds,
            f"{len(frames[0])} frames of {hop} s do not fit a clip of {seconds:.2f} s; "
            "frame_seconds must be the step between frames, and padding must be masked",
        )

    def finite(self) -> None:
        """The pipeline itself refuses frames that are not finite."""
        word = self._audio[0]
        tiny = word[len(word) // 2 :][: round(SHORTEST_CLIP_SECONDS * self.feature.sample_rate)]
        _extract(self.feature, [tiny, 0 * word, 0 * word + SPEECH_LEVEL])

    def padding(self) -> None:
        """The clip is also alone this time, which tests a packed feature's masks."""
        with suite.more_padding():
            [stretched] = _extract(self.feature, self._audio[:1])
        require(
            agree(self._frames[0], stretched),
            f"{self.method} changes with what follows the clip; mask the frames past `length`, "
            "and leave them out of any mean",
        )

    def weights(self) -> None:
        with calling(self.feature, "load"):
            first, second = (
                jax.tree.leaves(eqx.filter(self.feature.load(), eqx.is_array)) for _ in range(2)
            )
        require(
            len(first) == len(second) and all(map(np.array_equal, first, second, strict=True)),
            f"{type(self.feature).__name__}.load gave other weights the second time, so a stored "
            "voice would match nobody; read them from a file, or draw them from a fixed key",
        )

    def repeatable(self) -> None:
        first = self._frames[0]
        suite.trace_again()
        suite.require_same_again(first, _extract(self.feature, self._audio[:1])[0], self.method)

    def telephone(self) -> None:
        with calling(self.feature, "telephone"):
            variant = self.feature.telephone()
        require(
            isinstance(variant, Feature),
            "telephone() must return a feature, such as dataclasses.replace(self, ...)",
        )
        _extract(variant, _audio(variant, suite.speech().test[:1]))

    def better_than_chance(self) -> None:
        means = np.stack([frames.mean(0) for frames in self._frames])
        spreads = np.stack([frames.std(0) for frames in self._frames])
        summaries = np.hstack([means, spreads])
        suite.require_near_own_takes(
            summaries / (summaries.std(0) + 1e-6),
            "the mean and spread of the frames should differ between speakers",
        )

    @cached_property
    def _audio(self) -> list[np.ndarray]:
        return _audio(self.feature, suite.speech().enrolment + suite.speech().test)

    @cached_property
    def _frames(self) -> list[np.ndarray]:
        return _extract(self.feature, self._audio)


def _audio(feature: Feature, clips: list) -> list[np.ndarray]:
    found: dict[int, Any] = dict(load_audio(clips, feature.sample_rate))
    return [found[index].samples for index in range(len(clips))]


def _extract(feature: Feature, clips: list[np.ndarray]) -> list[np.ndarray]:
    found = extract(Request(index, feature, samples) for index, samples in enumerate(clips))
    return [np.asarray(found[index]) for index in range(len(clips))]
