"""Enrolling one voice of recordings that were diarized."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fewvox.audio import decode_audio
from fewvox.core.clips import STANDARD_INPUT, Clip, holding
from fewvox.core.errors import InputError, suggest
from fewvox.core.text import UNKNOWN
from fewvox.diarization.rttm import as_field, file_ids
from fewvox.diarization.rttm_reading import Paths, Rttm
from fewvox.diarization.turns import CLEAN_SECONDS, clean_spans, excerpts
from fewvox.pipeline.features.decoding import DECODING_RATE
from fewvox.sources.labels import normalise_id

NO_ID = "<NA>", "waveform", STANDARD_INPUT
"""What tools write for audio that came from no file."""


def clean_takes(clips: Sequence[Clip], turns: Paths, label: str) -> list[Clip]:
    """A take from each recording in which that label speaks alone. Being one take, it goes through
    the check for a second voice as a whole."""
    rttm, label = Rttm.read(turns), normalise_id(as_field(label.strip()))
    if label == UNKNOWN:
        raise InputError(f"{UNKNOWN} may be several people; tell them apart with fewvox diarize")
    _check_recordings(rttm, clips)
    spoken = [[(*turn[:2], as_field(turn[2])) for turn in own] for own in rttm.turns_of(clips)]
    if label not in (labels := {turn[2] for own in spoken for turn in own}):
        raise InputError(f"{rttm.origin}: has no speaker {label!r}; {suggest(label, labels)}")
    takes = []
    for clip, own in zip(clips, spoken, strict=True):
        if not len(spans := clean_spans(own, label) - clip.start):
            continue
        samples = decode_audio(clip, DECODING_RATE)
        rttm.check_length(clip, own, len(samples) / DECODING_RATE)
        if pieces := excerpts(samples, DECODING_RATE, spans):
            takes.append(holding(clip, np.concatenate(pieces), DECODING_RATE))
    if not takes:
        alone = f"never speaks alone for {CLEAN_SECONDS:g} s, away from the others' turns"
        raise InputError(f"{rttm.origin}: {label} {alone}, so there is nothing clean to enrol")
    return takes


def _check_recordings(rttm: Rttm, clips: Sequence[Clip]) -> None:
    """Another recording's turns would enrol other people, so even a lone one must be this one's."""
    for clip, ours, theirs in zip(clips, file_ids(clips), rttm.ids_of(clips), strict=True):
        is_named = clip.file not in (None, STANDARD_INPUT) and theirs not in NO_ID
        if is_named and normalise_id(ours) not in (theirs, as_field(Path(rttm.origin).stem)):
            raise InputError(
                f"{rttm.origin}: is of the recording {theirs!r}, not {ours!r}; "
                f"if they are the same, call the file {ours}.rttm"
            )
