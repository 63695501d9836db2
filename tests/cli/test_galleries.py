import io
import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

import galleries
from fewvox_cli.main import main
from galleries import others, speech

NAMES = ["ana", "ben", "chi", "dev ops"]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    known = galleries.registry()
    monkeypatch.setattr("fewvox.Registry.load", lambda _: known)
    for number, name in enumerate([*NAMES, "stranger"]):
        *takes, test = speech([number], range(3))
        soundfile.write(f"{name}.wav", test.samples, 16000)
        for take, clip in enumerate(takes if name in NAMES else []):
            Path("people", name).mkdir(parents=True, exist_ok=True)
            soundfile.write(f"people/{name}/{take}.wav", clip.samples, 16000)
    others().save("others")

    def run(line):
        with pytest.raises(SystemExit) as stopped:
            main(shlex.split(line))
        return stopped.value.code, *capsys.readouterr()

    status, out, _ = run("enrol g people --recipe normalised --background others")
    assert (status, len(out.splitlines())) == (0, 1 + len(NAMES))
    return run


def lines(out):
    return [json.loads(line) for line in out.splitlines()]


def test_identify_answers_every_clip_in_order_and_exits_2_for_a_bad_one(run):
    Path("list.csv").write_text("path\nben.wav\ngone.wav\nstranger.wav\n")
    status, out, err = run("identify g ana.wav list.csv --json --top 2")
    ana, ben, gone, stranger = lines(out)
    assert [answer["speaker"] for answer in lines(out)] == ["ana", "ben", None, None]
    keys = {"clip", "speaker", "score", "threshold", "speech_seconds", "candidates", "confidence"}
    assert (ana.keys(), stranger.keys()) == (keys, keys | {"reason"})
    assert ben["candidates"][0] == {"speaker": "ben", "score": ben["score"]}
    assert len(stranger["candidates"]) == 2
    assert (status, err) == (2, f"error: {gone['error']}\n")
    assert "row 3" in gone["error"]
    assert "(unknown)" in run("identify g stranger.wav")[1]
    assert "(unknown)" not in run("identify g stranger.wav --closed-set")[1]


@pytest.mark.parametrize(
    ("claim", "status"),
    [("ana ana.wav", 0), ("ana ben.wav", 1), ("ana ana.wav stranger.wav", 1), ("anna ana.wav", 2)],
)
def test_verify_exits_0_only_on_acceptance(run, claim, status):
    assert run(f"verify g {claim}")[0] == status


def test_a_pipe_is_enrolled_and_identified(run, monkeypatch):
    def pipe(path):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path(path).read_bytes())))

    # A telephone voice makes the gallery hear a wideband clip in both bands.
    soundfile.write("call.wav", speech([8])[0].samples[::2], 8000)
    pipe("call.wav")
    assert lines(run("enroll g - --speaker caller --json")[1])[0]["added"] == 1
    pipe("ana.wav")
    assert lines(run("identify g - --json")[1])[0]["speaker"] == "ana"
    pipe("ana.wav")
    assert lines(run("identify g - --timeline --closed-set --json")[1])[0]["speaker"] == "ana"


def test_a_timeline_is_a_table_json_or_rttm(run):
    turns = [speech([number], [5], 4)[0].samples for number in (0, 3)]
    soundfile.write("the call.wav", np.concatenate(turns), 16000)
    command = "identify g 'the call.wav' --timeline --closed-set"
    found = lines(run(f"{command} --json")[1])
    assert [turn["speaker"] for turn in found] == ["ana", "dev ops"]
    assert run(command)[1].splitlines()[2].endswith("  dev ops")
    start, length = found[1]["start"], found[1]["end"] - found[1]["start"]
    expected = f"SPEAKER the_call 1 {start:.3f} {length:.3f} <NA> <NA> dev_ops <NA> <NA>"
    assert run(f"{command} --rttm")[1].splitlines()[1] == expected


def test_a_gallery_is_looked_after(run):
    assert "ignored 8 of the takes" in run("enrol g people --background others")[2]
    for line in ("rename g ana Ana", "remove g ben chi", "refit g --recipe learning"):
        assert run(f"gallery {line} --quiet") == (0, "", "")
    listed = lines(run("gallery list g --json")[1])
    assert [(entry["speaker"], entry["clips"]) for entry in listed] == [("Ana", 2), ("dev ops", 2)]
    [check] = lines(run("gallery check g --json")[1])
    assert (check["recipe"], check["tests"], check["same_room_error_rate"]) == ("learning", 4, 0)
    assert "closest rival" in run("gallery check g")[1]


def test_takes_are_learnt_listed_and_erased(run, monkeypatch):
    monkeypatch.setattr("fewvox.gallery.learning.SURE", 0.02)
    monkeypatch.setattr("fewvox.gallery.learning.LEAST_CONFIDENCE", 0.5)
    answers = lines(run("identify g ana.wav stranger.wav --learn --json")[1])
    assert [answer["learnt"] for answer in answers] == [True, False]
    takes = lines(run("gallery takes g ana --json")[1])
    assert [take["learnt"] for take in takes] == [False, False, True]
    assert run(f"gallery remove g ana --take {takes[0]['id']}")[2] == "erased 1 of the takes\n"
    assert lines(run("gallery remove g ana --learnt --json")[1]) == [{"removed_takes": 1}]
    assert run("gallery takes g ana")[1].split()[5:8] == ["ana", takes[1]["id"], "1.9"]
    assert run("gallery remove g")[0] == run("gallery remove g ana ben --take 0")[0] == 2


def test_listing_imports_no_jax(run):
    script = "import sys, fewvox; fewvox.Gallery('g').takes(); sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
