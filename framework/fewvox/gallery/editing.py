"""Changing a gallery. Each change is computed first, and then written in one transaction."""

import json
import re
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from fewvox.core.clips import Clip
from fewvox.core.errors import FewvoxError, FewvoxWarning, InputError
from fewvox.core.files import check_writable
from fewvox.decisions.judge import Findings
from fewvox.gallery import database
from fewvox.gallery.advice import advise
from fewvox.gallery.default_recipe import default_recipe
from fewvox.gallery.design import OWN, Design, Header, Overrides, stored_recipe
from fewvox.gallery.doubts import forget_doubts
from fewvox.gallery.fitting import Fit, fit, stored_findings
from fewvox.gallery.outsiders import without_the_enrolled
from fewvox.gallery.results import Enrolment
from fewvox.gallery.second_voices import keep_main_voices
from fewvox.gallery.store import ID_LENGTH, Store, known_name
from fewvox.gallery.takes import Take, record
from fewvox.pipeline.features.decoding import detect_with
from fewvox.pipeline.training.background import Background
from fewvox.registry.registry import Registry
from fewvox.sources import normalise_name


def enrol(
    path: Path, clips: Sequence[Clip], text: str | None, overrides: Overrides, registry: Registry
) -> list[Enrolment]:
    """Creates the gallery, or adds to it."""
    exists = database.holds_gallery(path)
    check_writable(path)
    design = None
    if exists:
        with database.reading(path) as connection:
            recipe = stored_recipe(Store(connection, path), registry)
    else:
        named = overrides.recipe or default_recipe(path, clips, text, overrides.settings, registry)
        design = Design.new(overrides, named, registry)
        recipe = design.recipe
    with record(clips, detect_with(recipe.detector)) as offered:
        # A first enrolment is computed before the file is made, so that a failure leaves none.
        outcome = design and _add(design, offered, None)
        with changing(path, create=True) as store:
            if not outcome or store.part("design"):
                design = Design.read(store, registry)
                outcome = _add(design, offered, store, design.insist(overrides, path))
            added, displaced, fitted, report = outcome
            if fitted:
                store.delete_takes(displaced)
                store.add_takes(added)
                fitted.write(store)
    return report


def refit(path: Path, overrides: Overrides, registry: Registry) -> None:
    """Enrols everyone again from the stored audio."""
    with changing(path) as store:
        if not (takes := store.takes()):
            raise InputError(f"{path}: has no speakers; enrol someone first")
        design = Design.revised(store, overrides, registry)
        unchecked = () if design.is_stored else takes
        fit(without_the_enrolled(design, takes, unchecked), takes).write(store)
    database.compact(path)


def rename(path: Path, old: str, new: str, merge: bool, registry: Registry) -> None:
    """The result is what enrolling under the new name would have given."""
    with changing(path) as store:
        takes = store.takes()
        names = {take.speaker for take in takes}
        old, new = known_name(path, old, names), normalise_name(new)
        if not new:
            raise InputError("the speaker's name is blank")
        if new == old:
            return
        if new in names and not merge:
            raise InputError(f"{path}: already has {new!r}; if they are one person, use --merge")
        others = [take for take in takes if take.speaker != old]
        renamed = [replace(take, speaker=new) for take in takes if take.speaker == old]
        design = without_the_enrolled(Design.read(store, registry), takes + renamed)
        fitted = _fit_changed(store, design, others + _unheard(renamed, others), {old, new})
        store.rename_takes(old, new)
        forget_doubts(store, {old})
        store.delete("voices", [old])
        fitted.write(store)
    database.compact(path)


