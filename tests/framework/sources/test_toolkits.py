"""Kaldi data folders and lhotse manifests."""

import gzip
import json
from pathlib import Path

import pytest

from fewvox.core.errors import InputError
from fewvox.sources import read_clips


def summary(source):
    return [
        (c.id, c.path, c.speaker, c.text, c.start, c.end, c.channel) for c in read_clips(source)
    ]


def problems(source):
    with pytest.raises(InputError) as caught:
        read_clips(source)
    return list(caught.value.problems)


def test_kaldi_recordings(make):
    make("wav/a b.wav", ("d/wav.scp", "\ufeffu1\twav/a b.wav\r\n\r\n"), ("d/utt2spk", "u1  007\n"))
    expected = [("u1", "wav/a b.wav", "007", None, 0, None, None)]
    assert summary("d") == summary("d/wav.scp") == expected


def test_kaldi_segments_from_another_working_folder(make, tmp_path):
    make(
        "s5/wav/a.wav",
        ("s5/data/train/wav.scp", "r wav/a.wav"),
        ("s5/data/train/segments", "u1 r 0.5 2\nu2 r 2 -1 1\n"),
        ("s5/data/train/utt2spk", "u2 ben\nu1 ana\n"),
        ("s5/data/train/text", "u1 open the door\nu2\n"),
    )
    path = str(tmp_path / "s5/wav/a.wav")
    assert summary("s5/data/train") == [
        ("u1", path, "ana", "open the door", 0.5, 2, None),
        ("u2", path, "ben", None, 2, None, 1),
    ]


def test_kaldi_problems_are_listed_at_once_and_no_command_runs(make):
    make(
        "a.wav",
        ("d/wav.scp", "r1 a.wav\nr2 touch ran |\nr3 gone.wav\nr1 a.wav\n"),
        ("d/segments", "u1 r1 0 1\nu2 r9 0 1\nu3 r1 0\nu4 r1 0 1\n"),
        ("d/utt2spk", "u1 a\nu2 a\nu3 a\nu5 a\n"),
    )
    assert problems("d") == [
        "d/wav.scp, row 4: 'r1' repeats row 1",
        "d/wav.scp, row 2: the command calls 'touch', not one of flac, ffmpeg, sox, sph2pipe; "
        "fewvox runs no command, so save its output and list that file",
        "d/wav.scp, row 3: gone.wav: no such file",
        "d/segments, row 2: the recording 'r9' is not in wav.scp",
        "d/segments, row 3: expected an utterance, a recording, a start and an end",
        "d/segments, row 4: 'u4' has no speaker in d/utt2spk",
        "d/utt2spk, row 4: 'u5' is not in d/segments",
    ]
    assert not Path("ran").exists()


def write(name, *records):
    Path(name).write_bytes(gzip.compress("\n".join(map(json.dumps, records)).encode()))


def recording(*sources, **more):
    sources = [{"type": kind, "channels": held, "source": path} for kind, held, path in sources]
    return {"id": "r", "sources": sources, "sampling_rate": 8000, "duration": 60.0, **more}


def supervision(name, start, duration, **more):
    return {"id": name, "recording_id": "r", "start": start, "duration": duration, **more}


def cut(name, recording, *supervisions):
    fields = {"recording": recording, "supervisions": supervisions, "type": "MonoCut"}
    return {"id": name, "start": 10, "duration": 5, "channel": 0, **fields}


def test_lhotse_supervisions_and_recordings_find_each_other(make):
    make("call.wav", "room.wav")
    files = ("file", [0, 1], "call.wav"), ("file", [2], "room.wav")
    write("x_recordings_dev.jsonl.gz", recording(*files))
    write(
        "x_supervisions_dev.jsonl.gz",
        supervision("s1", 1, 2.5, channel=1, speaker="ana", text="hi", language="en"),
        supervision("s2", 0, 1, channel=2),
        supervision("s3", 0, 1, channel=[0, 1], speaker=7),
    )
    assert summary("x_recordings_dev.jsonl.gz") == summary("x_supervisions_dev.jsonl.gz")
    assert summary("x_recordings_dev.jsonl.gz") == [
        ("s1", "call.wav", "ana", "hi", 1, 3.5, 1),
        ("s2", "room.wav", None, None, 0, 1, None),
        ("s3", "call.wav", "7", None, 0, 1, None),
    ]


def test_lhotse_recordings_alone_and_supervisions_alone(make):
    make("a.wav")
    write("recordings.jsonl.gz", recording(("file", [0, 1], "a.wav")))
    assert summary("recordings.jsonl.gz") == [("r", "a.wav", None, None, 0, None, None)]
    write("b_supervisions.jsonl.gz", supervision("s", 0, 1))
    assert "needs its recordings beside it" in problems("b_supervisions.jsonl.gz")[0]


def test_lhotse_cuts(make):
    make("a.wav")
    mono = recording(("file", [0], "a.wav"))
    write(
        "cuts.jsonl.gz",
        cut("c1", mono),
        cut("c2", mono, supervision("s1", 1, 2, speaker="ana")),
        cut("c3", mono, supervision("s2", -1, 3, speaker="ana"), supervision("s3", 4, 9)),
    )
    assert summary("cuts.jsonl.gz") == [
        ("c1", "a.wav", None, None, 10, 15, None),
        ("c2", "a.wav", "ana", None, 11, 13, None),
        ("s2", "a.wav", "ana", None, 10, 12, None),
        ("s3", "a.wav", None, None, 14, 15, None),
    ]


def test_lhotse_audio_that_is_not_a_plain_file_is_refused(make):
    write(
        "cuts.jsonl.gz",
        cut("c1", recording(("command", [0], "touch ran"))),
        cut("c2", recording(("file", [0], "a.wav"), transforms=[{"name": "Speed"}])),
        {"id": "c3", "tracks": [], "type": "MixedCut"},
        cut("c4", recording(("url", [0], "scheme://host.invalid/a.wav"))),
    )
    command, transformed, mixed, url = problems("cuts.jsonl.gz")
    assert command.startswith("cuts.jsonl.gz, row 1: the command calls 'touch'")
    assert not Path("ran").exists()
    assert url == "cuts.jsonl.gz, row 4: the audio is a url; fewvox reads only local files"
    assert "row 2: the recording has transforms" in transformed
    assert "row 3: is not a plain lhotse cut" in mixed


def test_lhotse_commands_give_their_file_and_channel(make):
    make("call.sph")
    side = "command", [0], "sph2pipe -f wav -p -c 2 call.sph "
    both = "command", [0, 1], "sph2pipe -f wav call.sph"
    write("cuts.jsonl.gz", cut("c1", recording(side)), cut("c2", recording(both)))
    assert [(c.path, c.channel) for c in read_clips("cuts.jsonl.gz")] == [
        ("call.sph", 1),
        ("call.sph", 0),
    ]


def test_a_clip_knows_its_recording(make):
    make("a.wav", ("whole/wav.scp", "# calls\nr1 a.wav"), ("cut/wav.scp", "r2 a.wav"))
    make(("cut/segments", "u1 r2 0 1\nu2 r2 1 2"))
    write("cuts.jsonl.gz", cut("c1", recording(("file", [0], "a.wav"))))
    clips = read_clips(["whole", "cut", "cuts.jsonl.gz", "a.wav"])
    assert [clip.recording for clip in clips] == ["r1", "r2", "r2", "r", None]
