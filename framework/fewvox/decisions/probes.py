"""Probes: a bounded sample of the enrolment speech, cut to the length of a test clip."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import soxr

from fewvox.audio.augmentation import Augmentation
from fewvox.core.bands import TELEPHONE_RATE
from fewvox.core.clips import Clip
from fewvox.core.seeds import seed_bits
from fewvox.core.sequences import evenly, indices_by
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.features.decoding import decode_clips
from fewvox.pipeline.recogniser import Recogniser

PROBE_SECONDS = 2.0
PHRASE_SECONDS = 10.0
"""A phrase is left whole, unless it is far too long to be one."""
MOST_SCORES = 2**19
FEWEST_PROBES, MOST_PROBES = 64, 160
ANOTHER_ROOM = Augmentation(tone_db=8, reverberant_share=1, noisy_share=1, snr_db=(8, 20))


def probe_budget(recogniser: Recogniser) -> int:
    """How many probes to score: fewer in a large gallery, where each gives many scores."""
    return min(max(MOST_SCORES // len(recogniser.voices), FEWEST_PROBES), MOST_PROBES)


def some_speakers(speakers: Iterable[str], most: int) -> list[str]:
    """At most `most` speakers, chosen by a hash of their names."""
    return sorted(speakers, key=lambda speaker: seed_bits(0, speaker).tolist())[:most]


def takes_of(enrolment: Corpus, speakers: Iterable[str]) -> Corpus:
    """Those speakers' usable takes, in canonical order. No others are decoded."""
    wanted = set(speakers)
    takes = enrolment.subset(i for i, clip in enumerate(enrolment.clips) if clip.speaker in wanted)
    takes.analyse()
    return takes.subset(takes.canonical_order())


def cut_probes(recogniser: Recogniser, takes: Sequence[Clip], most: int) -> list[Clip]:
    """About `most` probes, shared equally among the speakers. Each keeps its take's id."""
    recipe = recogniser.recipe
    by_speaker = indices_by(take.speaker for take in takes).values()
    share = max(1, most // max(len(by_speaker), 1))
    chosen = [
        (takes[place], max(1, share // len(places)))
        for places in by_speaker
        for place in _shuffled(places)[:share]
    ]
    seconds = PHRASE_SECONDS if recipe.text_dependent else PROBE_SECONDS
    probes: list[list[Clip]] = [[] for _ in chosen]
    for index, audio in decode_clips(
        [take for take, _ in chosen], recipe.detector, recipe.features
    ):
        if isinstance(audio, str):
            continue
        take, count = chosen[index]
        audio = audio.in_band(audio.band)
        pieces = round(len(audio.samples) / audio.sample_rate / seconds)
        parts = np.array_split(audio.samples, max(pieces, 1))
        probes[index] = [
            Clip(take.id, None, take.speaker, take.text, 0, None, None, part, audio.sample_rate)
            for part in (parts[piece].copy() for piece in evenly(len(parts), count))
        ]
    return [probe for group in probes for probe in group]


def some_of_each(probes: Sequence[Clip], most: int) -> list[Clip]:
    """At most that many of each speaker's probes."""
    groups = indices_by(probe.speaker for probe in probes).values()
    return [probes[own[index]] for own in groups for index in evenly(len(own), most)]


def on_telephone(probe: Clip) -> Clip:
    """The probe, resampled to the telephone band."""
    samples = soxr.resample(probe.samples, probe.sample_rate, TELEPHONE_RATE)
    return replace(probe, samples=samples, sample_rate=TELEPHONE_RATE)


def elsewhere(probes: Sequence[Clip]) -> list[Clip]:
    """Each probe as if in a room of its own, with other echoes, noise and microphone."""
    random = np.random.default_rng(0)
    return [
        replace(probe, samples=ANOTHER_ROOM.degrade(np.asarray(probe.samples), rate, random))
        for probe in probes
        if (rate := probe.sample_rate)
    ]


def owners_of(recogniser: Recogniser, probes: Sequence[Clip]) -> np.ndarray:
    """The index in `recogniser.speakers` of each probe's own speaker."""
    places = {speaker: place for place, speaker in enumerate(recogniser.speakers)}
    return np.array([places[probe.speaker or ""] for probe in probes], np.intp)


def _shuffled(places: list[int]) -> list[int]:
    """Takes are in order of text and length, and a sample must favour neither."""
    order = np.random.default_rng(len(places)).permutation(len(places))
    return [places[index] for index in order]
