"""Making Ctrl-C count, wherever it lands.

Python raises KeyboardInterrupt in whatever code is running. In a finaliser or a collector callback,
such as JAX's, it is dropped and the work carries on. In an extension's import it may crash.
"""

import _thread
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

_RETRY_SECONDS = 0.02
_MOST_WAITS = 100
"""An import that hangs is interrupted after all."""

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

    def retry() -> None:
        retries.append(threading.Timer(_RETRY_SECONDS, _thread.interrupt_main))
        retries[-1].start()

    def on_signal(_: int, frame: FrameType | None) -> None:
        _pressed.set()
        if len(retries) >= _MOST_WAITS or not _is_importing(frame):
            raise KeyboardInterrupt
        retry()

    def on_dropped(dropped: Any) -> None:
        if dropped.exc_type is KeyboardInterrupt:
            retry()  # Raised at once, it would land in this hook and be dropped again.
        else:
            report(dropped)

    sys.unraisablehook = on_dropped
    signal.signal(signal.SIGINT, on_signal)
    try:
        yield
    finally:
        for timer in retries:
            timer.cancel()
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


def _is_importing(frame: FrameType | None) -> bool:
    return any(
        "importlib._bootstrap" in f.f_code.co_filename for f, _ in traceback.walk_stack(frame)
    )
