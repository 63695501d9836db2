"""Filling in a corpus's entries: each clip is decoded once for all the features that it lacks."""

from collections.abc import Callable, Iterator, Sequence

from fewvox.audio import Audio
from fewvox.core.bands import Band
from fewvox.execution.batching import current_batching
from fewvox.execution.context import stage
from fewvox.interfaces.detector import Detector
from fewvox.interfaces.feature import Feature, for_band
from fewvox.pipeline.features.decoding import decode_clips, decoding_rate
from fewvox.pipeline.features.entries import Entry, facts_of, feature_key
from fewvox.pipeline.features.extraction import Request, extract

KEPT_AUDIO_BYTES = 64 * 2**20
"""Enough that a small corpus is not decoded again for another feature or the telephone band."""


def fill(
    entries: list[Entry], detector: Detector, features: Sequence[Feature], band: Band | None
) -> None:
    """Computes the facts and frames that are missing, in that band or else in each clip's own."""
    keys = list(map(feature_key, features))
    if not (missing := [entry for entry in entries if entry.lacks(keys, band)]):
        return
    variants = [
        {k: for_band(f, each) for k, f in zip(keys, features, strict=True)} for each in Band
    ]

    def requests(advance: Callable[[int], None]) -> Iterator[Request]:
        for index, audio in _audio_of(missing, detector, features, advance):
            own = audio.band if band is None else band
            audio = audio.in_band(own) if keys else audio
            for key, variant in variants[own].items():
                if (key, own) not in (missing[index].frames or ()):
                    samples = audio.resampled(variant.sample_rate).samples
                    yield Request((index, key, own), variant, samples)

    sized = missing if current_batching().on_device else ()
    with stage("features", len(missing)) as advance:
        found = extract(requests(advance), sum(entry.clip.guess_seconds() for entry in sized))
    for (index, key, own), frames in found.items():
        missing[index].frames = (missing[index].frames or {}) | {(key, own): frames}


def _audio_of(
    entries: list[Entry],
    detector: Detector,
    features: Sequence[Feature],
    advance: Callable[[int], None],
) -> Iterator[tuple[int, Audio]]:
    """The audio of each usable entry, by position. Notes the facts and problems on the way."""
    undecoded, rate, room = [], decoding_rate(features), KEPT_AUDIO_BYTES
    for index, entry in enumerate(entries):
        if entry.audio and entry.audio.sample_rate == rate:
            advance(1)
            yield index, entry.audio
        else:
            undecoded.append(index)
    for place, audio in decode_clips([entries[i].clip for i in undecoded], detector, features):
        entry = entries[undecoded[place]]
        advance(1)
        if isinstance(audio, str):
            entry.problem = audio
            continue
        entry.facts = facts_of(audio)
        if (room := room - audio.samples.nbytes) >= 0:
            entry.audio = audio
        yield undecoded[place], audio
