"""Downloading a file into Hugging Face's cache.

The client's own `hf_hub_download` discards what an interrupted process had fetched, so this uses
its session and its cache layout, and keeps the partial file.
"""

import hashlib
import os
import re
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple, Self

from fewvox import file_digest, progress_bar

FIRST_REPLY_SECONDS = 4
"""Short, since a new gallery waits this long before it falls back to an offline recipe."""

_ADDRESS = re.compile(r"hf://([\w.-]+/[\w.-]+)@([0-9a-f]{40})/([^\\:]+)")
_SHA_256 = re.compile("[0-9a-f]{64}")


class WrongFile(Exception):
    """The file that arrived is not the one that was asked for."""


class HubFile(NamedTuple):
    """A file at a commit of a model's repository."""

    repository: str
    commit: str
    name: str

    @classmethod
    def parse(cls, address: str) -> Self | None:
        """From `hf://OWNER/REPOSITORY@COMMIT/FILE`. The name must stay within the cache."""
        found = _ADDRESS.fullmatch(address)
        return cls(*found.groups()) if found and not {"", ".."} & {*found[3].split("/")} else None

    @property
    def link(self) -> str:
        return f"https://huggingface.co/{self.repository}/resolve/{self.commit}/{self.name}"


def download(file: HubFile, digest: str | None) -> Path:
    """The file's place in the cache, where it is whole. `digest` is its SHA-256, if that is known.
    Of several processes, one downloads while the others wait."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # It is read once, on import.
    from huggingface_hub import constants

    cache, folder = Path(constants.HF_HUB_CACHE), f"models--{file.repository.replace('/', '--')}"
    path = cache / folder / "snapshots" / file.commit / file.name
    if path.is_file():
        return path

    from filelock import FileLock
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    url = hf_hub_url(file.repository, file.name, revision=file.commit)
    listed = get_hf_file_metadata(url, timeout=FIRST_REPLY_SECONDS)
    digest = digest or (listed.etag if _SHA_256.fullmatch(listed.etag or "") else None)
    stem = hashlib.sha256(file.link.encode()).hexdigest()
    partial = cache / folder / "blobs" / f"{stem}.incomplete"
    with (
        progress_bar("downloading the network", listed.size) as advance,
        FileLock(cache / ".locks" / folder / f"{stem}.lock"),
    ):
        if not path.is_file():
            for each in (partial, path):
                each.parent.mkdir(parents=True, exist_ok=True)
            _complete(url, partial, listed.size, advance)
            is_whole = listed.size in (None, partial.stat().st_size)
            if not is_whole or (digest and file_digest(partial) != digest):
                partial.unlink()
                raise WrongFile
            partial.replace(path)
    return path


def _complete(url: str, partial: Path, size: int | None, advance: Callable[[int], None]) -> None:
    """Fetches what the file lacks. A broken connection is retried for as long as the file grows."""
    partial.touch()
    advance(partial.stat().st_size)
    while (before := partial.stat().st_size) != size:
        try:
            _append(url, partial, before if size and before < size else 0, advance)
            break
        except Exception:  # The client's HTTP library, and so its errors, change between releases.
            if partial.stat().st_size <= before:
                raise


def _append(url: str, partial: Path, start: int, advance: Callable[[int], None]) -> None:
    from huggingface_hub import constants, get_session
    from huggingface_hub.utils import build_hf_headers, hf_raise_for_status

    headers = build_hf_headers() | {"Accept-Encoding": "identity"}
    headers |= {"Range": f"bytes={start}-"} if start else {}
    session, timeout = get_session(), constants.HF_HUB_DOWNLOAD_TIMEOUT
    with (
        session.stream(
            "GET", url, headers=headers, timeout=timeout, follow_redirects=True
        ) as reply,
        partial.open("ab", buffering=0) as stream,
    ):
        hf_raise_for_status(reply)
        if reply.status_code != HTTPStatus.PARTIAL_CONTENT:
            advance(-stream.tell())
            stream.truncate(0)
        for chunk in reply.iter_bytes():
            advance(stream.write(chunk))
