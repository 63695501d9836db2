"""Frames → voices: speakers of a like size train together in one compiled call."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from fewvox.audio import NO_SPEECH, check_clips
from fewvox.core.clips import Clip
from fewvox.core.errors import InputError, PluginError
from fewvox.core.limits import MAX_VOICE_SIZE
from fewvox.core.seeds import seed_bits
from fewvox.core.sequences import indices_by
from fewvox.execution.context import current, on_threads, stage
from fewvox.execution.devices import current_devices
from fewvox.execution.programs import Program, Work, fetch
from fewvox.interfaces.frames import Takes
from fewvox.interfaces.model import Model
from fewvox.interfaces.plugin import blaming
from fewvox.pipeline.features import padding
from fewvox.pipeline.features.corpus import Corpus, Utterance
from fewvox.pipeline.training.background import Background
from fewvox.registry.recipes.recipe import Recipe

ENROLMENT_BLOCKS = 8
"""A frame meets one voice here, and many in scoring, so more frames fit the cache."""

Label = tuple[str, str | None]
"""A voice's speaker, and its text if the recipe is text-dependent."""


class Voice(NamedTuple):
    """One enrolled speaker, or speaker and text."""

    speaker: str
    text: str | None
    seconds: float
    telephone: bool
    """Whether it was enrolled in the telephone band."""
    states: tuple[Any, ...]
    """What each branch's `Model.enrol` returned."""


class _Pupil(NamedTuple):
    label: Label
    takes: list[np.ndarray]
    size: int
    key: np.ndarray


def label_of(recipe: Recipe, clip: Clip | Utterance | Voice) -> Label:
    """The voice that a clip belongs to."""
    return clip.speaker or "", clip.text if recipe.text_dependent else None


def label_order(label: Label) -> tuple[str, str]:
    return label[0], label[1] or ""


def enrol(
    recipe: Recipe,
    background: Background,
    corpus: Corpus,
    seed: int = 0,
    telephone: bool | None = None,
) -> list[Voice]:
    """A voice for each label, in order. With `telephone` None, a voice is in the telephone band if
    most of its takes are narrowband."""
    clips = corpus.clips
    unnamed = [clip.problem("has no speaker to enrol") for clip in clips if not clip.speaker]
    if problems := unnamed + check_clips(clips) or ["there is nothing to enrol"] * (not clips):
        raise InputError(*problems)
    if current().cluster:  # Or else every worker would learn the background for itself.
        background.model_states(recipe, bool(telephone))
    groups = indices_by(label_of(recipe, clip) for clip in clips).values()
    enrol_part = partial(_enrol_part, recipe, background, seed, telephone)
    with stage("enrol"):
        voices = [
            voice for _, part in corpus.map(enrol_part, corpus.chunks(groups)) for voice in part
        ]
    enrolled = {label_of(recipe, voice) for voice in voices}
    spare = {index for index in corpus.problems if label_of(recipe, clips[index]) in enrolled}
    corpus.refuse_problems(may_be_silent=spare)
    return sorted(voices, key=lambda voice: label_order(label_of(recipe, voice)))


def _enrol_part(
    recipe: Recipe, background: Background, seed: int, telephone: bool | None, corpus: Corpus
) -> list[Voice]:
    corpus.decode(recipe.features, telephone)
    if any(NO_SPEECH not in problem for problem in corpus.problems.values()):
        return []
    labels = [label_of(recipe, clip) for clip in corpus.clips]
    votes: Counter[Label] = Counter()
    for label, facts in zip(labels, corpus.facts, strict=True):
        votes[label] += (1 if facts.narrowband else -1) if facts else 0
    order, voices = corpus.canonical_order(), []
    bands = (votes[labels[index]] > 0 if telephone is None else telephone for index in order)
    for band, places in indices_by(bands).items():
        takes = corpus.subset(order[place] for place in places).utterances(recipe.features, band)
        voices += enrol_utterances(recipe, background.model_states(recipe, band), takes, seed, band)
    return voices


