import json
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from fewvox import Background
from fewvox.synthetic import speech_clips
from fewvox_cli.main import main


@pytest.fixture
def fewvox_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "speech").mkdir()
    for number, clip in enumerate(speech_clips(3, seconds=1.5)):
        soundfile.write(f"speech/take {number}.wav", clip.samples, clip.sample_rate)

    def run(line):
        with pytest.raises(SystemExit) as stopped:
            main(line.split())
        return stopped.value.code, *capsys.readouterr()

    return run


def test_features_go_out_alike_as_npz_and_as_a_kaldi_archive(fewvox_command, tmp_path):
    for output in ("frames.npz", "frames.ark"):
        assert fewvox_command(f"features gmm-fixed speech --output {output}")[0] == 0
    with np.load("frames.npz") as frames, (tmp_path / "frames.ark").open("rb") as archive:
        assert len(frames) == 3
        for name, values in frames.items():
            key = name.replace(" ", "_").encode() + b" \0BFM "
            assert archive.read(len(key)) == key
            shape = np.fromfile(archive, "i1,<i4", 2)
            assert shape.tolist() == [(4, len(values)), (4, 26)]
            np.testing.assert_array_equal(np.fromfile(archive, "<f4", values.size), values.ravel())


def test_a_bad_clip_leaves_no_output(fewvox_command, tmp_path):
    soundfile.write("speech/hush.wav", np.zeros(8000), 16000)
    status, _, message = fewvox_command("features gmm-fixed speech --output frames.npz")
    assert (status, message.count("\n")) == (2, 1)
    assert "hush.wav" in message
    assert [path.name for path in tmp_path.iterdir()] == ["speech"]


def test_train_background_stores_both_bands(fewvox_command):
    line = "train-background gmm-ubm speech --set model.mixtures=8 --output ubm --json"
    assert json.loads(fewvox_command(line)[1])["output"] == "ubm"
    assert [state.means.shape for state in Background.load("ubm").states.values()] == [(8, 40)] * 2
    assert "learns nothing" in fewvox_command("train-background vq speech --output none")[2]


def test_an_internal_error_exits_with_three(fewvox_command, monkeypatch):
    monkeypatch.setattr("fewvox.registry.catalogue.describe_recipes", None)
    status, _, message = fewvox_command("recipes")
    assert status == 3
    assert "Traceback" not in message


@pytest.mark.parametrize("arguments", [["--help"], ["evaluate", "--help"], ["evaluate"]])
def test_help_and_usage_errors_import_no_jax(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "fewvox_cli", *arguments]
    imports = subprocess.run(command, capture_output=True, text=True).stderr.split()
    assert "typer" in imports
    assert not {"jax", "numpy"} & set(imports)
