import json
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from fewvox import Background, extract_embeddings, read_clips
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


def test_features_of_several_branches_asks_which(fewvox_command):
    status, _, message = fewvox_command("features phrase speech --output frames.npz")
    assert status == 2
    assert "name one with --branch: supervector, frames" in message
    assert fewvox_command("features phrase speech --branch frames --output frames.npz")[0] == 0


def test_embeddings_go_out_alike_as_npz_and_as_a_kaldi_archive(fewvox_command, tmp_path):
    """The rows follow the list, though the segments of a file are decoded together."""
    spans = [(1, 0), (0, 0), (1, 0.5)]
    rows = [f"speech/take {take}.wav,{start},1.4" for take, start in spans]
    (tmp_path / "list.csv").write_text("\n".join(["path,start,end", *rows]))
    for output in ("vectors.npz", "vectors.ark"):
        answer = fewvox_command(f"embed compact list.csv --output {output} --json")[1]
        assert json.loads(answer) == {"output": output, "clips": 3}
    clips = read_clips("list.csv")
    alone = [next(extract_embeddings("compact", [clip]))[1] for clip in clips]
    with np.load("vectors.npz") as saved, (tmp_path / "vectors.ark").open("rb") as archive:
        assert saved["ids"].tolist() == [clip.id for clip in clips]
        np.testing.assert_allclose(saved["embeddings"], alone, atol=1e-5)
        for name, vector in zip(saved["ids"], saved["embeddings"], strict=True):
            key = f"{name.replace(' ', '_')} \0BFV \4".encode() + len(vector).to_bytes(4, "little")
            assert archive.read(len(key)) == key
            np.testing.assert_array_equal(np.fromfile(archive, "<f4", len(vector)), vector)
        assert not archive.read()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("vq speech -o out.npz", "the vq model has no embedding"),
        ("voice-neural speech -o out.npz", "name one with --branch: supervector, network"),
        ("voice speech -o out.csv", "embeddings are written as .npz or .ark"),
    ],
)
def test_embed_says_why_it_cannot(fewvox_command, tmp_path, line, cause):
    status, _, message = fewvox_command(f"embed {line}")
    assert status == 2
    assert cause in message
    assert [path.name for path in tmp_path.iterdir()] == ["speech"]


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
