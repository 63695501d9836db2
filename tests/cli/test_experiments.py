import json
import tomllib
from itertools import product

import numpy as np
import pytest
import soundfile

from fewvox.synthetic import SAMPLE_RATE, speech_clips
from fewvox_cli.main import main


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """Options for a folder of each speaker's enrolment, and one of their tests."""
    root = tmp_path_factory.mktemp("speech")
    for part, takes in (("enrol", range(2)), ("test", range(2, 4))):
        for number, clip in enumerate(speech_clips(4, takes, seconds=2.0)):
            path = root / part / clip.speaker / f"{number}.wav"
            path.parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(path, clip.samples, SAMPLE_RATE)
    return ["--enrol", root / "enrol", "--test", root / "test"]


@pytest.fixture
def run(capsys, folders, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        with pytest.raises(SystemExit) as stopped:
            main([*command.split(), *map(str, folders)])
        printed = capsys.readouterr()
        assert stopped.value.code == status, printed.err
        return printed

    return run


def test_evaluate_prints_one_object_and_writes_what_is_asked(run, tmp_path):
    printed = run("evaluate vq --json --quiet --seed 3 --scores s.txt --report r.json")
    result = json.loads(printed.out)
    assert (result["recipe"], result["speakers"], result["tests"]) == ("vq", 4, 8)
    assert result["provenance"]["seed"] == 3
    assert "open_set" not in result
    assert not printed.err
    assert json.loads((tmp_path / "r.json").read_text()) == result
    assert len((tmp_path / "s.txt").read_text().splitlines()) == 32


def test_compare_says_when_a_difference_is_not_significant(run, tmp_path):
    (tmp_path / "[red]x.toml").write_text("feature = 'fft-cepstra'\nmodel = 'vq'")
    rows = run("compare vq [red]x.toml --set vq.model.codewords=2").out.splitlines()
    assert [row.split()[0] for row in rows[1:3]] == ["vq", "[red]x"]
    assert rows[1].split()[-3] == "48"
    assert rows[-2].endswith("not significant")


def test_sweep_prints_a_result_for_each_point(run):
    results = json.loads(run("sweep vq --vary model.codewords=2,32 --json").out)["results"]
    assert [each["settings"]["model.codewords"] for each in results] == [2, 32]
    assert [each["parameters_per_voice"] for each in results] == [48, 768]


def test_compare_puts_recipes_and_conditions_in_one_table(run, tmp_path):
    soundfile.write(tmp_path / "hum.wav", np.sin(np.arange(SAMPLE_RATE) / 20), SAMPLE_RATE)
    (tmp_path / "small.toml").write_text(
        "feature = 'fft-cepstra'\nmodel = {name='vq', codewords=2}"
    )
    options = "--vary test.condition=clean,noise --noises hum.wav --target-prior 0.05"
    printed = run(f"compare vq small.toml {options} --report table.tex").out
    headings, *rows = (row.split() for row in printed.splitlines()[:5])
    assert {"minDCF(0.05)", "Cllr", "minCllr"} <= set(headings)
    assert [tuple(row[:2]) for row in rows] == list(product(["vq", "small"], ["clean", "noise"]))
    assert "noise (1 recorded" in printed
    assert "small & noise & " in (tmp_path / "table.tex").read_text(encoding="utf-8")


def test_fit_mixtures_writes_a_recipe_that_evaluate_accepts(run, tmp_path):
    search = "fit-mixtures --step 0.6 --max-seconds 1.2 --start 2 --band 1"
    printed = run(search).out
    assert tomllib.loads(printed)["model"]["rule"]["name"] == "linear"
    assert "Best mixtures" in run(f"{search} --output fitted.toml").out
    assert (tmp_path / "fitted.toml").read_text(encoding="utf-8") == printed
    assert json.loads(run("evaluate fitted.toml --json").out)["recipe"] == "gmm-fitted"


def test_the_search_s_tables_are_not_cut_like_a_message(run, monkeypatch):
    monkeypatch.setattr("fewvox_cli.printing.MOST_LINES", 3)
    search = "fit-mixtures --step 0.6 --max-seconds 1.2 --start 2 --band 1"
    assert "Best mixtures" in run(search).err


def test_every_bad_output_is_refused_first_and_no_input_is_overwritten(run, tmp_path):
    (tmp_path / "trials").write_text("precious")
    outputs = "--report r.pdf --report absent/r.html --figures trials/figures --scores trials"
    printed = run(f"evaluate vq --trials trials {outputs}", status=2)
    named = [line.split(": ")[1] for line in printed.err.splitlines()]
    assert named == ["r.pdf", "absent/r.html", "trials/figures", "trials"]
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]
