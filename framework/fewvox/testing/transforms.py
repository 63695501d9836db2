"""The checks of a transform."""

import numpy as np

from fewvox.pipeline.features.transforms import transformed
from fewvox.pipeline.voices import BranchState
from fewvox.registry.recipes.recipe import Recipe
from fewvox.testing import suite
from fewvox.testing.branches import PADDING_ADVICE, BranchSuite
from fewvox.testing.suite import agree, require


class TransformSuite(BranchSuite):
    IF_CHANCE = "the frames that it returns should differ between speakers"

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe, recipe.branches[0].transforms[-1])

    def shapes(self) -> None:
        require(
            all(len(clip.frames[0]) for clip in self._clips(self._states)),
            f"{self.name}.apply masked every frame; True means keep",
        )
        super().shapes()

    def finite(self) -> None:
        """The pipeline itself refuses frames that are not finite."""
        [(transforms, model)] = self._states
        for heard, clip in suite.awkward(
            self._clips([BranchState(transforms[:-1], model)])[0]
        ).items():
            with suite.given(heard):
                transformed(transforms[-1:], clip.frames)

    def padding(self) -> None:
        usual = self._frames()
        with suite.more_padding():
            require(agree(usual, self._frames()), f"{self.name}.apply {PADDING_ADVICE}")
        super().padding()

    def _frames(self) -> np.ndarray:
        return np.concatenate([clip.frames[0] for clip in self._clips(self._states)])
