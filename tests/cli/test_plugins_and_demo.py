import json
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from fewvox_cli.main import main

RULES = """
import fewvox

class Sound(fewvox.MixtureRule):
    least: int = 1
    def mixtures(self, speech_seconds):
        return max(self.least, round(speech_seconds))
"""


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rules.py").write_text(RULES)

    def run(command, status=0):
        with pytest.raises(SystemExit) as stopped:
            main(command.split())
        printed = capsys.readouterr()
        assert stopped.value.code == status, printed.err
        return printed

    return run


def test_the_demo_names_its_voices_and_refuses_a_stranger(run):
    assert "synthetic" in run("demo").out
    printed = run("demo --json --quiet --device cpu --seed 1")
    *owners, stranger, again = json.loads(printed.out)["answers"]
    assert [answer["speaker"] for answer in owners] == [answer["said_by"] for answer in owners]
    assert (stranger["speaker"], again["speaker"], printed.err) == (None, None, "")
    assert list(Path().iterdir()) == [Path("rules.py")]


@pytest.mark.parametrize(
    "command", ["check sound --plugin rules.py", "--plugin rules.py check sound"]
)
def test_check_lists_what_passed(run, command):
    assert "mixture_rule sound, range: ok" in run(f"plugins {command}").out


def test_check_fails_with_advice(run):
    printed = run("plugins check sound --plugin rules.py --set least=0 --quiet", status=2)
    assert printed.out.startswith("mixture_rule sound, range: Sound.mixtures gave 0 for 0.01 s")
    assert printed.err == "error: sound failed 1 of 3 checks\n"


def test_check_prints_json(run):
    report = json.loads(run("plugins check linear --kind mixture_rule --json").out)
    assert report["passed"]
    assert [check["problem"] for check in report["checks"]] == [None] * 3


def test_plugins_lists_a_file_with_its_settings(run):
    parts = json.loads(run("plugins --plugin rules.py --json").out)["parts"]
    [own] = [part for part in parts if part["plugin"] == "rules.py"]
    assert (own["name"], own["settings"]["least"]["default"]) == ("sound", 1)


def test_the_version_is_the_newest_in_the_changelog(run):
    changelog = (Path(__file__).parents[2] / "CHANGELOG.md").read_text("utf-8")
    assert run("--version").out == f"fewvox {version('fewvox')}\n"
    assert changelog.split("\n## ")[1].startswith(version("fewvox"))


@pytest.mark.parametrize(
    ("typed", "offered"), [("ev", "evaluate"), ("plugins ch", "check"), ("demo --dev", "--device")]
)
def test_a_shell_can_complete(typed, offered):
    asking = {"COMP_WORDS": f"fewvox {typed}", "COMP_CWORD": str(len(typed.split()))}
    environment = os.environ | asking | {"_FEWVOX_COMPLETE": "complete_bash"}
    answer = subprocess.check_output([sys.executable, "-m", "fewvox_cli"], env=environment)
    assert answer.decode().split() == [offered]
