"""The command as a process: its encodings, closed pipes, full disks and noisy plugins."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import soundfile

import fewvox
from fewvox_cli.main import main
from galleries import speech

NAMES = ["Łukasz", "明美", "ana"]
NOISY = """
import fewvox
print("importing")

class Noisy(fewvox.Model):
    traceable = False

    def enrol(self, background, takes, key):
        print("enrolling")
        return takes.values.mean(0)

    def score(self, background, voice, frames):
        return -abs(frames.values.mean(0) - voice).sum()
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("streams")
    for number, name in enumerate(NAMES):
        for part, clip in zip(("enrol", "test"), speech([number]), strict=True):
            (folder / part / name).mkdir(parents=True)
            soundfile.write(folder / part / name / "0.wav", clip.samples, 16000)
    fewvox.Gallery(folder / "g").enrol(folder / "enrol", recipe="vq")
    (folder / "noisy.py").write_text(NOISY)
    return folder


def run(folder, line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **environment):
    command = [sys.executable, "-m", "fewvox_cli", *line.split()]
    environment = os.environ | {"PYTHONUNBUFFERED": ""} | environment
    return subprocess.run(command, cwd=folder, env=environment, stdout=stdout, stderr=stderr)


@pytest.mark.parametrize(
    ("line", "text"), [("gallery list g", "明美"), ("compare vq vq --enrol enrol --test test", "−")]
)
def test_output_is_utf_8_whatever_the_code_page(folder, line, text):
    done = run(folder, line, PYTHONIOENCODING="cp1252")
    assert done.returncode == 0
    assert text in done.stdout.decode("utf-8")


@pytest.mark.parametrize(
    ("line", "status"),
    [("verify g ana enrol/ana/0.wav", 141), ("--help", 141), ("verify no a b", 2)],
)
def test_a_reader_that_has_gone_is_not_a_rejection(folder, line, status):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        assert run(folder, line, stdout=pipe, stderr=pipe).returncode == status


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_on_standard_output_is_named(folder):
    with Path("/dev/full").open("wb") as full:
        done = run(folder, "gallery list g", stdout=full)
    assert done.returncode == 2
    assert done.stderr == b"error: the output cannot be written: no space left on device\n"


@pytest.mark.parametrize(
    "line", ["evaluate noisy --enrol enrol --test test", "plugins", "recipes", "recipes noisy"]
)
def test_what_a_plugin_prints_stays_out_of_the_results(folder, line, capsys, monkeypatch):
    monkeypatch.chdir(folder)
    with pytest.raises(SystemExit, match="0"):
        main([*line.split(), "--plugin", "noisy.py", "--json"])
    out, err = capsys.readouterr()
    assert json.loads(out)
    assert "importing" in err
    assert ("enrolling" in err) == line.startswith("evaluate")


@pytest.mark.parametrize("line", ["-h", "identify -h", "gallery rename -h", "plugins check -h"])
def test_a_flag_is_shown_without_a_type(line, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(line.split())
    out = capsys.readouterr().out
    assert "Show this message" in out
    assert "bool" not in out.lower()
