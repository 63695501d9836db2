"""The file under crashes, full disks, rivals and damage."""

import io
import os
import resource
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import soundfile

import fewvox
from fewvox import InputError, PluginError
from fewvox.gallery import editing
from fewvox_plugins.features.mfcc import Mfcc
from galleries import contents, gallery_at, name, others, query, speech

TESTS = Path(__file__).parents[2]
KILLED_WHILE_WRITING = """
import os, signal, sys
from fewvox.gallery.store import Store
from galleries import gallery_at, speech

def die(store):
    store.set_part("padding", bytes(2**23))  # more than SQLite's cache, so that the file changes
    os.kill(os.getpid(), signal.SIGKILL)

Store.mark_changed = die
gallery_at(sys.argv[1]).enrol(speech([9]))
"""
ENROL = """
import sys
from galleries import gallery_at, speech
gallery_at(sys.argv[1]).enrol(speech([int(sys.argv[2])]), recipe="raw")
"""


def start(script, *arguments):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(TESTS)})


def test_only_its_owner_can_read_it(six_people, tmp_path):
    (tmp_path / "empty").touch(0o644)
    gallery_at(tmp_path / "empty").enrol(speech([0]), recipe="raw")
    assert {path.stat().st_mode & 0o777 for path in (six_people, tmp_path / "empty")} == {0o600}


