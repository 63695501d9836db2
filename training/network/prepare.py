"""Cuts the speech, rooms and noises that `compact` is trained on: `prepare.py SOURCES OUTPUT`.

Speech is stored as conditioned 16 kHz WAV, which is several times faster to crop than MP3.
"""

import csv
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile

import fewvox
from fewvox.audio import decode_audio
from fewvox.audio.acoustics import at_speed
from fewvox.audio.conditioning import SPEECH_LEVEL
from fewvox.pipeline.features.decoding import decode_clips

RATE = 16_000
FEWEST_TEST_CLIPS = 7
"""The test bench takes every Common Voice contributor who has so many."""
TUNING_ADULTS = 48
TWINS = {"0075", "0560"}
"""Each matches another speaker as well as that one matches themself."""
ROOMS = "Rooms/Public", "Rooms/Historical", "Enclosed Spaces/Automobiles", "Synthesized/Rooms"
MUSIC = "Hungarian*", "Kevin_MacLeod*", "sorohanro*", "*robin*"
BABBLES, BABBLE_SECONDS, TALKERS = 60, 20, (3, 9)
RESIZINGS, SIZES, DAMPING_SECONDS = 4, (0.7, 1.4), (0.25, 1.2)
"""Most of the recorded rooms are halls. Each also serves resized and damped, as homes are."""


def common_voice(sources: Path) -> list[fewvox.Clip]:
    recordings = defaultdict(list)
    for table in sorted(sources.glob("common-voice/*/validated.tsv")):
        with table.open(encoding="utf-8") as lines:
            for line in csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE):
                recordings[line["client_id"][:12]].append(table.parent / "clips" / line["path"])
    kept = {name: paths for name, paths in recordings.items() if len(paths) < FEWEST_TEST_CLIPS}
    return fewvox.read_clips({f"cv-{name}": paths for name, paths in kept.items()})


def learners(sources: Path) -> list[fewvox.Clip]:
    """The adults of the training split whom the test bench leaves."""
    root = sources / "speechocean762"
    ages = dict(map(str.split, (root / "train/spk2age").read_text().splitlines()))
    names = sorted(name for name, age in ages.items() if int(age) >= 16 and name not in TWINS)
    paths = {f"so-{n}": sorted(root.glob(f"WAVE/SPEAKER{n}/*")) for n in names[TUNING_ADULTS:]}
    return fewvox.read_clips(paths)


def backgrounds(sources: Path) -> list[fewvox.Clip]:
    return [
        replace(clip, speaker=f"{name}-{clip.speaker}")
        for name in ("read", "words")
        for clip in fewvox.read_clips(sources / "speech" / name / "background.csv")
    ]


def resized(room: np.ndarray, random: np.random.Generator) -> np.ndarray:
    room = at_speed(room[np.abs(room).argmax() :][:RATE], RATE, 1 / random.uniform(*SIZES))
    return room * 10 ** (-3 * np.arange(len(room)) / RATE / random.uniform(*DAMPING_SECONDS))


def write(path: Path, samples: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples / np.abs(samples).max() * 0.9, RATE, "PCM_16")


def main(sources: Path, output: Path) -> None:
    clips, talkers = common_voice(sources) + learners(sources) + backgrounds(sources), []
    for index, audio in decode_clips(clips, fewvox.load_recipe("voice").detector, ()):
        if not isinstance(audio, str):
            write(output / f"speech/{clips[index].speaker}/{index}.wav", audio.samples)
            talkers.append((index, audio.samples / SPEECH_LEVEL))
    talkers, random = [samples for _, samples in sorted(talkers)], np.random.default_rng(0)
    for number in range(BABBLES):
        turns = random.integers(len(talkers), size=(random.integers(*TALKERS), BABBLE_SECONDS))
        voices = (np.hstack([talkers[turn] for turn in own]) for own in turns)
        babble = sum(np.resize(voice, BABBLE_SECONDS * RATE) for voice in voices)
        write(output / f"noises/babble-{number}.wav", babble)
    sounds = {
        "rooms": [p for kind in ROOMS for p in sources.glob(f"IR-Library/{kind}/**/*.wav")],
        "noises": [p for name in MUSIC for p in sources.glob(f"librosa/audio/{name}.hq.ogg")],
    }
    sounds["noises"] += sources.glob("debian/usr/share/sonic-pi/samples/[al][mo]*_*.flac")
    for kind, paths in sounds.items():
        for clip in fewvox.read_clips(sorted(paths)):
            samples, name = decode_audio(clip, RATE), f"{kind}/{Path(clip.path).stem}"
            write(output / f"{name}.wav", samples)
            for number in range(RESIZINGS * (kind == "rooms")):
                write(output / f"{name}-{number}.wav", resized(samples, random))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
