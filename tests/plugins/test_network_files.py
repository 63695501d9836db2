"""Finding a network's file, and what the user is told when that fails. The hub is a stand-in."""

import errno
import hashlib
import os
import subprocess
import sys
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest.mock import Mock

import huggingface_hub
import pytest

import fewvox
from fewvox import InputError
from fewvox_plugins.features.network import SpeakerNetwork
from fewvox_plugins.networks import finding
from toy_network import save_toy

COMMIT = "0123456789" * 4
REAL_DOWNLOAD = huggingface_hub.hf_hub_download


@pytest.fixture
def toy(tmp_path):
    return save_toy(tmp_path / "toy.onnx", sample_rate=8000)


@pytest.fixture(autouse=True)
def hub(toy, monkeypatch):
    download = Mock(return_value=str(toy))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.delenv("FEWVOX_NETWORK", raising=False)
    yield download
    finding._download.cache_clear()


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def rate_of(*file):
    """Loads the network."""
    return SpeakerNetwork(*map(str, file)).sample_rate


def test_the_default_is_downloaded_once_at_its_pinned_revision(hub, toy, monkeypatch):
    monkeypatch.setitem(finding.KNOWN_DIGESTS, finding.CAM_PLUS_PLUS, sha256(toy))
    assert rate_of() == rate_of() == 8000
    hub.assert_called_once_with(
        "csukuangfj/speaker-embedding-models",
        "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx",
        revision="0743f301363dec56491a490f6d6cbc9d67f9a3bf",
    )


def test_a_download_with_another_hash_is_refused():
    with pytest.raises(InputError, match=r"toy\.onnx: .*wrong SHA-256; delete it"):
        rate_of()


def test_a_failed_download_says_what_to_fetch_and_can_be_tried_again(hub, toy):
    hub.side_effect = [huggingface_hub.errors.LocalEntryNotFoundError("offline"), str(toy)]
    address = f"hf://someone/networks@{COMMIT}/onnx/small.onnx"
    link = f"https://huggingface.co/someone/networks/resolve/{COMMIT}/onnx/small.onnx"
    with pytest.raises(InputError, match=f"could not download.*{link} and set FEWVOX_NETWORK"):
        rate_of(address)
    assert SpeakerNetwork(address).fingerprint() == sha256(toy)
    hub.assert_called_with("someone/networks", "onnx/small.onnx", revision=COMMIT)


@pytest.fixture
def server():
    """Answers every request with its `status`, on loopback."""

    class Refusing(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(self.server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("status", "cause"),
    [
        (403, "answered 403; check the address, your HF_TOKEN"),
        (404, "answered 404; check the repository"),
        (None, "HF_HUB_OFFLINE is set"),
    ],
)
def test_the_real_client_s_failures_are_told_apart(
    hub, server, tmp_path, monkeypatch, status, cause
):
    server.status = status
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", not status)
    endpoint = f"http://127.0.0.1:{server.server_port}"
    hub.side_effect = partial(REAL_DOWNLOAD, endpoint=endpoint, cache_dir=tmp_path, token=False)
    with pytest.raises(InputError, match=cause) as refusal:
        rate_of()
    assert "online" not in str(refusal.value)


@pytest.mark.parametrize(
    ("number", "cause"),
    [(errno.ENOSPC, "cache cannot be written .No space"), (errno.ECONNREFUSED, "try again online")],
)
def test_a_full_disk_is_not_blamed_on_the_network(hub, number, cause):
    hub.side_effect = RuntimeError("wrapped")
    hub.side_effect.__cause__ = OSError(number, os.strerror(number))
    with pytest.raises(InputError, match=cause):
        rate_of()


def test_telemetry_is_off_before_onnxruntime_is_imported(toy):
    script = """
import os, sys
from fewvox_plugins.features.network import SpeakerNetwork

def note(event, arguments):
    if event == "import" and arguments[0].startswith("onnxruntime"):
        print(os.environ.get("ORT_DISABLE_TELEMETRY"))
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"

sys.addaudithook(note)
SpeakerNetwork(sys.argv[1]).sample_rate
"""
    environment = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    seen = subprocess.check_output([sys.executable, "-c", script, toy], env=environment, text=True)
    assert set(seen.split()) == {"1"}


@pytest.mark.parametrize(
    "address", ["hf://a/b/c.onnx", "hf://a/b@main/c.onnx", "https://example.org/c.onnx"]
)
def test_an_address_must_be_pinned(address):
    with pytest.raises(InputError, match="commit in full"):
        fewvox.load_recipe("voice-neural", {"feature.file": address})


def test_the_variable_replaces_the_download_but_stays_out_of_the_recipe(hub, toy, monkeypatch):
    plain, published = fewvox.load_recipe("voice-neural").to_toml(), SpeakerNetwork().fingerprint()
    monkeypatch.setenv("FEWVOX_NETWORK", str(toy))
    assert rate_of() == 8000
    assert SpeakerNetwork().fingerprint() == sha256(toy) != published
    assert fewvox.load_recipe("voice-neural").to_toml() == plain
    hub.assert_not_called()


def test_the_variable_stands_in_for_a_named_file_only_if_that_has_moved(toy, tmp_path, monkeypatch):
    monkeypatch.setenv("FEWVOX_NETWORK", str(toy))
    (tmp_path / "old").mkdir()
    assert rate_of(tmp_path / "old/toy.onnx") == 8000
    assert rate_of(save_toy(tmp_path / "old/toy.onnx")) == 16000
    with pytest.raises(InputError, match=r"tyo\.onnx: there is no such network file"):
        rate_of(tmp_path / "tyo.onnx")


def test_a_wrong_variable_is_named_and_starts_no_download(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("FEWVOX_NETWORK", str(tmp_path))
    with pytest.raises(InputError, match="no such network file; check FEWVOX_NETWORK"):
        rate_of()
    hub.assert_not_called()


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


@pytest.mark.parametrize("module", ["onnxruntime", "onnx", "huggingface_hub"])
def test_a_missing_extra_is_named(toy, monkeypatch, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf"needs {module}: install fewvox\[neural\]"):
        rate_of(toy) and rate_of()


def test_loading_every_recipe_imports_nothing_of_the_extra():
    script = """
import sys, fewvox
for name in fewvox.load_recipe("vq").registry.names("recipe"):
    recipe = fewvox.load_recipe(name)
    recipe.to_toml(), [feature.fingerprint() for feature in recipe.features]
print(sorted(sys.modules.keys() & {"onnx", "onnxruntime", "huggingface_hub"}))
"""
    command = [sys.executable, "-c", script]
    assert subprocess.check_output(command, text=True).strip() == "[]"
