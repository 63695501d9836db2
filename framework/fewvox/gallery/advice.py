"""What an enrolment tells its user: who needs more speech, and which takes look wrong."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import astuple

from fewvox.decisions import Judge, probes
from fewvox.gallery.fitting import Fit
from fewvox.gallery.mix_ups import find_odd_takes, find_twins
from fewvox.gallery.results import Enrolment, Speaker
from fewvox.gallery.store import summarise
from fewvox.gallery.takes import Take
from fewvox.registry.recipes.recipe import Recipe

ENOUGH_SECONDS = 15
ENOUGH_TAKES = 3
CLIPPED_SHARE = 0.005
MOST_EXAMINED = 200
"""How many of one enrolment's speakers are compared with the others and with themselves."""

Note = tuple[str, str]
"""A speaker, and a warning about them."""


def advise(
    recipe: Recipe, held: list[Take], added: list[Take], offered: list[Take], fitted: Fit | None
) -> list[Enrolment]:
    """A report on each speaker in `offered`, of which the takes `added` were new."""
    offers, additions = (Counter(take.speaker for take in takes) for takes in (offered, added))
    takes = [take for take in held + added if take.speaker in offers]
    notes = defaultdict(list)
    for speaker, note in [*_clipping(added), *(_mix_ups(fitted, added) if fitted else ())]:
        notes[speaker].append(note)
    repeats = Counter((take.speaker, take.text) for take in takes)
    return [
        Enrolment(
            *astuple(total),  # type: ignore[misc]
            added=additions[total.speaker],
            ignored=offers[total.speaker] - additions[total.speaker],
            advice=_more_speech(recipe, total, repeats),
            warnings=tuple(notes[total.speaker]),
        )
        for total in summarise((take.speaker, take.text, take.speech_seconds) for take in takes)
    ]


def _more_speech(recipe: Recipe, total: Speaker, repeats: Counter) -> str | None:
    if recipe.text_dependent:
        fewest = min(repeats[total.speaker, text] for text in total.texts or [None])
        return f"{ENOUGH_TAKES} takes of each text would help" if fewest < ENOUGH_TAKES else None
    if total.speech_seconds < ENOUGH_SECONDS:
        return f"{math.ceil(ENOUGH_SECONDS - total.speech_seconds)} s more would help"
    return "a take from another day would help" if total.clips == 1 else None


def _clipping(added: Sequence[Take]) -> Iterator[Note]:
    for take in added:
        if take.clipped >= CLIPPED_SHARE:
            cause = f"{take.clipped:.1%} of its samples are clipped; record it less loudly"
            yield take.speaker, take.clip.problem(cause)


def _mix_ups(fitted: Fit, added: Sequence[Take]) -> Iterator[Note]:
    recogniser, judge = fitted.recogniser, Judge.from_bytes(fitted.thresholds)
    most = min(probes.probe_budget(recogniser), MOST_EXAMINED)
    examined = probes.some_speakers({take.speaker for take in added}, most)
    takes = probes.takes_of(fitted.corpus, examined)
    twins = find_twins(recogniser, judge, takes)
    for pair in twins:
        one, other = sorted(pair, key=lambda speaker: speaker not in examined)
        yield one, f"{one} and {other} sound like one person; `gallery rename --merge` joins them"
    new = {(take.speaker, take.clip.id) for take in added}
    for speaker, take, rival in find_odd_takes(recogniser, judge, takes, fitted.design.seed):
        if (speaker, take) in new and not {(speaker, rival), (rival, speaker)} & set(twins):
            cause = f"more like {rival} than" if rival else "unlike the other takes of"
            yield speaker, f"{take}: sounds {cause} {speaker}"
