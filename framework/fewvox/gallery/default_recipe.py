"""The recipe of a new gallery whose user names none."""

import shlex
import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from fewvox.core.clips import Clip
from fewvox.core.errors import DownloadError, FewvoxWarning
from fewvox.interfaces.feature import has_weights
from fewvox.interfaces.plugin import calling
from fewvox.registry.recipes.loading import Settings, load_recipe
from fewvox.registry.registry import Registry


def default_recipe(
    path: Path, clips: Sequence[Clip], text: str | None, settings: Settings, registry: Registry
) -> str:
    """The plugins' best for pass phrases, or else for free speech."""
    role = "phrase_recipe" if are_phrases(clips, text) else "speech_recipe"
    refit = (
        f"fewvox gallery refit {shlex.quote(str(path))} --recipe {registry.get('default', role)}"
    )
    return available_recipe(role, settings, registry, f"; move later with `{refit}`")


def available_recipe(role: str, settings: Settings, registry: Registry, advice: str = "") -> str:
    """The recipe in that role or, if its network cannot be downloaded, the offline one, with a
    warning."""
    best = registry.get("default", role)
    try:
        for feature in filter(has_weights, load_recipe(best, settings, registry).features):
            with calling(feature, "load"):
                feature.load()
    except DownloadError as error:
        offline, cause = registry.get("default", f"offline_{role}"), str(error).partition(";")[0]
        message = f"{cause}; using the less accurate offline recipe {offline}{advice}"
        warnings.warn(message, FewvoxWarning, stacklevel=3)
        return offline
    return best


def are_phrases(clips: Sequence[Clip], text: str | None) -> bool:
    """Texts are pass phrases, not transcripts, if the user gave the one `text`, if several clips
    all say the same, or if most clips have a text that their speaker says more than once."""
    if not all(clip.text for clip in clips):
        return False
    takes = Counter((clip.speaker, clip.text) for clip in clips)
    is_one_phrase = len({said for _, said in takes}) == 1 < len(clips)
    repeated = sum(count for count in takes.values() if count > 1)
    return bool(text) or is_one_phrase or 2 * repeated > len(clips)
