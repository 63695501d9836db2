"""Downloading a network, with Hugging Face's own client, from a server on loopback."""

import contextlib
import errno
import hashlib
import os
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest.mock import Mock

import huggingface_hub
import pytest
from huggingface_hub import constants

import fewvox
from fewvox import InputError
from fewvox_plugins.features.network import SpeakerNetwork
from fewvox_plugins.networks import download, finding
from toy_network import save_toy

COMMIT = "0123456789" * 4
ADDRESS = f"hf://someone/networks@{COMMIT}/onnx/small.onnx"
FETCH = f"""
from fewvox_plugins.features.network import SpeakerNetwork
print(SpeakerNetwork({ADDRESS!r}).fingerprint())
"""


class Hub(BaseHTTPRequestHandler):
    """Redirects to the file, as the hub does. The server's `faults` say how each transfer ends."""

    def do_HEAD(self):
        self.server.heads.append(self.path)
        listed = {
            "X-Linked-Etag": f'"{self.server.digest}"',
            "X-Linked-Size": len(self.server.file),
        }
        self.answer(self.server.status or 200, {"X-Repo-Commit": COMMIT, **listed})

    def do_GET(self):
        if "/resolve/" in self.path:
            return self.answer(302, {"Location": "/store"})
        if self.path != "/store":
            self.server.others.append(self.path)
            return self.answer(404, {})
        hub, asked = self.server, self.headers.get("Range", "bytes=0-")
        start = int(asked[6:-1]) if hub.has_ranges else 0
        hub.starts.append(start)
        self.answer(206 if start else 200, {"Content-Length": len(hub.file) - start})
        sent, then = hub.faults.pop(0) if hub.faults else (len(hub.file), None)
        self.wfile.write(hub.file[start:][:sent])
        if then and then.wait(60):
            with contextlib.suppress(ConnectionError):
                self.wfile.write(hub.file[start + sent :])
        return None

    def answer(self, status, headers):
        self.send_response(status)
        for name, value in ({"Content-Length": 0} | headers).items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        hub.file = save_toy(tmp_path / "toy.onnx", sample_rate=8000).read_bytes()
        hub.digest = hashlib.sha256(hub.file).hexdigest()
        hub.heads, hub.starts, hub.others, hub.faults = [], [], [], []
        hub.status, hub.has_ranges = None, True
        hub.cache, endpoint = tmp_path / "hub", f"http://127.0.0.1:{hub.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        for name, value in [("HF_HUB_CACHE", str(hub.cache)), ("HF_HUB_OFFLINE", "")]:
            monkeypatch.setattr(constants, name, value)
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setenv("HF_ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", constants.DEFAULT_ETAG_TIMEOUT)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.delenv("FEWVOX_NETWORK", raising=False)
        threading.Thread(target=hub.serve_forever, args=[0.01]).start()
        yield hub
        hub.shutdown()
    finding._download.cache_clear()


def fetch(*address):
    """What was fetched, as a new process would."""
    finding._download.cache_clear()
    return finding.find(SpeakerNetwork(*address).file).read()


def fetching(**options):
    plain = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    options |= {"stdout": subprocess.PIPE, "env": plain | {"TERM": "xterm"}}
    return subprocess.Popen([sys.executable, "-c", FETCH], **options)


