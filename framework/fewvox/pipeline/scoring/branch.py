"""Frames and voices → one branch's raw scores: blocks of clips × voices, or listed pairs."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import jax
import numpy as np

from fewvox.core.errors import PluginError
from fewvox.core.pytrees import filtered, leading_size, map_arrays, stack
from fewvox.core.sequences import indices_by, numbered, ranks_within
from fewvox.execution.batching import current_batching, quarter_octave
from fewvox.execution.devices import Resident, current_devices
from fewvox.execution.programs import Program, Step, fetch, run_calls
from fewvox.interfaces.frames import Frames
from fewvox.interfaces.model import Model
from fewvox.interfaces.plugin import calling, implements
from fewvox.pipeline.features.frames import ClipFrames, with_mask
from fewvox.pipeline.features.rows import Rows, buckets_of, tiled_rows, whole_rows
from fewvox.pipeline.scoring.pooling import clip_means
from fewvox.registry.recipes.recipe import Branch

TILE_FRAMES = 16
PAIR_TILE_FRAMES = 128
"""Larger, since every row of a trial list reads its own voice."""


class Rectangle(NamedTuple):
    """Clips that all meet the same voices. Both are given by position."""

    clips: Sequence[int]
    voices: tuple[int, ...]


class _Block(NamedTuple):
    """Voices of one shape, stacked and padded on the devices."""

    columns: np.ndarray
    voices: Any


class BranchScorer:
    """One branch's voices. They are sent to the devices once, when they are first scored."""

    def __init__(self, branch: Branch, background: Resident, voices: Sequence[Any]) -> None:
        self.branch, self.model = branch, branch.model
        self.background, self.voices = background, voices
        shapes = [tuple(map(np.shape, jax.tree.leaves(voice))) for voice in voices]
        self._shapes = numbered(shapes)
        self._parameters = [sum(map(math.prod, shape)) for shape in dict.fromkeys(shapes)]
        self._blocks: dict[tuple, list[_Block]] = {}

    def __reduce__(self) -> tuple:
        return BranchScorer, (self.branch, self.background, self.voices)

    def score(self, frames: Sequence[ClipFrames], rectangles: list[Rectangle]) -> np.ndarray:
        """Clips × voices: the scores within the rectangles, and zero elsewhere."""
        scores = np.zeros((len(frames), len(self.voices)), np.float32)
        if not self.model.traceable:
            for clips, voices in rectangles:
                for clip in clips:
                    scores[clip, voices] = self._score_eagerly(frames[clip], voices)
            return self._checked(scores)
        calls = (
            (call, self._blocks_of(voices))
            for clips, voices in rectangles
            for call in self._calls(frames, clips, TILE_FRAMES)
        )
        for owners, columns, part in run_calls(lambda call: self._score_blocks(*call), calls):
            scores[np.ix_(owners, columns)] += part
        return self._checked(scores)

    def score_pairs(
        self, frames: Sequence[ClipFrames], clips: np.ndarray, voices: np.ndarray
    ) -> np.ndarray:
        """The score of each pair. They must be sorted by clip."""
        scores = np.zeros(len(clips), np.float32)
        edges, used = clips.searchsorted(np.arange(len(frames) + 1)), np.unique(clips).tolist()
        if not self.model.traceable:
            for clip in used:
                own = slice(edges[clip], edges[clip + 1])
                scores[own] = self._score_eagerly(frames[clip], voices[own])
            return self._checked(scores)
        run = partial(self._score_listed, self._blocks_of(None), edges, voices)
        for parts in run_calls(run, self._calls(frames, used, PAIR_TILE_FRAMES)):
            for pairs, part in parts:
                np.add.at(scores, pairs, part)
        return self._checked(scores)

    def _calls(
        self, frames: Sequence[ClipFrames], clips: Sequence[int], tile: int
    ) -> Iterator[Rows]:
        program_for = partial(self._program, "score", _score_rows, frames[clips[0]].shape[1])
        if self.model.framewise and current_batching().tiles:
            return tiled_rows(frames, clips, program_for(tile))
        return whole_rows(frames, clips, self._buckets, program_for)

    def _program(self, method: str, step: Step, width: int, row_frames: int) -> Program:
        """For its memory, a model is taken to set each frame against each of a voice's vectors."""
        floats = row_frames * max(width, max(self._parameters) // width)
        return Program(self.model, method, step, row_frames, self.model.block_frames, floats)

    def _prepared(self, rows: Rows) -> Any:
        clips = rows.padded()
        if not implements(self.model, Model, "prepare"):
            return clips
        program = self._program("prepare", _prepare_rows, rows.width, rows.program.row_frames)
        return program(self.background.placed, clips, len(rows.clips))

    def _score_blocks(self, rows: Rows, blocks: list[_Block]) -> tuple[np.ndarray, ...]:
        program, clips = rows.program, self._prepared(rows)
        if len(blocks) > 1 and current_devices().is_plain_cpu:
            clips = current_devices().replicate(clips)  # Or else each block would copy them.
        clips = current_devices().shard(clips)
        count, results = len(rows.clips), []
        for block in blocks:
            floats = program.rows(count) * program.row_floats
            step = current_batching().voices_at_once(leading_size(block.voices), floats)
            results.append(program((self.background.placed, block.voices), clips, count, step))
        owners, means = clip_means(rows, results)
        parts = [part[:, : len(block.columns)] for block, part in zip(blocks, means, strict=True)]
        return owners, np.concatenate([block.columns for block in blocks]), np.hstack(parts)

    def _score_listed(
        self, blocks: list[_Block], edges: np.ndarray, voices: np.ndarray, rows: Rows
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Only indices travel for each pair: its row and its voice are gathered on the device."""
        clips = current_devices().replicate(self._prepared(rows))
        counts = np.diff(edges)[rows.clips]
        pair_rows = np.arange(len(counts)).repeat(counts)
        pairs = edges[rows.clips].repeat(counts) + ranks_within(counts)
        # A pair is as large as its voice, or as what `prepare` has left of its frames.
        floats = sum(map(np.size, jax.tree.leaves(clips))) // leading_size(clips)
        frames = min(max(floats, *self._parameters) // rows.width + 1, rows.program.row_frames)
        program, parts = self._program("score", _score_pairs, rows.width, frames), []
        for shape, block in enumerate(blocks):
            shared = self.background.placed, block.voices, clips
            places = np.flatnonzero(self._shapes[voices[pairs]] == shape)
            for start in range(0, len(places), program.most_rows):
                chosen = places[start : start + program.most_rows]
                indices = block.columns.searchsorted(voices[pairs[chosen]]), pair_rows[chosen]
                padded = [np.resize(np.int32(each), program.rows(len(chosen))) for each in indices]
                scores = fetch(program(shared, padded, len(chosen)), len(chosen))
                parts.append((pairs[chosen], scores * rows.weights[indices[1]]))
        return parts

    def _score_eagerly(self, frames: ClipFrames, voices: Iterable[int]) -> list[float]:
        background = self.background.tree
        with calling(self.model, "prepare"):
            clip = self.model.prepare(background, with_mask(np.asarray(frames), len(frames)))
        with calling(self.model, "score"):
            return [_number(self.model.score(background, self.voices[v], clip)) for v in voices]

    def _blocks_of(self, voices: tuple[int, ...] | None) -> list[_Block]:
        """Those voices in blocks of the device's size, or with None all, in one for each shape."""
        devices, batching = current_devices(), current_batching()
        if (key := (devices, batching, voices)) not in self._blocks:
            chosen, blocks = np.array(voices or range(len(self.voices))), []
            for shape, places in indices_by(self._shapes[chosen].tolist()).items():
                count, parameters = len(places), self._parameters[shape]
                width = batching.voices(count, parameters) if voices else quarter_octave(count, 64)
                for columns in np.split(chosen[places], range(width, count, width)):
                    stacked = stack([self.voices[column] for column in columns], width)
                    blocks.append(_Block(columns, devices.replicate(stacked)))
            self._blocks[key] = blocks
        return self._blocks[key]

    @cached_property
    def _buckets(self) -> tuple[int, ...]:
        return buckets_of(self.branch)

    def _checked(self, scores: np.ndarray) -> np.ndarray:
        if not np.isfinite(scores).all():
            raise PluginError(
                f"{type(self.model).__name__}.score returned NaN or infinity; "
                "floor what it divides by or takes the log of"
            )
        return scores


def _prepare_rows(model: Model, background: Any, rows: Frames) -> Any:
    return filtered(jax.vmap, partial(model.prepare, background))(rows)


def _score_rows(model: Model, step: int, shared: tuple[Any, Any], rows: Any) -> jax.Array:
    """Rows × voices, taking `step` voices at a time to bound the memory."""
    background, voices = shared

    def of_voices(some: Any) -> jax.Array:
        scores, expected = model.score_batch(background, some, rows), (leading_size(rows), step)
        if (shape := getattr(scores, "shape", None)) == expected:
            return scores
        if implements(model, Model, "score_batch"):
            raise TypeError(
                f"score_batch must return [clips, voices], {expected} here, not {shape}"
            )
        raise TypeError(_ONE_NUMBER)

    def of_step(first: jax.Array) -> jax.Array:
        return of_voices(map_arrays(lambda x: jax.lax.dynamic_slice_in_dim(x, first, step), voices))

    if (count := leading_size(voices)) == step:
        return of_voices(voices)
    return jax.lax.map(of_step, np.arange(0, count, step)).swapaxes(0, 1).reshape(-1, count)


def _score_pairs(model: Model, shared: tuple[Any, Any, Any], rows: list[jax.Array]) -> jax.Array:
    background, voices, clips = shared
    pairs = map_arrays(lambda x: x[rows[0]], voices), map_arrays(lambda x: x[rows[1]], clips)
    scores = filtered(jax.vmap, partial(model.score, background))(*pairs)
    if getattr(scores, "shape", None) != rows[0].shape:
        raise TypeError(_ONE_NUMBER)
    return scores


_ONE_NUMBER = "it must return one number; reduce over the frames with frames.average"


def _number(score: Any) -> float:
    if np.size(score) != 1:
        raise TypeError(_ONE_NUMBER)
    return float(score)
