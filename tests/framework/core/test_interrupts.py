import gc
import importlib
import signal
import sys
import threading
from contextlib import suppress

import pytest

import fewvox
from fewvox.core.interrupts import interruptible
from fewvox.gallery import editing
from galleries import gallery_at, name, speech


def press_during_a_collection():
    """Python drops whatever a collector's callback raises."""

    def press(*_):
        gc.callbacks.remove(press)
        signal.raise_signal(signal.SIGINT)

    gc.callbacks.append(press)
    gc.collect()


def press_and_ignore():
    with suppress(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)


def test_a_dropped_interrupt_is_raised_again():
    reached = []

    @interruptible()
    def work():
        press_during_a_collection()
        for _ in range(3000):
            threading.Event().wait(0.01)
        reached.append("the end")

    with pytest.raises(KeyboardInterrupt):
        work()
    assert not reached
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_an_import_is_finished_first(tmp_path, monkeypatch):
    (tmp_path / "fragile.py").write_text("import signal\nsignal.raise_signal(signal.SIGINT)\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(KeyboardInterrupt), interruptible():
        importlib.import_module("fragile")
    assert sys.modules.pop("fragile")


@pytest.mark.parametrize("press", [press_during_a_collection, press_and_ignore])
def test_nobody_is_erased_after_ctrl_c(tmp_path, monkeypatch, press):
    gallery = gallery_at(tmp_path / "g")
    gallery.enrol(speech([0]), recipe="raw")
    before, find = gallery.path.read_bytes(), editing.known_name
    monkeypatch.setattr(editing, "known_name", lambda *names: press() or find(*names))
    with pytest.raises(KeyboardInterrupt):
        gallery.remove(name(0))
    assert gallery.path.read_bytes() == before


def test_no_file_is_replaced_after_ctrl_c(tmp_path):
    @interruptible()
    def write():
        with fewvox.atomic_write(tmp_path / "out") as temporary:
            temporary.write_text("new")
            press_and_ignore()

    (tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
