"""Finding a network's file, and what the user is told when that fails."""

import hashlib
import os
import subprocess
import sys

import pytest

import fewvox
from fewvox import InputError
from fewvox_plugins.features.network import SpeakerNetwork
from toy_network import save_toy


@pytest.fixture
def toy(tmp_path):
    return save_toy(tmp_path / "toy.onnx", sample_rate=8000)


@pytest.fixture(autouse=True)
def no_variable(monkeypatch):
    monkeypatch.delenv("FEWVOX_NETWORK", raising=False)


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def rate_of(*file):
    """Reads the network."""
    return SpeakerNetwork(*map(str, file)).sample_rate


def test_telemetry_is_off_before_onnxruntime_is_imported(toy):
    script = """
import os, sys
from fewvox_plugins.features.network import SpeakerNetwork

def note(event, arguments):
    if event == "import" and arguments[0].startswith("onnxruntime"):
        print(os.environ.get("ORT_DISABLE_TELEMETRY"))
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"

sys.addaudithook(note)
SpeakerNetwork(sys.argv[1]).load()
"""
    environment = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    seen = subprocess.check_output([sys.executable, "-c", script, toy], env=environment, text=True)
    assert set(seen.split()) == {"1"}


@pytest.mark.parametrize(
    "address",
    [
        *("hf://a/b/c.onnx", "hf://a/b@main/c.onnx", "https://example.org/c.onnx"),
        *(f"hf://a/b@{'0' * 40}/{outside}" for outside in ("../../c.onnx", "/tmp/c.onnx")),
    ],
)
def test_an_address_must_be_pinned(address):
    with pytest.raises(InputError, match="commit in full"):
        fewvox.load_recipe("voice-neural", {"feature.file": address})


def test_the_variable_replaces_the_download_but_stays_out_of_the_recipe(toy, monkeypatch):
    plain, published = fewvox.load_recipe("voice-neural").to_toml(), SpeakerNetwork().fingerprint()
    monkeypatch.setenv("FEWVOX_NETWORK", str(toy))
    assert rate_of() == 8000
    assert SpeakerNetwork().fingerprint() == sha256(toy) != published
    assert fewvox.load_recipe("voice-neural").to_toml() == plain


def test_the_variable_stands_in_for_a_named_file_only_if_that_has_moved(toy, tmp_path, monkeypatch):
    monkeypatch.setenv("FEWVOX_NETWORK", str(toy))
    (tmp_path / "old").mkdir()
    assert rate_of(tmp_path / "old/toy.onnx") == 8000
    assert rate_of(save_toy(tmp_path / "old/toy.onnx")) == 16000
    with pytest.raises(InputError, match=r"tyo\.onnx: there is no such network file"):
        rate_of(tmp_path / "tyo.onnx")


def test_a_wrong_variable_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("FEWVOX_NETWORK", str(tmp_path))
    with pytest.raises(InputError, match="no such network file; check FEWVOX_NETWORK"):
        rate_of()


def test_a_replaced_file_is_read_again(toy):
    feature = SpeakerNetwork(str(toy))
    before = feature.sample_rate, feature.fingerprint()
    save_toy(toy)
    assert (feature.sample_rate, feature.fingerprint()) == (16000, sha256(toy)) != before


@pytest.mark.parametrize("keep", [0, 2000])
def test_a_file_cut_short_gets_one_line(toy, keep, capfd):
    toy.write_bytes(toy.read_bytes()[:keep])
    with pytest.raises(InputError, match=r"toy\.onnx: .* cut short$"):
        rate_of(toy)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "fault", [{"framework": "nemo"}, {"framework": None}, {"sample_rate": None}, {"filters": 40}]
)
def test_another_kind_of_network_is_refused(tmp_path, fault):
    with pytest.raises(InputError, match="not a 3D-Speaker or WeSpeaker network"):
        rate_of(save_toy(tmp_path / "other.onnx", **fault))


def test_another_architecture_names_the_extra(toy, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match=r"is not CAM\+\+; .* install fewvox\[neural\]"):
        rate_of(toy)


def test_loading_every_recipe_imports_nothing_that_reads_networks():
    script = """
import sys, fewvox
for name in fewvox.load_recipe("vq").registry.names("recipe"):
    recipe = fewvox.load_recipe(name)
    recipe.to_toml(), [feature.fingerprint() for feature in recipe.features]
print(sorted(sys.modules.keys() & {"onnx", "onnxruntime", "huggingface_hub"}))
"""
    command = [sys.executable, "-c", script]
    assert subprocess.check_output(command, text=True).strip() == "[]"