def enrol_utterances(
    recipe: Recipe, states: tuple, utterances: Sequence[Utterance], seed: int, telephone: bool
) -> list[Voice]:
    """A voice for each label, from frames in one band and each branch's background."""
    groups = indices_by(label_of(recipe, utterance) for utterance in utterances)
    seconds = {label: sum(utterances[i].seconds for i in group) for label, group in groups.items()}
    learnt = []
    for place, (branch, state) in enumerate(zip(recipe.branches, states, strict=True)):
        pupils = []
        with blaming(branch.model, "size"):
            size_of = branch.model.size
            for label, group in groups.items():
                takes = [utterances[index].frames[place] for index in group]
                size = _size(size_of, label, takes, seconds[label])
                pupils.append(_Pupil(label, takes, size, seed_bits(seed, *label)))
        learnt.append(_train(branch.model, state, pupils))
    return [
        Voice(*label, seconds[label], telephone, tuple(branch[label] for branch in learnt))
        for label in groups
    ]


def _size(
    size_of: Callable[..., int], label: Label, takes: list[np.ndarray], seconds: float
) -> int:
    lengths = [len(take) for take in takes]
    try:
        if not any(lengths):
            raise InputError("the feature found no speech")
        size = int(size_of(lengths, seconds))
        if not 0 <= size <= MAX_VOICE_SIZE:
            raise InputError(f"a voice of size {size} is outside the limit of {MAX_VOICE_SIZE}")
    except InputError as error:
        raise InputError(f"cannot enrol {label[0]}: {error}") from error
    return size


def enrolment_work(model: Model, frames: int) -> Work:
    """Enrolling voices whose takes are padded to that length."""
    return Work(enrol_rows, model, "enrol", frames, ENROLMENT_BLOCKS * model.block_frames)


def enrol_rows(model: Model, background: Any, rows: tuple[Takes, jax.Array]) -> Any:
    return jax.vmap(lambda takes, key: model.enrol(background, takes, padding.as_key(key)))(*rows)


def _train(model: Model, background: Any, pupils: list[_Pupil]) -> dict[Label, Any]:
    voices: dict[Label, Any] = {}
    if model.traceable:
        run = partial(_train_batch, current_devices().replicate(background))
        trained = on_threads(run, _batches(model, pupils))
    else:
        trained = (_train_eagerly(model, background, pupil) for pupil in pupils)
    with stage("enrol", len(pupils)) as advance:
        for batch in trained:
            voices |= batch
            advance(len(batch))
    return voices


def _batches(model: Model, pupils: list[_Pupil]) -> Iterator[tuple[Program, list[_Pupil]]]:
    # Longest first, so that no core is left with a long voice at the end.
    pupils = sorted(pupils, key=_frame_count, reverse=True)
    shapes = (
        (padding.frame_bucket(_frame_count(pupil)), padding.capacity_for(pupil.size))
        for pupil in pupils
    )
    for (frames, _), places in indices_by(shapes).items():
        program = Program(enrolment_work(model, frames))
        for start in range(0, len(places), program.rows):
            yield program, [pupils[place] for place in places[start : start + program.rows]]


def _train_batch(background: Any, batch: tuple[Program, list[_Pupil]]) -> dict[Label, Any]:
    program, pupils = batch
    _, takes, sizes, keys = zip(*pupils, *pupils[:1] * (program.rows - len(pupils)), strict=True)
    rows = padding.stack_takes(takes, program.work.row_frames, sizes), np.stack(keys)
    stacked = fetch(program(background, rows, len(pupils)), len(pupils))
    _refuse_unusable(program.work.plugin, stacked)
    return dict(zip((pupil.label for pupil in pupils), padding.unstack(stacked), strict=True))


def _train_eagerly(model: Model, background: Any, pupil: _Pupil) -> dict[Label, Any]:
    takes = padding.as_takes(pupil.takes, _frame_count(pupil), pupil.size)
    with blaming(model, "enrol"):
        voice = jax.tree.map(np.asarray, model.enrol(background, takes, padding.as_key(pupil.key)))
    _refuse_unusable(model, voice)
    return {pupil.label: voice}


def _refuse_unusable(model: object, voices: Any) -> None:
    leaves = jax.tree.leaves(voices)
    if not leaves or any(np.isnan(leaf).any() for leaf in leaves):
        fault = "NaN; floor what it divides by or takes the log of" if leaves else "no arrays"
        raise PluginError(f"{type(model).__name__}.enrol returned {fault}")


def _frame_count(pupil: _Pupil) -> int:
    return sum(map(len, pupil.takes))
