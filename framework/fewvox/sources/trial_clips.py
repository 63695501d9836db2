"""Finding the clips that a trial list names."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewvox.core.clips import Clip
from fewvox.core.errors import InputError
from fewvox.sources.folders import has_audio_extension
from fewvox.sources.labels import normalise_id, normalise_name, normalise_path
from fewvox.sources.trials import TrialList


class MatchedTrials(NamedTuple):
    enrol: list[Clip]
    """The clips to enrol. Each one's speaker is one of the trials' `enrol_names`."""
    test: list[Clip]
    """One clip for each of the trials' `test_names`, in that order."""


def match_trials(
    trials: TrialList, enrol_clips: Sequence[Clip], test_clips: Sequence[Clip]
) -> MatchedTrials:
    """Find the clips that the trials name. One `InputError` lists every unknown name.

    A name is a clip's id, or the end of its path, with any extension or none. On the
    enrolment side it may also be a speaker, whose clips then make one voice.
    """
    takes: dict[str, list[Clip]] = {}
    for clip in enrol_clips:
        if clip.speaker:
            takes.setdefault(normalise_name(clip.speaker), []).append(clip)
    by_speaker = {name: takes.get(normalise_name(name)) for name in trials.enrol_names}
    enrol = _find_clips([name for name, clips in by_speaker.items() if not clips], enrol_clips)
    title_words = [word for words in trials.titles.values() for word in words]
    test = _find_clips([*trials.test_names, *title_words], test_clips)
    problems = [
        f"{trials.path}, row {row}: {trials.expected}"
        for row, words in trials.titles.items()
        if any(test[word] for word in words)
    ]
    problems += [
        f"{trials.path}: {name!r} and {other!r} look the same but are no speaker; "
        "if they are two files, give their extensions"
        for other, name in trials.respellings.items()
        if not by_speaker[name]
    ]
    for kind, names, index, found in (
        ("enrolment speaker or clip", trials.enrol_names, trials.enrol_index, enrol),
        ("test clip", trials.test_names, trials.test_index, test),
    ):
        first_rows = trials.rows[np.unique(index, return_index=True)[1]]
        for name, row in zip(names, first_rows.tolist(), strict=True):
            if name in found and len(clips := found[name]) != 1:
                cause = f"could be {clips[0].id} or {clips[1].id}" if clips else f"is no {kind}"
                problems.append(f"{trials.path}, row {row}: {name!r} {cause}")
    if problems:
        raise InputError(*problems)
    voices = [
        clip if clip.speaker == name else replace(clip, speaker=name)
        for name in trials.enrol_names
        for clip in by_speaker[name] or enrol[name]
    ]
    tests = [test[name][0] for name in trials.test_names]
    return MatchedTrials(voices, tests)


def _find_clips(names: list[str], clips: Sequence[Clip]) -> dict[str, list[Clip]]:
    """The clips that each name could mean."""
    found = _find_as_written(names, clips)
    # Corpora are converted and their lists are not: CN-Celeb's names .wav files, and ships .flac.
    stems = {n: n.rpartition(".")[0] for n in names if not found[n] and has_audio_extension(n)}
    if stems:
        converted = _find_as_written(list(stems.values()), clips)
        found.update((name, converted[stem]) for name, stem in stems.items())
    return found


def _find_as_written(names: list[str], clips: Sequence[Clip]) -> dict[str, list[Clip]]:
    """An id wins over the end of a path."""
    by_id = {normalise_id(clip.id): clip for clip in clips}
    spelt = {name: name.replace("\\", "/").removeprefix("./") for name in names}
    by_ending: dict[str, list[Clip]] = {end: [] for end in spelt.values() if end not in by_id}
    for clip in clips if by_ending else ():
        for ending in _endings(clip):
            if ending in by_ending:
                by_ending[ending].append(clip)
    return {
        name: [named] if (named := by_id.get(name) or by_id.get(end)) else by_ending[end]
        for name, end in spelt.items()
    }


def _endings(clip: Clip) -> set[str]:
    if clip.path is None:
        return set()
    path = normalise_path(clip.path)
    stem = os.path.splitext(path)[0]  # noqa: PTH122
    starts = [0, *(at + 1 for at, character in enumerate(path) if character == "/")]
    return {whole[start:] for whole in (path, stem) for start in starts}
