"""Folders in the user's cache, which keep only what has been used lately."""

import os
import time
from contextlib import suppress
from pathlib import Path

import platformdirs

KEPT_DAYS = 30


def cache_folder(name: str) -> Path:
    """One of fewvox's cache folders. They hold machine code and scores, so each is private."""
    folder = platformdirs.user_cache_path("fewvox") / name
    folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder


def read_and_keep(path: Path) -> bytes:
    """A cached file, which then counts as used today."""
    with suppress(OSError):
        os.utime(path)
    return path.read_bytes()


def prune(folder: Path, most_bytes: float = float("inf")) -> None:
    """Deletes the files unused for `KEPT_DAYS`, and the least recently used beyond `most_bytes`."""
    files = []
    for path in folder.iterdir():
        with suppress(OSError):  # Another process may be pruning too.
            files.append((path.stat(), path))
    oldest = time.time() - KEPT_DAYS * 24 * 3600
    for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
        most_bytes -= status.st_size
        if most_bytes < 0 or status.st_mtime < oldest:
            with suppress(OSError):
                path.unlink()
