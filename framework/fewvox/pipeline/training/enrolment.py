"""Frames → voices: speakers of a like size train together in one compiled call."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from fewvox.audio import NoSpeech, check_clips
from fewvox.core.bands import Band
from fewvox.core.errors import InputError, PluginError
from fewvox.core.limits import MAX_VOICE_SIZE
from fewvox.core.pytrees import ARRAYS, filtered, freeze, thaw, unstack
from fewvox.core.seeds import seed_bits
from fewvox.core.sequences import indices_by
from fewvox.execution.compiled import computing
from fewvox.execution.context import current, stage
from fewvox.execution.devices import Resident
from fewvox.execution.programs import Program, as_key, fetch, plan_calls, run_calls
from fewvox.interfaces.frames import Takes
from fewvox.interfaces.model import Model
from fewvox.interfaces.plugin import calling
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.features.entries import CLEAN, Utterance
from fewvox.pipeline.features.frames import ClipFrames
from fewvox.pipeline.features.rows import FRAME_BUCKETS, buckets_of
from fewvox.pipeline.training.background import Background
from fewvox.pipeline.training.takes import as_takes, capacity_for, stack_takes
from fewvox.pipeline.voices import BranchState, Label, Voice, label_of, label_order, model_input
from fewvox.registry.recipes.recipe import Branch, Recipe

ENROLMENT_BLOCKS = 8
"""A frame meets one voice here, and many in scoring, so more frames fit the cache."""


class _Enrollee(NamedTuple):
    label: Label
    takes: list[ClipFrames]
    size: int
    key: np.ndarray
    frames: int


def enrol(
    recipe: Recipe, background: Background, corpus: Corpus, seed: int = 0, band: Band | None = None
) -> list[Voice]:
    """A voice for each label, in order. With no `band`, each has that of most of its takes."""
    clips = corpus.use(recipe.detector).clips
    unnamed = [clip.problem("has no speaker to enrol") for clip in clips if not clip.speaker]
    if problems := unnamed + check_clips(clips) or ["there is nothing to enrol"] * (not clips):
        raise InputError(*problems)
    if current().cluster:  # Or else every worker would learn the background for itself.
        background.branch_states(recipe, band or Band.WIDE)
    chunks = corpus.chunks(indices_by(label_of(recipe, clip) for clip in clips).values())
    enrol_chunk = partial(_enrol_chunk, recipe, background, seed, band)
    # The background may be this corpus, which must not be decoded on two threads at once.
    is_shared = background.corpus is not None
    ahead = None if is_shared else partial(Corpus.decode, features=recipe.features, telephone=band)
    with stage("enrol"):
        voices = [v for _, part in corpus.map(enrol_chunk, chunks, ahead=ahead) for v in part]
    enrolled = {label_of(recipe, voice) for voice in voices}
    spare = {index for index in corpus.problems if label_of(recipe, clips[index]) in enrolled}
    corpus.refuse_problems(may_be_silent=spare)
    return sorted(voices, key=lambda voice: label_order(label_of(recipe, voice)))


def _enrol_chunk(
    recipe: Recipe, background: Background, seed: int, band: Band | None, corpus: Corpus
) -> list[Voice]:
    corpus.decode(recipe.features, band)
    if not all(isinstance(problem, NoSpeech) for problem in corpus.problems.values()):
        return []
    labels = [label_of(recipe, clip) for clip in corpus.clips]
    votes: Counter[Label] = Counter()
    for label, facts in zip(labels, corpus.facts, strict=True):
        votes[label] += (1 if facts.narrowband else -1) if facts else 0
    order, voices = corpus.canonical_order(), []
    bands = (Band(votes[labels[index]] > 0) if band is None else band for index in order)
    for own, places in indices_by(bands).items():
        states = background.branch_states(recipe, own)
        takes = model_input(recipe, states, corpus.subset(order[place] for place in places), own)
        voices += enrol_utterances(recipe, states, takes, seed, own)
    return voices


def enrol_utterances(
    recipe: Recipe, states: Sequence[BranchState], takes: Sequence[Utterance], seed: int, band: Band
) -> list[Voice]:
    """A voice for each label, from takes as `model_input` gives them."""
    groups = {
        label: [takes[index] for index in group]
        for label, group in indices_by(label_of(recipe, take) for take in takes).items()
    }
    seconds = {label: sum(take.seconds for take in own) for label, own in groups.items()}
    learnt = []
    for place, (branch, state) in enumerate(zip(recipe.branches, states, strict=True)):
        with calling(branch.model, "size"):
            size = branch.model.size  # Equinox is slow to bind a method.
            enrollees = [
                _enrollee(size, label, [t.frames[place] for t in own], seconds[label], seed)
                for label, own in groups.items()
            ]
        learnt.append(_train(branch, state.model, enrollees))
    return [
        Voice(*label, seconds[label], bool(band), tuple(b[label] for b in learnt), _qualities(own))
        for label, own in groups.items()
    ]


def _qualities(takes: Sequence[Utterance]) -> dict[str, float]:
    means, seconds = dict.fromkeys(CLEAN, 0.0), sum(take.seconds for take in takes) or 1
    for take in takes:
        for name, value in take.qualities.items():
            means[name] += value * take.seconds / seconds
    return means


def _enrollee(
    size_of: Callable[..., int], label: Label, takes: list[ClipFrames], seconds: float, seed: int
) -> _Enrollee:
    lengths = [len(take) for take in takes]
    try:
        if not any(lengths):
            raise InputError("the feature found no speech")
        size = int(size_of(lengths, seconds))
        if not 0 <= size <= MAX_VOICE_SIZE:
            raise InputError(f"a voice of size {size} is outside the limit of {MAX_VOICE_SIZE}")
    except InputError as error:
        raise InputError(f"cannot enrol {label[0]}: {error}") from error
    return _Enrollee(label, takes, size, seed_bits(seed, *label), sum(lengths))


def _train(branch: Branch, background: Resident, enrollees: list[_Enrollee]) -> dict[Label, Any]:
    voices: dict[Label, Any] = {}
    if branch.model.traceable:
        trained = run_calls(partial(_train_call, background), _calls(branch, enrollees))
    else:
        trained = (_train_eagerly(branch.model, background.tree, each) for each in enrollees)
    with stage("enrol", len(enrollees)) as advance:
        for part in trained:
            voices |= part
            advance(len(part))
    return voices


def _calls(branch: Branch, enrollees: list[_Enrollee]) -> Iterator[tuple[Program, list[_Enrollee]]]:
    model, buckets, total = branch.model, buckets_of(branch), sum(e.frames for e in enrollees)

    def program_for(capacity: int, frames: int) -> Program:
        block = ENROLMENT_BLOCKS * model.block_frames
        return Program(model, "enrol", _enrol_rows, frames, block, frames * capacity)

    by_capacity = indices_by(capacity_for(each.size) for each in enrollees)
    for capacity, places in sorted(by_capacity.items(), reverse=True):
        # A model may pick `capacity` of the frames, padding included.
        lengths = [max(enrollees[p].frames, min(capacity, FRAME_BUCKETS[0])) for p in places]
        for program, rows in plan_calls(lengths, buckets, total, partial(program_for, capacity)):
            yield program, [enrollees[places[row]] for row in rows]


def _train_call(background: Resident, call: tuple[Program, list[_Enrollee]]) -> dict[Label, Any]:
    program, enrollees = call
    count = len(enrollees)
    filled = *enrollees, *enrollees[:1] * (program.rows(count) - count)
    labels, takes, sizes, keys, _ = zip(*filled, strict=True)
    rows = stack_takes(takes, program.row_frames, sizes), np.stack(keys)
    stacked = fetch(program(background.placed, rows, count), count)
    _refuse_unusable(program.plugin, stacked)
    return dict(zip(labels, unstack(stacked, count), strict=False))


def _enrol_rows(model: Model, background: Any, rows: tuple[Takes, jax.Array]) -> Any:
    return filtered(jax.vmap, lambda takes, key: model.enrol(background, takes, as_key(key)))(*rows)


def _train_eagerly(model: Model, background: Any, enrollee: _Enrollee) -> dict[Label, Any]:
    takes = as_takes(list(map(np.asarray, enrollee.takes)), enrollee.frames, enrollee.size)
    with computing(), calling(model, "enrol"):
        voice = model.enrol(background, takes, as_key(enrollee.key))
        voice = thaw(jax.tree.map(np.asarray, freeze(voice)))
    _refuse_unusable(model, voice)
    return {enrollee.label: voice}


def _refuse_unusable(model: object, voices: Any) -> None:
    leaves = [leaf for leaf in jax.tree.leaves(voices) if isinstance(leaf, ARRAYS)]
    if not leaves or any(np.isnan(leaf).any() for leaf in leaves):
        fault = "NaN; floor what it divides by or takes the log of" if leaves else "no arrays"
        raise PluginError(f"{type(model).__name__}.enrol returned {fault}")