def remove(
    path: Path, speakers: Sequence[str], take_id: str | None, learnt: bool, registry: Registry
) -> None:
    """Erases takes and all that was learnt from them, even if the rest cannot be refitted."""
    with changing(path) as store:
        takes = store.takes()
        if not (doomed := _chosen(path, takes, speakers, take_id, learnt)):
            return
        changed, erased = {take.speaker for take in doomed}, set(map(id, doomed))
        fitted, obstacle = None, None
        try:
            if rest := [take for take in takes if id(take) not in erased]:
                design = without_the_enrolled(Design.read(store, registry), takes)
                fitted = _fit_changed(store, design, rest, changed)
        except FewvoxError as error:
            obstacle = error
        store.delete_takes(doomed)
        store.delete("voices", changed)
        forget_doubts(store, changed)
        if fitted:
            fitted.write(store)
        else:
            _forget_shared(store, changed)
    database.compact(path)
    if obstacle:
        message = f"erased, but the gallery needs `fewvox gallery refit` before use: {obstacle}"
        warnings.warn(message, FewvoxWarning, stacklevel=3)


@contextmanager
def changing(path: Path, *, create: bool = False) -> Iterator[Store]:
    with database.writing(path, create=create) as connection:
        store = Store(connection, path)
        store.verify()
        yield store


def _chosen(
    path: Path, takes: list[Take], speakers: Sequence[str], take_id: str | None, learnt: bool
) -> list[Take]:
    """The takes to erase. A learnt take goes with the last enrolled one that vouched for it."""
    names = {take.speaker for take in takes}
    named = {known_name(path, speaker, names) for speaker in speakers}
    own = [take for take in takes if take.speaker in named or (learnt and not speakers)]
    if take_id is None:
        return [take for take in own if take.learnt or not learnt]
    wanted = take_id.strip().lower()
    if not (chosen := [take for take in own if take.digest[:ID_LENGTH] == wanted]):
        raise InputError(
            f"{path}: {min(named)} has no take {take_id!r}; `fewvox gallery takes` lists them"
        )
    enrolled = [take for take in own if not take.learnt and take is not chosen[0]]
    texts = {take.text for take in enrolled}
    orphans = (take for take in own if take.learnt and take is not chosen[0])
    return chosen[:1] + [t for t in orphans if not enrolled or t.text not in {None, *texts}]


def _add(
    design: Design, offered: list[Take], store: Store | None, speech: Background | None = None
) -> tuple[list[Take], list[Take], Fit | None, list[Enrolment]]:
    """The new takes, the learnt ones that they displace, the fit and the report."""
    stored, digests = store.takes() if store else [], {take.digest for take in offered}
    displaced = [take for take in stored if take.learnt and take.digest in digests]
    held = [take for take in stored if not (take.learnt and take.digest in digests)]
    added = _unheard(offered, held)
    if changed := {take.speaker for take in added + displaced}:
        design = without_the_enrolled(design, held + added, added, speech)
        added = keep_main_voices(design, added, held)
    fitted = _fit_changed(store, design, held + added, changed)
    report = advise(design.recipe, held, added, offered, fitted)
    return added, displaced, fitted if changed else None, report


def _unheard(offered: Sequence[Take], held: Sequence[Take]) -> list[Take]:
    known = {(take.speaker, take.digest): take for take in held}
    return [take for take in offered if known.setdefault((take.speaker, take.digest), take) is take]


def _fit_changed(
    store: Store | None, design: Design, takes: list[Take], changed: Collection[str]
) -> Fit:
    # Voices belong to the background that they were trained with.
    if not (store and design.is_stored):
        return fit(design, takes)
    voices = (voice for voice in store.voices() if voice.speaker not in changed)
    found = stored_findings(store)
    return fit(design, takes, voices, Findings(rooms=found.rooms) if changed else found)


def _forget_shared(store: Store, gone: Collection[str]) -> None:
    """Deletes whatever was learnt from those people together with others."""
    store.set_part("calibration", None)
    # The background may not load without its plugin, but a cohort's names are JSON within it.
    data = store.part("background") or b""
    names = (json.loads(name) for name in re.findall(rb'"speaker": ("(?:[^"\\]|\\.)*")', data))
    if Header.read(store).background == OWN or any(normalise_name(n) in gone for n in names):
        store.set_part("background", None)
        store.delete("voices")
    store.mark_changed()
