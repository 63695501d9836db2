"""The windows of a live stream as segments, so that their strangers can be told apart."""

from functools import cached_property

import numpy as np

from fewvox.diarization.choosing import embedder_of, network_alone, spread_of
from fewvox.interfaces.segments import Segments
from fewvox.pipeline.embedder import Embedder
from fewvox.pipeline.features.corpus import Corpus
from fewvox.registry.recipes.loading import load_recipe
from fewvox.registry.recipes.recipe import Recipe


class WindowEmbedder:
    """Uses the recipe's own network, whose work a scored corpus has kept. A recipe that has none
    borrows the offline default's, once a stranger speaks."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe

    def __call__(self, corpus: Corpus, rows: list[int]) -> dict[int, Segments]:
        """A single segment for each of those clips that can be embedded."""
        found = self._embedder.of_usable(corpus.subset(rows)) if rows else {}
        windows = {}
        for place, vector in found.items():
            facts = corpus.entries[rows[place]].facts
            assert facts
            spans, seconds = np.array([[0, facts.duration]]), np.array([facts.speech_seconds])
            spread = spread_of(self._embedder, facts.narrowband)
            windows[rows[place]] = Segments(vector[None], spans, seconds, spread)
        return windows

    @cached_property
    def _embedder(self) -> Embedder:
        registry = self._recipe.registry
        offline = registry.get("default", "offline_speech_recipe")
        return embedder_of(network_alone(self._recipe) or load_recipe(offline, registry=registry))
