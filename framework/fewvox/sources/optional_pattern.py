"""Reading sources that may or may not be named as the command's other sources are."""

import warnings
from collections.abc import Iterator

from fewvox.core.clips import Clip
from fewvox.core.errors import FewvoxWarning
from fewvox.sources.labels import Pattern
from fewvox.sources.reading import Source, read_clips


def read_with_optional_pattern(source: Source, pattern: str | None) -> list[Clip]:
    """`read_clips`, but a source that the pattern fits nowhere keeps its own labels."""
    if not pattern:
        return read_clips(source)
    template, clips, unnamed = Pattern(pattern), [], []
    for part in source if isinstance(source, list | Iterator) else [source]:
        plain = read_clips(part)
        if any(clip.path and template.fits(clip.path) for clip in plain):
            clips += read_clips(part, pattern=pattern)
        else:
            clips += plain
            unnamed += [clip for clip in plain if not clip.speaker]
    if unnamed and template.has_speaker:
        cause = f"does not match the pattern {pattern!r}, so each such clip counts as a speaker"
        warnings.warn(unnamed[0].problem(cause), FewvoxWarning, stacklevel=2)
    return read_clips(clips)