@pytest.mark.parametrize(("rate", "gain"), [(8000, 1), (44100, 1), (16000, 0.01), (16000, 3)])
def test_sixteen_bit_audio_is_kept_without_loss(tmp_path, rate, gain):
    import soxr

    samples = soxr.resample(speech([0])[0].samples, 16000, rate) * gain * 2**15
    samples = samples.clip(-(2**15), 2**15 - 1).astype(np.int16)
    gallery_at(tmp_path / "g").enrol((samples, rate), speaker="ana", recipe="raw")
    [(data,)] = query(tmp_path / "g", "SELECT data FROM takes")
    stored, stored_rate = soundfile.read(io.BytesIO(data), dtype="int16")
    stored, samples = (values.astype(int) - values.min() for values in (stored, samples))
    assert stored_rate == rate
    np.testing.assert_array_equal(stored, samples * (stored.max() // samples.max()))


def test_a_kill_in_the_middle_of_writing_loses_nothing(gallery, six_people):
    assert start(KILLED_WHILE_WRITING, gallery.path).wait() == -signal.SIGKILL
    assert gallery.path.read_bytes() != six_people.read_bytes()
    assert len(gallery.speakers()) == 6
    assert contents(gallery.path) == contents(six_people)


@pytest.mark.parametrize("is_new", [False, True])
def test_a_full_disk_loses_nothing(gallery, six_people, tmp_path, monkeypatch, is_new):
    target = gallery_at(tmp_path / "new") if is_new else gallery
    limits, advise = resource.getrlimit(resource.RLIMIT_FSIZE), editing.advise

    def fill_the_disk(*arguments):
        report, room = advise(*arguments), 0 if is_new else gallery.path.stat().st_size
        resource.setrlimit(resource.RLIMIT_FSIZE, (room + 20_000, limits[1]))
        return report

    monkeypatch.setattr(editing, "advise", fill_the_disk)
    try:
        with pytest.raises(InputError, match="the disk is full"):
            target.enrol(speech([9]), recipe="normalised", background=others())
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(gallery.path) == contents(six_people)
    assert [path.name for path in tmp_path.iterdir()] == [gallery.path.name]


def test_two_processes_create_one_gallery_while_a_third_identifies(tmp_path):
    gallery = gallery_at(tmp_path / "shared")
    writers = [start(ENROL, gallery.path, number) for number in (0, 1)]
    pause = threading.Event()
    while not gallery.path.exists() or not gallery.path.stat().st_size:
        assert all(writer.poll() in (None, 0) for writer in writers)
        pause.wait(0.02)
    while any(writer.poll() is None for writer in writers):
        assert gallery.identify(speech([0], [3]), closed_set=True)[0].speaker
        pause.wait(0.05)
    assert [writer.wait() for writer in writers] == [0, 0]
    gallery_at(tmp_path / "alone").enrol(speech([0, 1]), recipe="raw")
    assert contents(gallery.path) == contents(tmp_path / "alone")


def test_an_enrolment_at_work_holds_up_writers_but_not_readers(gallery, monkeypatch):
    advise, rival = (
        editing.advise,
        threading.Thread(target=gallery_at(gallery.path).remove, args=[name(5)]),
    )
    seen = []

    def meanwhile(*arguments):
        rival.start()
        rival.join(0.6)
        seen.extend(
            [rival.is_alive(), gallery_at(gallery.path).identify(speech([0], [0]))[0].speaker]
        )
        return advise(*arguments)

    monkeypatch.setattr(editing, "advise", meanwhile)
    gallery.enrol(speech([9]))
    rival.join()
    assert seen == [True, name(0)]
    assert [entry.speaker for entry in gallery.speakers()] == [*map(name, range(5)), name(9)]


@pytest.mark.parametrize("kind", ["one byte", "text", "audio", "database", "folder"])
def test_what_is_not_a_gallery_is_never_touched(tmp_path, kind):
    path = tmp_path / "precious"
    if kind == "folder":
        path.mkdir()
    elif kind == "database":
        query(path, "CREATE TABLE takes (speaker)")
    elif kind == "audio":
        soundfile.write(path, speech([0])[0].samples, 16000, format="WAV")
    else:
        path.write_text("x" if kind == "one byte" else "path,speaker\n" * 500)
    before, gallery = path.is_file() and path.read_bytes(), gallery_at(path)
    for use in (lambda: gallery.enrol(speech([0])), lambda: gallery.remove("a"), gallery.speakers):
        with pytest.raises(InputError, match="is not a fewvox gallery"):
            use()
    assert (path.is_file() and path.read_bytes()) == before


def test_a_missing_gallery_is_not_created_by_asking_it(tmp_path):
    gallery = gallery_at(tmp_path / "what? #1 100%.fewvox")
    for use in (lambda: gallery.identify(speech([0])), gallery.refit, gallery.speakers):
        with pytest.raises(InputError, match="no such gallery"):
            use()
    assert not list(tmp_path.iterdir())
    gallery.enrol(speech([0]), recipe="raw")
    assert list(tmp_path.iterdir()) == [gallery.path]


@pytest.mark.parametrize("table", ["voices", "parts", "takes", None])
def test_damage_is_reported(gallery, table):
    data = bytearray(gallery.path.read_bytes())
    if table:
        which = {"parts": "WHERE name = 'calibration'", "voices": "WHERE NOT telephone"}.get(
            table, ""
        )
        [(blob,)] = query(gallery.path, f"SELECT data FROM {table} {which} LIMIT 1")
        data[data.index(blob[len(blob) // 3 :][:60]) + 10] ^= 1
    gallery.path.write_bytes(data if table else data[: len(data) // 2])
    with pytest.raises(InputError, match="is damaged"):
        gallery.refit() if table == "takes" else gallery.identify(speech([0]))


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE voices SET speaker = 'synthetic-01' WHERE speaker = 'synthetic-00'",
        "UPDATE voices SET telephone = 1 WHERE rowid = 1",
        "UPDATE voices SET seconds = 2 * seconds",
        "UPDATE takes SET speaker = 'synthetic-01' WHERE rowid = 1",
        "UPDATE takes SET sample_rate = 8000",
        "DELETE FROM voices WHERE rowid = 1",
        "DELETE FROM parts WHERE name = 'index'",
    ],
)
def test_damage_outside_the_blobs_is_reported(gallery, change):
    query(gallery.path, change)
    for use in (gallery.speakers, gallery.refit, lambda: gallery.identify(speech([0]))):
        with pytest.raises(InputError, match="is damaged"):
            use()


def test_a_damaged_schema_is_reported(gallery):
    gallery.path.write_bytes(gallery.path.read_bytes().replace(b"CREATE", b"CRE\xc1TE"))
    with pytest.raises(InputError, match="is damaged"):
        gallery.speakers()


def test_a_gallery_on_a_network_share_opens(gallery, monkeypatch):
    """As a URI, a Windows share's path names a server, which SQLite refuses."""
    monkeypatch.setattr(Path, "as_uri", lambda path: f"file://server{path}")
    assert len(gallery.speakers()) == 6


def test_a_newer_format_is_left_alone(gallery):
    with closing(sqlite3.connect(gallery.path)) as connection:
        connection.execute("PRAGMA user_version = 3")
    with pytest.raises(InputError, match=r"newer format 3.*upgrade"):
        gallery.enrol(speech([9]))


def test_a_missing_plugin_is_named_and_a_refit_does_without_it(gallery):
    plain = fewvox.Gallery(gallery.path)
    assert len(plain.speakers()) == 6
    with pytest.raises(PluginError, match=r"needs a plugin.*'scaled'"):
        plain.identify(speech([0]))
    plain.refit("vq")
    assert plain.identify(speech([0], [0]), closed_set=True)[0].speaker == name(0)


def test_a_different_network_is_noticed(gallery, monkeypatch):
    monkeypatch.setattr(Mfcc, "fingerprint", lambda _: "another file")
    for use in (gallery.identify, gallery.enrol):
        with pytest.raises(InputError, match="different network file"):
            use(speech([0]))
