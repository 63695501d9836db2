"""`diarize`: recordings in, named turns out."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from os import PathLike
from typing import NamedTuple, Protocol

import numpy as np

from fewvox.audio import decode_audio
from fewvox.core.clips import Clip
from fewvox.core.errors import InputError
from fewvox.core.sequences import indices_by
from fewvox.decisions.rates import IDENTIFY_FALSE_ALARMS, check_rate
from fewvox.diarization.choosing import build_clusterer, embedder_of, network_alone
from fewvox.diarization.diarizer import Diarizer
from fewvox.diarization.rttm import file_ids
from fewvox.diarization.rttm_reading import Paths, Rttm
from fewvox.diarization.strangers import Linker
from fewvox.diarization.turns import SpeakerTurn, joined
from fewvox.gallery.default_recipe import available_recipe
from fewvox.gallery.gallery import Gallery
from fewvox.measures.diarization import Spoken, diarization_errors
from fewvox.meetings.naming import Name, Namer
from fewvox.meetings.results import Diarization, Talker
from fewvox.meetings.transcripts.files import Transcript
from fewvox.meetings.transcripts.other_turns import OtherTurns
from fewvox.registry.recipes.loading import RecipeLike, Settings, as_changes, load_recipe
from fewvox.registry.registry import Registry, installed
from fewvox.sources import Source, read_clips


def diarize(
    source: Source,
    *,
    gallery: Gallery | str | PathLike[str] | None = None,
    speakers: int | None = None,
    false_alarms: float = IDENTIFY_FALSE_ALARMS,
    transcript: str | PathLike[str] | None = None,
    output: str | PathLike[str] | None = None,
    reference: Paths | None = None,
    channel: int | None = None,
    recipe: RecipeLike | None = None,
    clusterer: str | None = None,
    settings: Settings = None,
    registry: Registry | None = None,
) -> list[Diarization]:
    """Who speaks when in each recording, in order. One that cannot be read has an `error`.

    `speakers` is how many speak in each, if that is known. Whoever is not in `gallery` is
    `unknown-1`, `unknown-2` and so on, in all the recordings alike. `transcript`, an SRT, VTT,
    Whisper JSON or RTTM file, is written to `output` with the names. `reference` is RTTM to be
    scored against. `settings` change the recipe, or with `clusterer.` before them the clusterer.
    """
    check_rate(false_alarms)
    if speakers is not None and speakers < 1:
        raise InputError(f"speakers must be at least 1, not {speakers}")
    clips = read_clips(source, channel=channel, allow_missing=True)
    truths = None if reference is None else Rttm.read(reference).turns_of(clips)
    if (transcript is None) != (output is None):
        raise InputError("give --transcript and --output together")
    text = Transcript(transcript, output, clips) if transcript and output else None
    registry = registry or getattr(recipe, "registry", None)
    if gallery is not None:
        gallery = gallery if isinstance(gallery, Gallery) else Gallery(gallery, registry)
        registry = gallery.recipe.registry
    finder: Finder
    if text and isinstance(text.document, OtherTurns):
        if speakers or recipe or clusterer or settings:
            raise InputError(f"{transcript}: its turns are kept, so there is nothing to cluster")
        finder = text.document
    else:
        diarizer = _diarizer(gallery, recipe, clusterer, settings, registry or installed())
        finder = _LinkedVoices(diarizer, speakers, Linker(diarizer.clusterer))

    namer = Namer(gallery, false_alarms, finder.sample_rate)
    heard = [
        _hear(place, clip, recording, finder, namer)
        for place, (clip, recording) in enumerate(zip(clips, file_ids(clips), strict=True))
    ]
    names = namer.names(are_distinct=bool(speakers))
    results = [_named(result, turns, names) for result, turns in heard]
    if text:
        if problems := [result.error for result in results if result.error]:
            raise InputError(*problems)
        text.write(results[0].turns, {voice: name.speaker for voice, name in names.items()})
    return list(map(_scored, results, truths, strict=True)) if truths else results


class Finder(Protocol):
    """Where the turns come from. A voice may be any value, which is equal across the clips."""

    @property
    def sample_rate(self) -> int: ...

    def turns(self, place: int, samples: np.ndarray) -> Spoken: ...


class _LinkedVoices(NamedTuple):
    diarizer: Diarizer
    speakers: int | None
    linker: Linker

    @property
    def sample_rate(self) -> int:
        return self.diarizer.sample_rate

    def turns(self, place: int, samples: np.ndarray) -> Spoken:
        turns, groups, spread = self.diarizer(samples, self.speakers)
        numbers = self.linker.numbers(groups, spread) if groups else []
        return [(start, end, numbers[voice]) for start, end, voice in turns]


def _diarizer(
    gallery: Gallery | None,
    recipe: RecipeLike | None,
    clusterer: str | None,
    settings: Settings,
    registry: Registry,
) -> Diarizer:
    """With the recipe that was named, or else the gallery's network, or else the default."""
    changes = as_changes(settings)
    own = {key: value for key, value in changes.items() if key.startswith("clusterer.")}
    changes = {key: value for key, value in changes.items() if key not in own}
    built = build_clusterer(registry, clusterer, {k.partition(".")[2]: v for k, v in own.items()})
    recipe = recipe or (network_alone(gallery.recipe) if gallery else None)
    recipe = recipe or available_recipe("speech_recipe", changes, registry)
    return Diarizer(embedder_of(load_recipe(recipe, changes, registry)), built)


def _hear(
    place: int, clip: Clip, recording: str, finder: Finder, namer: Namer
) -> tuple[Diarization, Spoken]:
    result = Diarization(clip.id, recording, clip.channel, clip.start)
    try:
        samples = decode_audio(clip, finder.sample_rate)
    except InputError as error:
        return replace(result, error=str(error)), ()
    namer.hear(samples, turns := finder.turns(place, samples))
    return replace(result, end=round(clip.start + len(samples) / finder.sample_rate, 3)), turns


def _named(result: Diarization, spoken: Spoken, names: Mapping[Hashable, Name]) -> Diarization:
    turns = [
        SpeakerTurn(round(result.start + start, 3), round(result.start + end, 3), speaker)
        for start, end, speaker in joined((a, b, names[voice].speaker) for a, b, voice in spoken)
    ]
    by_name, talkers = {names[voice].speaker: names[voice] for *_, voice in spoken}, []
    for speaker, own in indices_by(turn.speaker for turn in turns).items():
        seconds = round(sum(turns[place].end - turns[place].start for place in own), 3)
        _, enrolled, confidence = by_name[speaker]
        talkers.append(Talker(speaker, enrolled, seconds, len(own), confidence))
    return replace(result, speakers=tuple(talkers), turns=tuple(turns))


def _scored(result: Diarization, truth: Spoken) -> Diarization:
    return (
        result if result.error else replace(result, errors=diarization_errors(truth, result.turns))
    )
