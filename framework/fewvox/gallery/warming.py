"""Scoring made-up speech of every length that has a compiled program of its own."""

from collections import Counter
from dataclasses import replace

from fewvox.decisions.probes import on_telephone
from fewvox.interfaces.feature import PackedFeature
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.features.queues import LONGEST_SECONDS
from fewvox.pipeline.recogniser import Recogniser
from fewvox.synthetic import speech_clips

SECONDS = (0.5, 1.5, 2.2, 3.5, 4.5, 7, 9.5, 13, 18, 30, 45)
"""At least one in each bucket of samples, and in each bucket of frames at any usual frame rate."""


def warm_up(recogniser: Recogniser) -> None:
    """In both bands, with each text and with none."""
    [babble] = speech_clips(1, seconds=SECONDS[-1])
    wide = [replace(babble, end=seconds) for seconds in SECONDS]
    narrow = [replace(on_telephone(babble), end=seconds) for seconds in SECONDS]
    # Texts with as many voices share their programs.
    by_size = {
        count: text for text, count in Counter(v.text for v in recogniser.voices).items() if text
    }
    for text in (None, *by_size.values()):
        recogniser.score(Corpus(replace(clip, text=text) for clip in wide + narrow))
    # A packed feature has programs for shorter rows, which only a clip on its own reaches.
    if any(isinstance(feature, PackedFeature) for feature in recogniser.recipe.features):
        for clip in (wide[0], replace(babble, end=LONGEST_SECONDS)):
            recogniser.score(Corpus([clip]))