def wait_until(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("it never happened")


def test_the_default_is_fetched_once_at_its_pinned_commit_and_then_works_offline(hub, monkeypatch):
    monkeypatch.setitem(finding.KNOWN_DIGESTS, finding.CAM_PLUS_PLUS, hub.digest)
    assert SpeakerNetwork().sample_rate == 8000
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert fetch() == hub.file
    assert hub.heads == [
        "/csukuangfj/speaker-embedding-models/resolve/0743f301363dec56491a490f6d6cbc9d67f9a3bf"
        "/3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx"
    ]


@pytest.mark.parametrize("ours_first", [True, False])
def test_the_cache_is_shared_with_the_client_which_version_0_1_used(hub, ours_first):
    def by_client():
        found = huggingface_hub.hf_hub_download(
            "someone/networks", "onnx/small.onnx", revision=COMMIT
        )
        return Path(found).read_bytes()

    for way in [lambda: fetch(ADDRESS), by_client][:: 1 if ours_first else -1]:
        assert way() == hub.file
    assert hub.starts == [0]


@pytest.mark.parametrize(("has_ranges", "starts"), [(True, [0, 1000, 1500]), (False, [0, 0, 0])])
def test_a_broken_connection_is_resumed_and_the_bar_ends_full(hub, has_ranges, starts):
    hub.has_ranges, progress = has_ranges, Mock()
    hub.faults = [(1000, None), (500 if has_ranges else 1500, None)]
    with fewvox.running(progress=progress):
        assert fetch(ADDRESS) == hub.file
    assert hub.starts == starts
    progress.add_task.assert_called_once_with("downloading the network", total=len(hub.file))
    steps = [call.args[1] for call in progress.advance.call_args_list]
    assert 1000 in steps
    assert sum(steps) == len(hub.file)


def test_a_server_that_stops_sending_is_given_up_and_the_next_try_resumes(hub):
    hub.faults = [(1000, None), (0, None)]
    link = f"https://huggingface.co/someone/networks/resolve/{COMMIT}/onnx/small.onnx"
    with pytest.raises(InputError, match=f"could not download.*{link} and set FEWVOX_NETWORK"):
        fetch(ADDRESS)
    assert fetch(ADDRESS) == hub.file
    assert hub.starts == [0, 1000, 1000]


def test_a_process_that_was_killed_is_resumed(hub):
    hub.faults = [(1000, held := threading.Event())]
    with fetching() as process:
        wait_until(lambda: [p.stat().st_size for p in hub.cache.rglob("*.incomplete")] == [1000])
        process.kill()
    held.set()
    assert fetch(ADDRESS) == hub.file
    assert hub.starts == [0, 1000]
    assert not list(hub.cache.rglob("*.incomplete"))


def test_two_processes_at_once_download_it_once(hub):
    hub.faults = [(1000, held := threading.Event())]
    with fetching() as first, fetching() as second:
        wait_until(lambda: len(hub.heads) == 2)
        time.sleep(0.3)  # For the later one to start its own transfer, if it were going to.
        held.set()
        assert [each.communicate()[0].decode().strip() for each in (first, second)] == [
            hub.digest
        ] * 2
    assert hub.starts == [0]
    assert not hub.others  # Its telemetry is off.


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_a_python_program_shows_the_bar_on_a_terminal(hub):
    screen, terminal = os.openpty()
    with fetching(stderr=terminal) as process:
        assert process.wait() == 0
    os.write(terminal, b"\n")
    assert b"downloading the network" in os.read(screen, 2**16)
    os.close(screen), os.close(terminal)


@pytest.mark.parametrize("address", [finding.CAM_PLUS_PLUS, ADDRESS])
def test_what_arrives_with_another_hash_is_not_kept(hub, address):
    """The default's hash is known, and any other is the one that the hub lists."""
    hub.file = hub.file if address != ADDRESS else hub.file[::-1]
    with pytest.raises(InputError, match="wrong size or SHA-256; try again"):
        fetch(address)
    assert not [path for path in hub.cache.glob("models*/**/*") if path.is_file()]


def test_a_file_with_no_listed_hash_must_have_its_listed_size(hub, monkeypatch):
    listed = Mock(size=len(hub.file) + 1, etag="git")
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", lambda url, timeout: listed)
    with pytest.raises(InputError, match="wrong size"):
        fetch(ADDRESS)


def test_a_default_that_is_damaged_in_the_cache_is_refused(hub, monkeypatch):
    monkeypatch.setitem(finding.KNOWN_DIGESTS, finding.CAM_PLUS_PLUS, hub.digest)
    finding.find(finding.CAM_PLUS_PLUS).path.write_bytes(hub.file[:-1])
    with pytest.raises(InputError, match=r"advanced\.onnx: .*wrong SHA-256; delete it"):
        fetch()


@pytest.mark.parametrize(
    ("status", "cause"),
    [
        (403, "answered 403; check the address, your HF_TOKEN"),
        (404, "answered 404; check the repository"),
        (None, "HF_HUB_OFFLINE is set"),
    ],
)
def test_the_client_s_failures_are_told_apart(hub, monkeypatch, status, cause):
    hub.status = status
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", not status)
    with pytest.raises(InputError, match=cause) as refusal:
        fetch()
    assert "online" not in str(refusal.value)


def test_a_server_that_is_down_is_named(hub):
    hub.shutdown()
    hub.server_close()
    with pytest.raises(InputError, match=r"cannot be reached .*try again online"):
        fetch()


def test_a_full_disk_is_not_blamed_on_the_server(hub, monkeypatch):
    full = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    monkeypatch.setattr(download, "_append", Mock(side_effect=full))
    with pytest.raises(InputError, match=r"cache cannot be written \(No space"):
        fetch()
