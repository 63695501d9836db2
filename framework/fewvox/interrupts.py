"""Making Ctrl-C count, wherever it lands.

Python raises KeyboardInterrupt in whatever code is running. In a collector callback, a finaliser
or an extension's import it is dropped, and the work carries on. JAX has such a callback.
"""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_RETRY_SECONDS = 0.02

_pressed = threading.Event()


@contextmanager
def interruptible() -> Iterator[None]:
    """A block that Ctrl-C always ends with KeyboardInterrupt, unless the program handles the
    signal itself."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    report = sys.unraisablehook
    retries: list[threading.Timer] = []

    def retry_if_dropped(dropped: Any) -> None:
        if dropped.exc_type is not KeyboardInterrupt:
            report(dropped)
            return
        # Raised at once, it would land in this hook and be dropped again.
        retries.append(threading.Timer(_RETRY_SECONDS, _thread.interrupt_main))
        retries[-1].start()

    sys.unraisablehook = retry_if_dropped
    signal.signal(signal.SIGINT, _note_and_raise)
    try:
        yield
    finally:
        for retry in retries:
            retry.cancel()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.unraisablehook = report
        try:
            stop_if_interrupted()
        finally:
            _pressed.clear()


def stop_if_interrupted() -> None:
    """Call it before a step that cannot be undone."""
    if _pressed.is_set():
        raise KeyboardInterrupt


def _note_and_raise(*_: Any) -> None:
    _pressed.set()
    raise KeyboardInterrupt
