"""From a recipe's name for a network to a file on this machine."""

import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

from fewvox import DownloadError, InputError, file_digest
from fewvox_plugins.networks.download import HubFile, download
from fewvox_plugins.networks.download_errors import explain_failure

VARIABLE = "FEWVOX_NETWORK"

CAM_PLUS_PLUS = (
    "hf://csukuangfj/speaker-embedding-models@0743f301363dec56491a490f6d6cbc9d67f9a3bf"
    "/3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx"
)
KNOWN_DIGESTS = {CAM_PLUS_PLUS: "aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2"}


class NetworkFile(NamedTuple):
    """A file as it is now: one that is replaced compares unequal, and so is read again."""

    path: Path
    size: int
    modified: int

    def read(self) -> bytes:
        try:
            return self.path.read_bytes()
        except OSError as error:
            raise InputError(f"{self.path}: {error.strerror}") from error


def check_name(name: str) -> None:
    """Refuses an address whose file could change under a gallery."""
    if "://" in name and not HubFile.parse(name):
        raise ValueError(
            "file must be a path, or hf://OWNER/REPOSITORY@COMMIT/FILE with the commit in full"
        )


def find(name: str) -> NetworkFile:
    """The file that a path or an address stands for, downloaded if need be."""
    stand_in = _stand_in(name)
    if not stand_in and (on_hub := HubFile.parse(name)):
        return _download(on_hub, KNOWN_DIGESTS.get(name))
    path = Path(stand_in or name).expanduser()
    if not path.is_file():
        advice = f"check {VARIABLE}" if stand_in else f"if it has moved, set {VARIABLE} to its path"
        raise InputError(f"{path}: there is no such network file; {advice}")
    return _inspect(path)


def fingerprint(name: str) -> str:
    """The named file's SHA-256. One that is known in advance needs no download."""
    known = None if _stand_in(name) else KNOWN_DIGESTS.get(name)
    return known or file_digest(find(name).path)


def _stand_in(name: str) -> str | None:
    """The variable replaces the default network, or an absent file of the same name."""
    given = os.environ.get(VARIABLE, "")
    named = Path(name).expanduser()
    moved = Path(given).name == named.name and not named.is_file()
    return given if name == CAM_PLUS_PLUS or moved else None


def _inspect(path: Path) -> NetworkFile:
    status = path.stat()
    return NetworkFile(path.absolute(), status.st_size, status.st_mtime_ns)


@cache
def _download(file: HubFile, known: str | None) -> NetworkFile:
    try:
        found = _inspect(download(file, known))
    except Exception as error:
        raise DownloadError(
            f"could not download the speaker network: {explain_failure(error)}, "
            f"or fetch {file.link} and set {VARIABLE} to its path"
        ) from error
    if known and file_digest(found.path) != known:
        raise InputError(
            f"{found.path.resolve()}: the downloaded network has the wrong SHA-256; "
            "delete it and try again"
        )
    return found
