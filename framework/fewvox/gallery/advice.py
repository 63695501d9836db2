"""What an enrolment tells its user: who needs more speech, and which takes look wrong."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import astuple
from functools import cached_property

import numpy as np

from fewvox.decisions import probes
from fewvox.decisions.folds import Fold, folds, try_out
from fewvox.decisions.rates import IDENTIFY_FALSE_ALARMS
from fewvox.gallery.fitting import Fit
from fewvox.gallery.mix_ups import find_odd_takes, find_twins
from fewvox.gallery.results import Enrolment, Speaker
from fewvox.gallery.store import summarise
from fewvox.gallery.takes import Take
from fewvox.registry.recipes.recipe import Recipe

ENOUGH_SECONDS = 15
ENOUGH_TAKES = 3
ENOUGH_ELSEWHERE = 0.8
"""The share of a speaker's held-out probes that must be named as if in another room."""
FRAIL = "may be missed in another room; add a take from there"
CLIPPED_SHARE = 0.005
MOST_EXAMINED = 200
"""How many of one enrolment's speakers are compared with the others and with themselves."""
MOST_RIVALS, MOST_PROBES, PROBES_A_SPEAKER, TESTS_A_FOLD = 200, 1200, 12, 3

Note = tuple[str, str]
"""A speaker, and a warning about them."""


def advise(
    recipe: Recipe, held: list[Take], added: list[Take], offered: list[Take], fitted: Fit
) -> list[Enrolment]:
    """A report on each speaker in `offered`, of which the takes `added` were new."""
    offers, additions = (Counter(take.speaker for take in takes) for takes in (offered, added))
    takes = [take for take in held + added if take.speaker in offers]
    totals = summarise((take.speaker, take.text, take.speech_seconds) for take in takes)
    repeats = Counter((take.speaker, take.text) for take in takes)
    advice = {total.speaker: _more_speech(recipe, total, repeats) for total in totals}
    examination = _Examination(fitted, offers.keys())
    advice |= examination.frailties({name for name, said in advice.items() if not said})
    notes = defaultdict(list)
    for speaker, note in [*_faults(added), *examination.mix_ups(added)]:
        notes[speaker].append(note)
    return [
        Enrolment(
            *astuple(total),  # type: ignore[misc]
            added=additions[total.speaker],
            ignored=offers[total.speaker] - additions[total.speaker],
            advice=advice[total.speaker],
            warnings=tuple(notes[total.speaker]),
        )
        for total in totals
    ]


def _more_speech(recipe: Recipe, total: Speaker, repeats: Counter) -> str | None:
    if recipe.text_dependent:
        fewest = min(repeats[total.speaker, text] for text in total.texts or [None])
        return f"{ENOUGH_TAKES} takes of each text would help" if fewest < ENOUGH_TAKES else None
    if total.speech_seconds < ENOUGH_SECONDS:
        return f"{math.ceil(ENOUGH_SECONDS - total.speech_seconds)} s more would help"
    return "a take from another day would help" if total.clips == 1 else None


def _faults(added: Sequence[Take]) -> Iterator[Note]:
    for take in added:
        if take.clipped >= CLIPPED_SHARE:
            cause = f"{take.clipped:.1%} of its samples are clipped; record it less loudly"
            yield take.speaker, take.clip.problem(cause)
        if take.removed_seconds:
            cause = (
                f"holds two voices; {take.removed_seconds:.1f} s were left out, and "
                f"{take.length / take.sample_rate:.1f} s kept as {take.speaker}'s"
            )
            yield take.speaker, take.clip.problem(cause)


class _Examination:
    """Cross-validation on the takes of some of an enrolment's speakers."""

    def __init__(self, fitted: Fit, speakers: Collection[str]) -> None:
        self._recogniser, self._judge = fitted.recogniser, fitted.judge
        most = min(probes.probe_budget(self._recogniser), MOST_EXAMINED)
        self._examined = probes.some_speakers(speakers, most)
        self._takes, self._seed = probes.takes_of(fitted.corpus, self._examined), fitted.design.seed

    def frailties(self, speakers: Collection[str]) -> dict[str, str]:
        """Advice for those whom another room would often leave unnamed. Someone who could not be
        tested is taken to do as the others did."""
        named: dict[str | None, list[bool]] = defaultdict(list)
        for fold in self._folds if speakers else ():
            own = [probe for probe in fold.probes if probe.speaker in speakers]
            tests = probes.some_of_each(own, TESTS_A_FOLD)
            outcome = try_out(fold, probes.elsewhere(tests), IDENTIFY_FALSE_ALARMS)
            right = outcome.named if outcome.named is not None else outcome.best
            for probe, is_right in zip(tests, right == outcome.owners, strict=True):
                named[probe.speaker].append(is_right)
        everyone = [is_right for own in named.values() for is_right in own] or [False]
        shares = {speaker: np.mean(named.get(speaker, everyone)) for speaker in speakers}
        return {speaker: FRAIL for speaker, share in shares.items() if share < ENOUGH_ELSEWHERE}

    def mix_ups(self, added: Sequence[Take]) -> Iterator[Note]:
        if not added:
            return
        twins = find_twins(self._recogniser, self._judge, self._takes)
        for pair in twins:
            one, other = sorted(pair, key=lambda speaker: speaker not in self._examined)
            cause = "sound like one person; `gallery rename --merge` joins them"
            yield one, f"{one} and {other} {cause}"
        new = {(take.speaker, take.clip.id) for take in added}
        if len(self._takes) == len(self._examined):
            return
        for speaker, take, rival in find_odd_takes(self._folds, self._takes):
            if (speaker, take) in new and not {(speaker, rival), (rival, speaker)} & set(twins):
                cause = f"more like {rival} than" if rival else "unlike the other takes of"
                yield speaker, f"{take}: sounds {cause} {speaker}"

    @cached_property
    def _folds(self) -> list[Fold]:
        among = {*self._examined, *probes.some_speakers(self._recogniser.speakers, MOST_RIVALS)}
        most = min(max(len(self._takes), PROBES_A_SPEAKER * len(self._examined)), MOST_PROBES)
        return list(folds(self._recogniser, self._judge, self._takes, self._seed, most, among))
