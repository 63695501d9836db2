"""The recipe of a new gallery whose user names none."""

from collections import Counter
from collections.abc import Sequence

from fewvox.core.clips import Clip
from fewvox.registry.registry import Registry


def default_recipe(clips: Sequence[Clip], text: str | None, registry: Registry) -> str:
    """The plugins' default for pass phrases, or else for free speech."""
    return registry.get(
        "default", "phrase_recipe" if _are_phrases(clips, text) else "speech_recipe"
    )


def _are_phrases(clips: Sequence[Clip], text: str | None) -> bool:
    """Texts are pass phrases, not transcripts, if the user gave the one `text`, if several clips
    all say the same, or if most clips have a text that their speaker says more than once."""
    if not all(clip.text for clip in clips):
        return False
    takes = Counter((clip.speaker, clip.text) for clip in clips)
    is_one_phrase = len({said for _, said in takes}) == 1 < len(clips)
    repeated = sum(count for count in takes.values() if count > 1)
    return bool(text) or is_one_phrase or 2 * repeated > len(clips)
