"""Folders of audio files: flat, one for each speaker, or nested as in LibriSpeech and VoxCeleb."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from fewvox.core.errors import InputError
from fewvox.core.files import describe
from fewvox.sources.listing import Listing

_AUDIO_EXTENSION = re.compile(
    r"\.(wav|wave|w64|rf64|flac|aif[fc]?|sph|nist|au|caf|mp[234]|og[ga]|opus|m4[abv]|aac|amr|awb"
    r"|3gpp?|web[ma]|mk[av]|mov|avi|wma|wv|ape|ac3)\s*$",
    re.IGNORECASE,
)
_AUDIO_SIGNATURE = re.compile(
    rb"(RIFF|RF64)....WAVE|FORM....AIF|fLaC|NIST_1A|OggS\0|ID3[\2-\4]|#!AMR|\x1aE\xdf\xa3"
    rb"|....ftyp(M4A|mp4|iso|3gp|qt)|\xff[\xe2\xe3\xf1\xf2\xf3\xf9\xfa\xfb]",
    re.DOTALL,
)
_CLUTTER = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN")
_GROUPING_FOLDER = re.compile(r"wavs?|audio|enroll?|train|dev|val|valid|test", re.I)
_LIBRISPEECH = re.compile(r"/(\d+)/(\d+)/\1-\2-\d+\.\w+$")
_VOXCELEB = re.compile(r"/(id\d{5})/[^/]+/[^/]+$")


def has_audio_extension(name: str) -> bool:
    return bool(_AUDIO_EXTENSION.search(name))


def starts_like_audio(path: Path) -> bool:
    """Whether a file is audio whatever its name says."""
    if not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            return bool(_AUDIO_SIGNATURE.match(file.read(12)))
    except OSError:
        return False


def read_folder(root: Path, listing: Listing) -> None:
    known = listing.entries
    for folder, names, speaker in _walk(root, None, frozenset(), listing):
        absolute = folder.absolute().as_posix()
        prefix = "" if folder == Path() else f"{folder}{os.sep}"
        for name in names:
            if has_audio_extension(name) or starts_like_audio(folder / name):
                full = f"{absolute}/{name}"
                corpus = _LIBRISPEECH.search(full) or _VOXCELEB.search(full)
                path = prefix + name
                listing.add(path, path, speaker=corpus[1] if corpus else speaker)
    if listing.entries == known:
        manifest = min([*root.glob("*.[ct]sv"), *root.glob("*.jsonl*")], default=None)
        hint = f"; to read a manifest, name it, as in {manifest}" if manifest else ""
        raise InputError(f"{root}: holds no audio files{hint}")


def _walk(
    folder: Path, speaker: str | None, ancestors: frozenset[Path], listing: Listing
) -> Iterator[tuple[Path, list[str], str | None]]:
    """Each folder with its files' names and their speaker. Links are followed, but not in circles.

    The speaker is the first level of folders that is not just `train`, `test` and the like.
    """
    if (real := folder.resolve()) in ancestors:
        return
    try:
        with os.scandir(folder) as entries:
            found = sorted((e.name, e.is_dir()) for e in entries if not e.name.startswith(_CLUTTER))
    except OSError as error:
        listing.problems.append(f"{folder}: {describe(error)}")
        return
    names = [name for name, is_folder in found if not is_folder]
    yield folder, names, speaker or (folder.name if ancestors else None)
    subfolders = [name for name, is_folder in found if is_folder]
    are_groups = all(map(_GROUPING_FOLDER.fullmatch, subfolders))
    for name in subfolders:
        owner = speaker or (None if are_groups else name)
        yield from _walk(folder / name, owner, ancestors | {real}, listing)
