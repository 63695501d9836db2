"""The manual's commands for VoxCeleb1-O, on a small corpus with that layout."""

import json
import re
import shlex
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
import soundfile
from sklearn.metrics import roc_curve

from fewvox.synthetic import SAMPLE_RATE, speech_clips
from fewvox_cli.main import main
from toy_network import save_toy

MANUAL = Path(__file__).parents[2] / "docs/comparing.md"


def write_speakers(folder, numbers):
    names = []
    for number in numbers:
        for take, clip in enumerate(speech_clips([number], 3, seconds=1.5)):
            names.append(f"id{number}/video{take // 2}-_Xy/{take % 2 + 1:05}.wav")
            (folder / names[-1]).parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(folder / names[-1], clip.samples, SAMPLE_RATE)
    return names


def test_the_manual_s_command_runs_and_its_measures_follow_from_its_scores(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    save_toy(tmp_path / "toy.onnx")
    monkeypatch.setenv("FEWVOX_NETWORK", str(tmp_path / "toy.onnx"))
    write_speakers(tmp_path / "vox1/dev/wav", range(10001, 10006))
    names = write_speakers(tmp_path / "vox1/test/wav", range(10270, 10274))
    trials = [(int(a[:7] == b[:7]), a, b) for a, b in combinations(names, 2)]
    Path("veri_test2.txt").write_text("".join(f"{label} {a} {b}\n" for label, a, b in trials))

    section = MANUAL.read_text(encoding="utf-8").partition("## VoxCeleb1-O")[2]
    command = re.search(r"```sh\nfewvox (.*?)```", section, re.DOTALL)[1].replace("\\\n", " ")
    with pytest.raises(SystemExit) as stopped:
        main([*shlex.split(command), "--json", "--quiet"])
    printed = capsys.readouterr()
    assert (stopped.value.code, printed.err) == (0, "")

    result = json.loads(printed.out)
    lines = [line.split() for line in Path("vox1-o.scores").read_text().splitlines()]
    assert [(a, b) for a, b, _ in lines] == [(a, b) for _, a, b in trials]
    false_alarms, hits, _ = roc_curve([t[0] for t in trials], [float(s) for *_, s in lines])
    assert result["min_dcf"] == pytest.approx(np.min(1 - hits + 0.95 / 0.05 * false_alarms))
    assert "top = 300" in result["provenance"]["recipe"]
    assert result["caveats"] == []
    assert "minDCF(0.05)" in Path("vox1-o.tex").read_text(encoding="utf-8")
