"""The recipe of a new gallery whose user names none."""

from collections import Counter
from collections.abc import Sequence

from fewvox.core.clips import Clip


def default_recipe(clips: Sequence[Clip], text: str | None) -> str:
    """`phrase` if the texts are pass phrases, and `voice` if they are transcripts.

    They are pass phrases if the user gave the one `text`, if several clips all say the same, or
    if most clips have a text that their speaker says more than once.
    """
    if not all(clip.text for clip in clips):
        return "voice"
    takes = Counter((clip.speaker, clip.text) for clip in clips)
    is_one_phrase = len({said for _, said in takes}) == 1 < len(clips)
    repeated = sum(count for count in takes.values() if count > 1)
    return "phrase" if text or is_one_phrase or 2 * repeated > len(clips) else "voice"
