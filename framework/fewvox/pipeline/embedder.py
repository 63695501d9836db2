"""One branch of a recipe as a function from clips to speaker embeddings."""

from dataclasses import replace

import numpy as np

from fewvox.core.bands import Band
from fewvox.core.errors import InputError
from fewvox.execution.context import stage
from fewvox.interfaces.model import Model
from fewvox.interfaces.plugin import implements
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.scoring.embedding import embed
from fewvox.pipeline.training.background import Background
from fewvox.pipeline.voices import model_input
from fewvox.registry.recipes.recipe import Branch, Recipe
from fewvox.sources import Source


def embedding_branches(recipe: Recipe) -> list[Branch]:
    """Those whose model has `embed`."""
    return [each for each in recipe.branches if implements(each.model, Model, "embed")]


class Embedder:
    """Analyses every clip in the wide band, so that all embeddings compare."""

    def __init__(
        self,
        recipe: Recipe,
        branch: Branch,
        background: Source | Background | None = None,
        seed: int = 0,
        pattern: str | None = None,
    ) -> None:
        if branch not in embedding_branches(recipe):
            raise InputError(f"the {branch.table['model']['name']} model has no embedding")
        self.recipe = recipe = replace(recipe, branches=(branch,))
        if background is None:
            background = Background.shipped_with(recipe) or Background(origin=recipe.name)
        self._states = Background.open(background, seed, pattern).branch_states(recipe, Band.WIDE)

    def __call__(self, corpus: Corpus) -> list[np.ndarray]:
        """Each clip's embedding. Raises `InputError` if any clip cannot be used."""
        frames = [
            clip.frames[0] for clip in model_input(self.recipe, self._states, corpus, Band.WIDE)
        ]
        if silent := [clip for clip, own in zip(corpus.clips, frames, strict=True) if not len(own)]:
            raise InputError(*(clip.problem("the feature found no speech") for clip in silent))
        return list(embed(self.recipe.branches[0], self._states[0].model, frames))

    def of_usable(self, corpus: Corpus) -> dict[int, np.ndarray]:
        """The unit embeddings of the clips that have frames, by position and in order."""
        found: dict[int, np.ndarray] = {}
        with stage("embed", len(corpus)) as advance:
            for chunk, part in corpus.map(self._of_usable, ahead=self.decode):
                found |= {chunk[row]: embedding for row, embedding in part.items()}
                advance(len(chunk))
        return dict(sorted(found.items()))

    def decode(self, corpus: Corpus) -> None:
        corpus.decode(self.recipe.features, Band.WIDE)

    def _of_usable(self, corpus: Corpus) -> dict[int, np.ndarray]:
        spoken = corpus.extract_spoken(self.recipe.features, Band.WIDE)
        rows = [row for row, clip in spoken.items() if len(clip.frames[0])]
        vectors = (vector.astype(float) for vector in (self(corpus.subset(rows)) if rows else ()))
        for entry in corpus.entries:
            entry.audio = None  # Or else a corpus would keep a copy of much of a long recording.
        return {row: x / (np.linalg.norm(x) or 1) for row, x in zip(rows, vectors, strict=True)}
