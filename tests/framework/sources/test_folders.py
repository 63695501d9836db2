"""Folders, patterns, and sources made in Python."""

from pathlib import Path

import numpy as np
import pytest

from fewvox.core.clips import Clip
from fewvox.core.errors import InputError
from fewvox.sources import read_clips


def speakers(source, **options):
    return [clip.speaker for clip in read_clips(source, **options)]


def test_a_folder_for_each_speaker_among_clutter(make):
    make("v/ben/b.WAV", "v/007/day 1/a.m4a", "v/loose.flac", ("v/ben/unnamed", "RIFF0000WAVE"))
    make(
        "v/.DS_Store", "v/ben/._b.WAV", "v/ben/notes.txt", "v/__MACOSX/ben/b.wav", "v/ben/Thumbs.db"
    )
    assert [(clip.id, clip.speaker) for clip in read_clips("v")] == [
        ("v/loose.flac", None),
        ("v/007/day 1/a.m4a", "007"),
        ("v/ben/b.WAV", "ben"),
        ("v/ben/unnamed", "ben"),
    ]


@pytest.mark.parametrize("root", [".", "Libri", "Libri/test-clean", "Libri/test-clean/19"])
def test_librispeech_from_any_level(make, root):
    chapter = "Libri/test-clean/19/198"
    make(f"{chapter}/19-198-0001.flac", f"{chapter}/19-198.trans.txt", "Libri/README.TXT")
    assert speakers(root) == ["19"]


@pytest.mark.parametrize("root", ["vox", "vox/vox1_test/wav"])
def test_voxceleb_from_any_level(make, root):
    make(*[f"vox/vox1_test/wav/{who}/x6uYqmx31kE/00001.wav" for who in ("id10270", "id10271")])
    assert speakers(root) == ["id10270", "id10271"]


def test_splits_are_not_speakers_but_dev_is_a_name(make):
    make(
        "a/train/ana/1.wav", "a/test/ben/1.wav", "b/Dev/monday/1.wav", "b/Eve/1.wav", "c/Dev/1.wav"
    )
    assert speakers(["a", "b", "c"]) == ["ben", "ana", "Dev", "Eve", "Dev"]


def test_links_are_followed_but_not_in_circles(make):
    make("v/ana/1.wav", "elsewhere/1.wav")
    Path("v/ben").symlink_to("../elsewhere")
    Path("v/ana/loop").symlink_to("..")
    assert speakers("v") == ["ana", "ben"]


def test_problems_of_several_sources_are_listed_together(make):
    make("lists/enrol.csv")
    with pytest.raises(InputError) as caught:
        read_clips(["lists", "nowhere", "gone.csv", "gone.wav"])
    assert caught.value.problems == (
        "lists: holds no audio files; to read a manifest, name it, as in lists/enrol.csv",
        "nowhere: no such file or folder",
        "gone.csv: no such file",
    )


@pytest.mark.parametrize(
    ("pattern", "path", "speaker", "text"),
    [
        ("{text}_{speaker}_{take}.wav", "v/x/7_jackson_32.WAV", "jackson", "7"),
        ("{speaker}_{take}.wav", "v/mary_ann_2.wav", "mary_ann", None),
        ("{speaker}_{take}.wav", "v/ana_first.wav", "ana", None),
        ("{speaker}_*", "v/ana_2020_01.wav", "ana", None),
        ("{text}-{take}", "v/ana/up-1.flac", "ana", "up"),
        ("{text}\\{speaker} (*).wav", "v/up/Jose\u0301 (1).wav", "José", "up"),
        ("{speaker}/{speaker}-{text}.wav", "v/a-b/a-b-up.wav", "a-b", "up"),
    ],
)
def test_patterns(make, pattern, path, speaker, text):
    make(path)
    [clip] = read_clips("v", pattern=pattern)
    assert (clip.speaker, clip.text) == (speaker, text)


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("{speaker}-{take}.wav", "v/a_b_c.wav: does not match"),
        ("{speaker}_{text}.wav", "can be read as"),
        ("{speker}_*", "did you mean 'speaker'"),
    ],
)
def test_patterns_that_do_not_fit(make, pattern, message):
    make("v/a_b_c.wav")
    with pytest.raises(InputError, match=message):
        read_clips("v", pattern=pattern)


def test_a_pattern_only_fills_the_gaps_in_a_manifest(make):
    make("up_x.wav", "other.wav", ("a.csv", "path,speaker\nup_x.wav,ana\nup_x.wav,\nother.wav,ben"))
    clips = read_clips("a.csv", pattern="{text}_{speaker}.wav")
    assert [(c.speaker, c.text) for c in clips] == [("ana", "up"), ("x", "up"), ("ben", None)]


def test_keyword_labels_overrule_the_source(make):
    make("a.wav", ("a.csv", "path,speaker,text,channel\na.wav,ana,up,1"))
    clips = read_clips(["a.csv", {"ben": "a.wav"}], speaker=" Jose\u0301", text="go", channel=0)
    assert [(c.speaker, c.text, c.channel) for c in clips] == [("José", "go", 0)] * 2
    with pytest.raises(InputError, match="blank"):
        read_clips("a.wav", speaker=" ")


def test_sources_made_in_python():
    samples = np.zeros(10)
    source = {"ana": [(samples, 8000), (16000, samples)], 7: Clip("mine", "a.wav", start=2)}
    clips = read_clips(part for part in [source, Path("b.wav"), "-"])
    assert [(c.id, c.speaker, c.sample_rate, c.start) for c in clips] == [
        ("array", "ana", 8000, 0),
        ("array#2", "ana", 16000, 0),
        ("mine", "7", None, 2),
        ("b.wav", None, None, 0),
        ("-", None, None, 0),
    ]
    assert clips[0].samples is samples


@pytest.mark.parametrize(
    "source", [np.zeros(9), [0.1, 0.2], (0.1, 0.2), (np.zeros(9), np.nan), None], ids=repr
)
def test_samples_need_their_rate(source):
    with pytest.raises(InputError, match=r"\(samples, sample_rate\)"):
        read_clips(source)
