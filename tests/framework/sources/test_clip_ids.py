"""The id that is printed for a clip names it again."""

from operator import attrgetter

import pytest

from fewvox.core.errors import InputError
from fewvox.sources import read_clips

described = attrgetter("id", "path", "start", "end", "channel")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.mp3", "bare", "10:30 me@home#1.wav"):
        (tmp_path / name).write_bytes(b"sound")
    return tmp_path


def test_every_id_of_a_manifest(folder):
    rows = [
        f"{name},{span},{channel}"
        for name in ("a.mp3", "bare", "10:30 me@home#1.wav")
        for span in (",", "26,34.5", "26,", ",3", "0.00001,1:04")
        for channel in ("", "", "0", "right")
    ]
    (folder / "list.csv").write_text("\n".join(["path,start,end,channel", *rows]))
    listed = read_clips("list.csv")
    assert {"a.mp3#2", "a.mp3@26-34.5", "a.mp3@26-:1", "bare:0"} < {clip.id for clip in listed}
    for clip in listed:
        assert [described(found) for found in read_clips(clip.id)] == [described(clip)]


def test_the_id_stays_as_typed_and_labels_apply(folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder))
    [clip] = read_clips("~/a.mp3@026-34.50:1", pattern="{speaker}.mp3")
    assert described(clip) == ("~/a.mp3@026-34.50:1", str(folder / "a.mp3"), 26, 34.5, 1)
    assert clip.speaker == "a"


def test_a_real_file_wins(folder):
    (folder / "a.mp3@1-2").write_bytes(b"sound")
    assert [described(clip) for clip in read_clips(["a.mp3@1-2", "a.mp3@1-2:1"])] == [
        ("a.mp3@1-2", "a.mp3@1-2", 0, None, None),
        ("a.mp3@1-2:1", "a.mp3@1-2", 0, None, 1),
    ]


def test_a_backward_span_is_refused():
    with pytest.raises(InputError, match=r"a\.mp3: the segment ends at 2 s, not after its start"):
        read_clips("a.mp3@5-2")


@pytest.mark.parametrize("written", ["a.mp3@5", "a.mp3@1-2x", "gone.mp3@1-2"])
def test_anything_else_is_the_name_of_a_file(written):
    assert described(read_clips(written)[0]) == (written, written, 0, None, None)
