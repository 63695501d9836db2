import json
import subprocess
import sys
from pathlib import Path

import soundfile

import networks
from fewvox.synthetic import speech_clips


def test_a_killed_run_resumes_and_its_recipe_joins_a_comparison(tmp_path):
    for name, clips in ("a", speech_clips(4, seconds=2)), ("b", speech_clips(4, [1], seconds=1)):
        for clip in clips:
            (folder := tmp_path / name / clip.speaker).mkdir(parents=True)
            soundfile.write(folder / "take.wav", clip.samples, clip.sample_rate)
    killing = Path(networks.__file__).read_text() + KILL_AFTER_TWO_CHECKPOINTS
    (tmp_path / "plugin.py").write_text(killing)

    def command(line):
        words = [sys.executable, "-m", "fewvox_cli", *line.split(), "--plugin", "plugin.py"]
        return subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)

    train = "train small a --output run --set detector=energy"
    assert "name must end in" in command(f"{train} --report run/curve.txt").stderr
    assert not (tmp_path / "run").exists()
    assert command(f"{train} --steps 20").returncode == -9
    (tmp_path / "plugin.py").write_text(Path(networks.__file__).read_text())
    resumed = command(f"{train} --json")
    assert [point["step"] for point in json.loads(resumed.stdout)["losses"]] == [*range(1, 21)]
    assert "too few speakers to hold any out" in resumed.stderr
    assert "<figure>" in (tmp_path / "run/report.html").read_text()
    compared = command("evaluate run/recipe.toml --enrol a --test b --json")
    assert json.loads(compared.stdout)["recipe"] == "run"


KILL_AFTER_TWO_CHECKPOINTS = """
import os
from fewvox.trainer import loop

def _killing(*arguments, steps=loop.take_steps, **options):
    return os.kill(os.getpid(), 9) if arguments[4] >= 4 else steps(*arguments, **options)

loop.take_steps = _killing
"""
