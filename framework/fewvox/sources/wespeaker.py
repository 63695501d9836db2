"""WeSpeaker's `raw.list`: JSON Lines with `key`, `wav`, `spk` and perhaps `vad`."""

from fewvox.core.errors import InputError


def is_record(record: dict) -> bool:
    return "wav" in record and isinstance(record.get("key"), str)


def with_span(record: dict) -> dict:
    """`vad` lists the speech of one utterance, which trials name whole, so it stays one clip."""
    if (vad := record.get("vad")) is None:
        return record
    try:
        starts, ends = zip(*vad, strict=True)
        return record | {"start": min(starts, key=float), "end": max(ends, key=float)}
    except TypeError, ValueError:
        raise InputError("`vad` must be pairs of seconds, as [[0.5, 2.1], [3, 4.8]]") from None
