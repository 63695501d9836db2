"""Diarization: `diarization.py [errors] [choices] [names] [speed] [hours]`.

`SENKO_PYTHON` names a Python with senko, which is then run on the same files.
"""

import os
import tempfile
import warnings
from contextlib import chdir
from functools import cache
from pathlib import Path

import numpy as np
import soundfile
from conversations import KINDS, Kind, conversation, conversations, meetings
from degradations import RATE
from harness import FEWVOX, SPEECH, empty_cache, header, row, run_chosen, seconds_of, timed_process

import fewvox
from fewvox.core.parallel import on_processes
from fewvox.measures import DiarizationErrors, diarization_errors

PEER = os.environ.get("SENKO_PYTHON")
PEER_SCRIPT = Path(__file__).resolve().with_name("senko_peer.py")


@cache
def sets():
    found = {title: conversations(title, "test") for title in KINDS}
    return found | {"`meetings`, not tuned on": meetings("[dt][es]*"), "`meetings`": meetings()}


def saved(talk):
    soundfile.write(name := f"{talk.name}.wav", talk.samples / np.abs(talk.samples).max(), RATE)
    return name


def measured(talks, found):
    """The error rate, its parts, and how often the number of speakers is right."""
    pairs = [(talk.turns, turns) for talk, turns in zip(talks, found, strict=True)]
    errors = DiarizationErrors.total(diarization_errors(*pair) for pair in pairs)
    parts = errors.missed, errors.false_alarm, errors.confusion
    right = sum(len({t[2] for t in truth}) == len({t[2] for t in turns}) for truth, turns in pairs)
    shares = " + ".join(f"{100 * part / errors.scored:.1f}" for part in parts)
    return f"{100 * errors.rate:.1f}", shares, f"{right} of {len(pairs)}"


def ours(talks, is_told=False, **options):
    for talk in talks:
        speakers = len({turn[2] for turn in talk.turns}) if is_told else None
        yield fewvox.diarize((talk.samples, RATE), speakers=speakers, **options)[0].turns


def errors():
    header("Recordings", "DER, %", "Missed + false + confused", "Count right", "senko", "Its count")
    files = [saved(talk) for talks in sets().values() for talk in talks]
    theirs = PEER and dict(zip(files, timed_process(PEER, PEER_SCRIPT, *files).answer, strict=True))
    for title, talks in sets().items():
        peer = theirs and measured(talks, [theirs[f"{talk.name}.wav"]["turns"] for talk in talks])
        row(title, *measured(talks, ours(talks)), *(peer[::2] if peer else "––"))


def choices():
    made = [talk for title in KINDS for talk in sets()[title][:4]]
    header("Options", "Made up: DER, %", "Count right", "`meetings`: DER, %", "Count right")
    for title, options in {
        "`--clusterer vbx`": {},
        "`--clusterer agglomerative`": {"clusterer": "agglomerative"},
        "`--clusterer spectral`": {"clusterer": "spectral"},
        "`--speakers N`": {"is_told": True},
        "`--recipe voice`": {"recipe": "voice"},
    }.items():
        groups = made, sets()["`meetings`"]
        row(title, *(cell for own in groups for cell in measured(own, ours(own, **options))[::2]))


def names():
    """Half of the readers are enrolled, from another chapter. All are heard in six recordings."""
    people = fewvox.read_clips(SPEECH / "read/enrol-10s.csv")[::2]
    gallery = fewvox.Gallery("half")
    gallery.enrol(people)
    talks, enrolled = sets()["Five voices, gaps"], {clip.speaker for clip in people}
    sources = [(talk.samples, RATE) for talk in talks]
    header("Turns", "Of the enrolled, named", "Of 1.5 s or less", "Of strangers, named", "Labels")
    for title, found in {
        "`diarize`": [result.turns for result in fewvox.diarize(sources, gallery=gallery)],
        "`--timeline`": [
            [(turn.start, turn.end, turn.label) for turn in turns]
            for turns in gallery.timelines(sources)
        ],
    }.items():
        said = [
            (speaker, end - start, _main_speaker(turns, start, end))
            for talk, turns in zip(talks, found, strict=True)
            for start, end, speaker in talk.turns
        ]
        known = [
            (speaker == label, seconds) for speaker, seconds, label in said if speaker in enrolled
        ]
        others = [(speaker, label) for speaker, _, label in said if speaker not in enrolled]
        flags = (
            [right for right, _ in known],
            [right for right, seconds in known if seconds <= 1.5],
            [label in enrolled for _, label in others],
        )
        labels = {turn[2] for turns in found for turn in turns} - enrolled
        count = f"{len(labels)} for {len(dict(others))} strangers"
        row(title, *(f"{sum(each)} of {len(each)}" for each in flags), count)


def _main_speaker(turns, start, end):
    return max(turns, key=lambda turn: min(turn[1], end) - max(turn[0], start))[2]


def long_talk(seconds):
    kind = Kind(voices=8, seconds=seconds, turn=(1, 12), gap=(0, 1))
    return conversation(kind, "test", np.random.default_rng(seconds), f"{seconds} s")


def speed():
    header(
        *["Audio", "Python, s", "Times real time", "senko, s", "Times real time"],
        *["Process, s", "senko's, s", "First run, s"],
    )
    for seconds in (30, 600):
        file, length = saved(talk := long_talk(seconds)), len(talk.samples) / RATE
        with empty_cache():
            first = timed_process(*FEWVOX, "diarize", file).seconds
            process = timed_process(*FEWVOX, "diarize", file).seconds
        job = seconds_of(lambda file=file: fewvox.diarize(file))[0]
        peer = PEER and timed_process(PEER, PEER_SCRIPT, file)
        theirs = peer and peer.answer[0]["seconds"]
        cells = (
            (theirs, round(length / theirs), process, peer.seconds)
            if peer
            else (*"––", process, "–")
        )
        row(f"{length:.0f} s", job, round(length / job), *cells, first)


def _long_file(seconds):
    return saved(talk := long_talk(seconds)), talk.turns


def hours():
    header("Audio", "Process, s", "Peak, MiB", "DER, %", "Speakers, of 8")
    for length in (1, 3):
        # A child's peak memory starts from this process's, so another makes the file.
        [(file, truth)] = on_processes(_long_file, [3600 * length], 1)
        run = timed_process(*FEWVOX, "diarize", file, "--json")
        turns = [tuple(turn.values()) for turn in run.answer["turns"]]
        rate, count = (
            f"{100 * diarization_errors(truth, turns).rate:.1f}",
            len(run.answer["speakers"]),
        )
        row(f"{length} h", run.seconds, round(run.megabytes), rate, count)


if __name__ == "__main__":
    warnings.simplefilter("ignore", fewvox.FewvoxWarning)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        run_chosen(errors, choices, names, speed, hours)
