"""Telling the compressed NIST SPHERE files that neither decoder can read."""

import re

from fewvox.core.errors import InputError

_HEADER_BYTES = 1024
_SHORTEN_MAGIC = b"ajkg"
_COMPRESSED = re.compile(rb"sample_(?:coding|byte_format) -s\d+ .*(shorten|wavpack|shortpack)")
_FFMPEG_DECODES = re.compile(rb"sample_coding -s\d+ pcm,embedded-shorten")
_MU_LAW = re.compile(rb"sample_coding -s\d+ (ulaw|mu-law)")


def check_sphere(start: bytes) -> None:
    """Refuses a file, by its first bytes, that would fail obscurely or be decoded as noise."""
    if not start.startswith(b"NIST_1A") or _FFMPEG_DECODES.search(start):
        return
    stated = _COMPRESSED.search(start)
    if stated and stated[1] != b"shorten":
        raise InputError(f"is SPHERE compressed with {stated[1].decode()}, which cannot be read")
    if stated or start.startswith(_SHORTEN_MAGIC, _HEADER_BYTES):
        kind = "μ-law shorten" if _MU_LAW.search(start) else "a kind of shorten"
        raise InputError(
            f"is {kind} SPHERE, which cannot be read; convert it with `sph2pipe -f wav`"
        )
