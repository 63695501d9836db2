"""Turns the recordings that README.md lists into banks: `prepare.py SOURCES BANKS [NAME...]`."""

import csv
import io
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import soundfile
import soxr
from banks import Labelled, save_sounds, save_speech
from labels import label
from music import tunes
from openclonk import packed_files

from fewvox import Clip, InputError
from fewvox.audio import decode_audio
from fewvox_plugins.detectors.network import RATE

MOST_CLIPS_OF_A_CONTRIBUTOR = 3
OCEAN_CLIPS_OF_A_SPEAKER = 10
MARGIN_BLOCKS = 50
TUNES = 1800
ROOM_SAMPLES = 12_000
LIBROSA_SOUNDS = ("456440", "Hungarian", "Kevin", "glacier", "sorohanro")
NAEV_MUSIC = """ambient1 ambient2 ambient2_5 ambient3 ambiphonic automat battlesomething1
battlesomething2 collective1 collective2 empire1 empire2 flf_battle1 intrigue intro landing_sinister
nebu_battle1 nebu_battle2 sirius1 tension upbeat void_sensor zalek1 zalek2"""
MUSIC_SECONDS = 130
VOICED_EFFECTS = ("choir", "Skin", "Mooq", "Puka", "Chippie", "Monster", "GroupAttack")
SHARE_ALIKE_EFFECTS = ("heavy rocket hit", "explosion huge")
UNUSED_EFFECTS = (*VOICED_EFFECTS, *SHARE_ALIKE_EFFECTS, ".txt")


def decode(paths: Iterable[Path]) -> Iterator[np.ndarray]:
    for path in paths:
        try:
            yield decode_audio(Clip(path.name, str(path)), RATE)
        except InputError as error:
            print(f"skipped: {error}", file=sys.stderr)


def labelled(paths: Iterable[Path]) -> Iterator[Labelled]:
    for samples in decode(paths):
        if (labels := label(samples)) is not None:
            first, last = labels.nonzero()[0][[0, -1]]
            start, stop = max(first - MARGIN_BLOCKS, 0), last + MARGIN_BLOCKS
            yield samples[start * RATE // 100 :], labels[start:stop]


def rows(path: Path, delimiter: str = ",") -> list[dict[str, str]]:
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter=delimiter, quoting=csv.QUOTE_NONE))


def background(folder: Path) -> list[Path]:
    return [folder / row["path"] for row in rows(folder / "background.csv")]


def common_voice(folder: Path) -> list[Path]:
    """Contributors with more clips are kept for tests."""
    clips = [
        (row["client_id"], table.parent / "clips" / row["path"])
        for table in sorted(folder.glob("*/validated.tsv"))
        for row in rows(table, "\t")
    ]
    counts = Counter(client for client, _ in clips)
    return [path for client, path in clips if counts[client] <= MOST_CLIPS_OF_A_CONTRIBUTOR]


def speechocean(folder: Path, tested: Path) -> list[Path]:
    left_out = {path.stem for path in tested.glob("*/*.flac")}
    return [
        folder / f"WAVE/SPEAKER{speaker}/{clip}.WAV"
        for speaker, *clips in map(str.split, (folder / "train/spk2utt").read_text().splitlines())
        if speaker not in left_out
        for clip in clips[:OCEAN_CLIPS_OF_A_SPEAKER]
    ]


def ir_library(folder: Path, *parts: str) -> list[Path]:
    """Homes are kept for tests."""
    paths = sorted(path for part in parts for path in (folder / part).rglob("*.wav"))
    return [path for path in paths if not {"Residential", "Breathy Vowels"} & set(path.parts)]


def effects(sources: Path) -> Iterator[np.ndarray]:
    kinds = "Objects", "Instruments", "Phenomena", "Noise", "Springs"
    share = sources / "debian/usr/share"
    paths = [
        *sorted(share.glob("sonic-pi/samples/*.flac")),
        *sorted(share.glob("games/endless-sky/sounds/*.wav")),
    ]
    paths = ir_library(sources / "IR-Library", *kinds) + [
        path for path in paths if not any(word in path.name for word in UNUSED_EFFECTS)
    ]
    packed = (
        soundfile.read(io.BytesIO(data), always_2d=True)
        for name, data in packed_files(share / "games/openclonk/Sound.ocg")
        if not any(word in name for word in UNUSED_EFFECTS)
    )
    unpacked = (soxr.resample(sound.mean(axis=1), rate, RATE) for sound, rate in packed)
    for sound in chain(decode(paths), unpacked):
        audible = (np.abs(sound) > 0.003 * np.abs(sound).max()).nonzero()[0]
        yield np.pad(sound[: audible[-1] + 1][: 8 * RATE], (0, RATE // 8))


def recorded_music(sources: Path) -> Iterator[np.ndarray]:
    share, librosa = sources / "debian/usr/share", sorted(sources.glob("librosa/audio/*.hq.ogg"))
    paths = [
        *(path for path in librosa if path.name.startswith(LIBROSA_SOUNDS)),
        *(share / f"naev/dat/snd/music/{name}.ogg" for name in NAEV_MUSIC.split()),
        *(
            path
            for path in sorted(share.glob("games/openclonk/Music.ocg/*.ogg"))
            if path.stem != "Cavern"
        ),
    ]
    return (music[: MUSIC_SECONDS * RATE] for music in decode(paths))


def save_rooms(sources: Path, banks: Path) -> None:
    rooms = []
    for room in decode(ir_library(sources / "IR-Library", "Rooms", "Speakers", "Enclosed Spaces")):
        direct = int((np.abs(room) > 0.3 * np.abs(room).max()).argmax())
        room = np.pad(room[max(direct - 16, 0) :], (0, ROOM_SAMPLES))[:ROOM_SAMPLES]
        rooms.append(room / np.linalg.norm(room))
    np.save(banks / "rooms.npy", np.array(rooms, np.float16))


def main(sources: Path, banks: Path, names: list[str]) -> None:
    speech = sources / "speech"
    voices: dict[str, Callable[[], list[Path]]] = {
        "read": lambda: background(speech / "read"),
        "words": lambda: background(speech / "words"),
        "common-voice": lambda: common_voice(sources / "common-voice"),
        "speechocean": lambda: speechocean(sources / "speechocean762", speech / "children"),
    }
    font = sources / "debian/usr/share/sounds/sf2/FluidR3_GM.sf2"
    sounds: dict[str, Callable[[], Iterator[np.ndarray]]] = {
        "effects": lambda: effects(sources),
        "music": lambda: recorded_music(sources),
        "tunes": lambda: tunes(font, TUNES, np.random.default_rng(0)),
    }
    banks.mkdir(exist_ok=True)
    for name in names or [*voices, *sounds, "rooms"]:
        if name in voices:
            save_speech(banks, name, labelled(voices[name]()))
        elif name in sounds:
            save_sounds(banks, name, sounds[name]())
        else:
            save_rooms(sources, banks)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
