"""The checks of a model."""

import numpy as np

from fewvox.interfaces.model import Model
from fewvox.interfaces.plugin import calling, implements
from fewvox.pipeline.scoring.embedding import embed
from fewvox.pipeline.scoring.raw import RawScorer
from fewvox.registry.recipes.recipe import Recipe
from fewvox.testing import suite
from fewvox.testing.branches import CLIPS, PADDING_ADVICE, VOICES, BranchSuite
from fewvox.testing.suite import Checks, agree, require


class ModelSuite(BranchSuite):
    IF_CHANCE = "make sure that enrol uses the takes, and that score uses the voice and the frames"

    def __init__(self, recipe: Recipe) -> None:
        self.model = recipe.branches[0].model
        super().__init__(recipe, self.model)

    def optional_checks(self) -> Checks:
        model = self.model
        return {
            **(
                {"batch": self.batch}
                if model.traceable and implements(model, Model, "score_batch")
                else {}
            ),
            **({"framewise": self.framewise} if model.framewise else {}),
            **({"embed": self.embeddings} if implements(model, Model, "embed") else {}),
        }

    def shapes(self) -> None:
        super().shapes()
        with calling(self.model, "parameter_count"):
            int(self.model.parameter_count(self._voices[0].states[0]))

    def finite(self) -> None:
        """The pipeline itself refuses a voice or a score that is not finite."""
        states, clips = self._states, suite.awkward(self._clips(self._states)[0])
        for taught, take in suite.awkward(self._takes(states)[0]).items():
            with suite.given(taught):
                voices = self._enrol(states, takes=[take])
            for heard, clip in clips.items():
                with suite.given(f"{heard}, against a voice enrolled on {taught}"):
                    self._score(states, voices, [clip])

    def padding(self) -> None:
        states, takes = self._states, self._takes(self._states)
        with suite.more_padding():
            stretched = self._score(states, self._voices)
        require(agree(self._scores, stretched), f"{self.name}.score {PADDING_ADVICE}")

        def enrolled(seed: int = 0) -> np.ndarray:
            return self._score(states, self._enrol(states, seed, takes))

        require(self._trains_alike(enrolled), f"{self.name}.enrol {PADDING_ADVICE}")
        super().padding()

    def batch(self) -> None:
        scorer = RawScorer(self.recipe, self._states, self._voices)
        pairs = np.indices((CLIPS, VOICES))
        listed = scorer.score_pairs(self._clips(self._states), *pairs.reshape(2, -1))
        require(
            agree(self._scores, listed.reshape(CLIPS, VOICES)),
            f"{self.name}.score_batch differs from scoring one pair at a time; compute what score "
            "does, and take no mean, maximum or sum across clips or voices",
        )

    def framewise(self) -> None:
        clips = self._clips(self._states)
        frames = np.concatenate([clip.frames[0] for clip in clips])[::CLIPS]
        pieces = [suite.with_frames(clips[0], piece) for piece in (frames, *frames[:, None])]
        whole, *each = self._score(self._states, self._voices, pieces)
        require(
            agree(whole, np.mean(each, 0)),
            f"{self.name}.score is not the mean of its frames' own scores; set framewise = False",
        )

    def embeddings(self) -> None:
        clips = (
            clip
            for corpus in (self._enrolment, self._test)
            for clip in self._input(self._states, corpus)
        )
        frames = [clip.frames[0] for clip in clips]
        vectors = embed(self.branch, self._states[0].model, frames)
        with suite.more_padding():
            stretched = embed(self.branch, self._states[0].model, frames)
        require(agree(vectors, stretched), f"{self.name}.embed {PADDING_ADVICE}")
        suite.require_near_own_takes(
            vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12),
            f"{self.name}.embed should give one speaker's clips a high cosine",
        )
