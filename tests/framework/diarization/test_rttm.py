"""RTTM lines, and file ids that tell recordings apart."""

import pytest

from fewvox.core.clips import Clip
from fewvox.diarization.rttm import file_ids, rttm_line


def test_a_line():
    expected = "SPEAKER call 2 1.500 0.750 <NA> <NA> Ana_Li <NA> <NA>"
    assert rttm_line("call", 1, 1.5, 2.25, "Ana Li") == expected


@pytest.mark.parametrize(
    "expected",
    [
        {"d/the call.wav": "the_call", "d/v1.2.mp3": "v1.2", "-": "-"},
        {"george/0-20.wav": "george_0-20", "theo/0-20.wav": "theo_0-20", "theo/1.wav": "1"},
        {"a/x/1.wav": "a_x_1", "b/x/1.wav": "b_x_1", "b/y/1.wav": "y_1"},
        {"/d/a/1.wav": "d_a_1", "/d/b/1.wav": "b_1", "/d/a_1.wav": "a_1"},
        {"d/a.wav": "a.wav", "d/a.flac": "a.flac"},
        {"d/a b.wav": "a_b_2", "d/a_b.wav": "a_b_3", "d/a_b_1.wav": "a_b_1"},
        {"d/a.wav": "a", "./d/a.wav": "a", "d/../d/a.wav": "a"},
    ],
)
def test_a_stem_grows_only_if_it_is_shared(expected):
    assert file_ids([Clip(path, path) for path in expected]) == list(expected.values())


def test_segments_and_channels_share_their_files_id():
    clips = [Clip("1", "a.wav", end=2), Clip("2", "a.wav", start=2), Clip("3", "a.wav", channel=1)]
    assert file_ids(clips) == ["a"] * 3


def test_a_lists_id_names_its_recording():
    listed = [
        ("sw1-A", "sw1.sph", "dev/segments, row 1"),
        ("sw1-B", "sw1.sph", "dev/segments, row 2"),
        ("sw1-B", "sw1.sph", "test/segments, row 1"),
        ("room", "mic1.wav", "cuts.jsonl, row 1"),
        ("room", "mic2.wav", "cuts.jsonl, row 2"),
        ("r1", "x/a.wav", "dev/segments, row 3"),
        ("r1", "y/b.wav", "test/segments, row 2"),
    ]
    clips = [Clip("u", path, origin=origin, recording=name) for name, path, origin in listed]
    assert file_ids(clips) == ["sw1-A", "sw1-B", "sw1-B", "room", "room", "x_r1", "y_r1"]
