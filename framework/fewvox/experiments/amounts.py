"""The same experiment with less speech, to find out how much is needed."""

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

from fewvox.audio.activity import BLOCK_SECONDS
from fewvox.core.errors import FewvoxWarning, InputError
from fewvox.core.sequences import indices_by
from fewvox.experiments.protocol import Protocol
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.features.decoding import active_blocks, decode_clips
from fewvox.pipeline.voices import label_of
from fewvox.registry.recipes.recipe import Recipe

ENROL_TAKES, ENROL_SECONDS, TEST_SECONDS = AMOUNTS = "enrol.takes", "enrol.seconds", "test.seconds"
_SHORTEST_LAST_TAKE = 0.2
"""Less than this is not recognisable as speech, so a take is left out rather than cut so short."""


def check_amount(key: str, value: Any) -> None:
    kind = Integral if key == ENROL_TAKES else Real
    if isinstance(value, bool) or not isinstance(value, kind) or not 0 < float(value) < math.inf:
        expected = "a whole number" if key == ENROL_TAKES else "a number"
        raise InputError(f"{key} cannot be {value!r}: expected {expected} above 0")


def with_less_speech(protocol: Protocol, recipe: Recipe, amounts: Mapping[str, Any]) -> Protocol:
    """Keeps each voice's first takes and seconds of speech, and each test clip's first seconds.

    The audio itself is cut, so that no feature can draw on what lies beyond the cut.
    """
    enrol, test, strangers = protocol.enrol, protocol.test, protocol.strangers
    if takes := amounts.get(ENROL_TAKES):
        groups = takes_by_voice(enrol, recipe)
        _warn_of_shortfall(map(len, groups), takes, ENROL_TAKES, "voices")
        enrol = enrol.subset(index for group in groups for index in group[:takes])
    if seconds := amounts.get(ENROL_SECONDS):
        groups, lengths = takes_by_voice(enrol, recipe), _speech_seconds(enrol)
        totals = (sum(lengths[index] for index in group) for group in groups)
        _warn_of_shortfall(totals, seconds, ENROL_SECONDS, "voices")
        shares = share_out(seconds, groups, lengths, _SHORTEST_LAST_TAKE)
        enrol = _cut(enrol.subset(shares), list(shares.values()), recipe)
    if seconds := amounts.get(TEST_SECONDS):
        _warn_of_shortfall(_speech_seconds(test), seconds, TEST_SECONDS, "clips")
        test = _cut(test, [seconds] * len(test), recipe)
        strangers = strangers and _cut(strangers, [seconds] * len(strangers), recipe)
    return replace(protocol, enrol=enrol, test=test, strangers=strangers) if amounts else protocol


def takes_by_voice(corpus: Corpus, recipe: Recipe) -> list[list[int]]:
    """Each voice's clips as they were listed, without the silent ones unless it has no other."""
    groups = indices_by(label_of(recipe, clip) for clip in corpus.clips).values()
    silent = corpus.problems
    return [[index for index in group if index not in silent] or group for group in groups]


def share_out(
    seconds: float, groups: Iterable[Sequence[int]], lengths: Sequence[float], shortest: float = 0
) -> dict[int, float]:
    """How many seconds to use of which clips, so that each group has `seconds` in all."""
    shares = {}
    for group in groups:
        left = seconds
        for index in group:
            shares[index] = left
            left -= lengths[index]
            if left <= shortest:
                break
    return shares


def _speech_seconds(corpus: Corpus) -> list[float]:
    return [facts.speech_seconds if facts else 0 for facts in corpus.facts]


def _cut(corpus: Corpus, limits: Sequence[float], recipe: Recipe) -> Corpus:
    clips = corpus.clips
    long = [index for index, length in enumerate(_speech_seconds(corpus)) if length > limits[index]]
    if not long:
        return corpus
    for place, audio in decode_clips(
        [clips[index] for index in long], recipe.detector, recipe.features
    ):
        if isinstance(audio, str):
            raise InputError(audio)
        index = long[place]
        speech = active_blocks(recipe.detector, audio.samples, audio.sample_rate)
        speech = speech[: math.ceil(limits[index] / BLOCK_SECONDS)]
        block = round(BLOCK_SECONDS * audio.sample_rate)
        audio = replace(audio, samples=audio.samples[: (speech[-1] + 1) * block].copy())
        audio = audio.in_band(audio.band)
        clips[index] = replace(
            clips[index],
            origin=f"cut to {limits[index]:g} s",
            path=None,
            content=None,
            start=0.0,
            end=None,
            channel=None,
            samples=audio.samples,
            sample_rate=audio.sample_rate,
        )
    shorter = Corpus(clips, recipe.detector)
    shorter.analyse()
    return shorter


def _warn_of_shortfall(amounts: Iterable[float], wanted: float, key: str, what: str) -> None:
    found = list(amounts)
    if short := sum(amount < wanted for amount in found):
        message = f"{key}={wanted}: {short} of {len(found)} {what} have less, and are used whole"
        warnings.warn(message, FewvoxWarning, stacklevel=2)
