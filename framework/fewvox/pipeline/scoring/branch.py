"""Frames and voices → one branch's raw scores, a block of clips by a block of voices at a time."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from fewvox.core.errors import PluginError
from fewvox.core.sequences import indices_by
from fewvox.execution.context import on_threads
from fewvox.execution.devices import Devices, current_devices
from fewvox.execution.programs import Program, Work, fetch
from fewvox.interfaces.frames import Frames
from fewvox.interfaces.model import Model
from fewvox.interfaces.plugin import blaming, implements
from fewvox.pipeline.features.padding import as_frames, power_of_two, stack
from fewvox.pipeline.scoring.tiling import Rows, lay_out

TILE_FRAMES = 16
PAIR_TILE_FRAMES = 128
"""Larger, since every row of a trial list brings its own copy of a voice."""
BLOCK_PARAMETERS = 2**17
FEWEST_VOICES, MOST_VOICES = 8, 1024


class Rectangle(NamedTuple):
    """Clips that all meet the same voices. Both are given by position."""

    clips: Sequence[int]
    voices: tuple[int, ...]


class _Block(NamedTuple):
    columns: np.ndarray
    voices: Any


def prepare_rows(model: Model, background: Any, rows: Frames) -> Any:
    return jax.vmap(partial(model.prepare, background))(rows)


def score_rows(model: Model, shared: tuple[Any, Any], rows: Any) -> jax.Array:
    scores = model.score_batch(*shared, rows)
    expected = len(jax.tree.leaves(rows)[0]), len(jax.tree.leaves(shared[1])[0])
    if getattr(scores, "shape", None) != expected:
        raise TypeError("it must return one number; reduce over the frames with frames.average")
    return scores


def score_pair_rows(model: Model, background: Any, rows: tuple[Any, Any]) -> jax.Array:
    return jax.vmap(partial(model.score, background))(*rows)


class BranchScorer:
    """One branch's voices, kept on the devices in blocks once they have been used."""

    def __init__(self, model: Model, background: Any, voices: Sequence[Any]) -> None:
        self.model, self.background, self.voices = model, background, voices
        self._shapes = [tuple(map(np.shape, jax.tree.leaves(voice))) for voice in voices]
        self._placed: dict[tuple[Devices, tuple[int, ...] | None], Any] = {}

    def __reduce__(self) -> tuple:
        return BranchScorer, (self.model, self.background, self.voices)

    def match(self, frames: Sequence[np.ndarray], rectangles: list[Rectangle]) -> np.ndarray:
        """Clips × voices: the scores within the rectangles, and zero elsewhere."""
        scores = np.zeros((len(frames), len(self.voices)), np.float32)
        if not self.model.traceable:
            for clips, voices in rectangles:
                for clip in clips:
                    scores[clip, voices] = self._match_eagerly(frames[clip], voices)
            return self._checked(scores)
        tile = TILE_FRAMES if self.model.framewise else None
        calls = (
            (*call, self._blocks(voices))
            for clips, voices in rectangles
            for call in self._calls(lay_out(frames, clips, tile), score_rows)
        )
        for owners, columns, part in on_threads(
            partial(self._match_call, self._background()), calls
        ):
            scores[np.ix_(owners, columns)] += part
        return self._checked(scores)

    def match_pairs(self, frames: Sequence[np.ndarray], wanted: np.ndarray) -> np.ndarray:
        """Clips × voices: the scores where `wanted` is true, and zero elsewhere."""
        clips = np.flatnonzero(wanted.any(1)).tolist()
        if not self.model.traceable:
            named = [Rectangle([clip], tuple(wanted[clip].nonzero()[0])) for clip in clips]
            return self.match(frames, named)
        scores = np.zeros(wanted.shape, np.float32)
        tile = PAIR_TILE_FRAMES if self.model.framewise else None
        calls = self._calls(lay_out(frames, clips, tile), score_pair_rows)
        for parts in on_threads(partial(self._match_pairs_call, self._background(), wanted), calls):
            for places, part in parts:
                np.add.at(scores, places, part)
        return self._checked(scores)

    def work(self, step: Any, row_frames: int) -> Work:
        """One of this module's steps, on rows of that length."""
        method = "prepare" if step is prepare_rows else "score"
        return Work(step, self.model, method, row_frames, self.model.block_frames)

    def _calls(
        self, layouts: Iterator[Rows], step: Any
    ) -> Iterator[tuple[Program | None, Program, Rows]]:
        for rows in layouts:
            score = Program(self.work(step, rows.row_frames))
            prepares = implements(self.model, Model, "prepare")
            prepare = Program(self.work(prepare_rows, rows.row_frames)) if prepares else None
            for call in rows.calls(score.rows):
                yield prepare, score, call

    def _match_call(self, background: Any, call: tuple) -> tuple[np.ndarray, ...]:
        prepare, score, rows, blocks = call
        count = len(rows.clips)
        clips = rows.padded(score.rows)
        if prepare:
            clips = prepare(background, clips, count)
        elif len(blocks) > 1:
            clips = jax.device_put(score.devices.shard(clips))
        running = [score((background, block.voices), clips, count) for block in blocks]
        scores = np.hstack(
            [
                fetch(result, count)[:, : len(block.columns)]
                for block, result in zip(blocks, running, strict=True)
            ]
        )
        owners, firsts = np.unique(rows.clips, return_index=True)
        columns = np.concatenate([block.columns for block in blocks])
        return owners, columns, np.add.reduceat(scores * rows.weights[:, None], firsts)

    def _match_pairs_call(self, background: Any, wanted: np.ndarray, call: tuple) -> list[tuple]:
        prepare, score, rows = call
        clips = rows.padded(score.rows)
        if prepare:
            clips = fetch(prepare(background, clips, len(rows.clips)), score.rows)
        pair_rows, pair_voices = wanted[rows.clips].nonzero()
        parts = []
        for places in indices_by(self._shapes[voice] for voice in pair_voices).values():
            for start in range(0, len(places), score.rows):
                chosen = places[start : start + score.rows]
                row, voice = pair_rows[chosen], pair_voices[chosen]
                voices = stack([self.voices[index] for index in voice], score.rows)
                gather = partial(np.take, indices=np.resize(row, score.rows), axis=0)
                scores = score(background, (voices, jax.tree.map(gather, clips)), len(row))
                parts.append(
                    ((rows.clips[row], voice), fetch(scores, len(row)) * rows.weights[row])
                )
        return parts

    def _match_eagerly(self, values: np.ndarray, voices: tuple[int, ...]) -> list[float]:
        with blaming(self.model, "prepare"):
            clip = self.model.prepare(self.background, as_frames(values, np.array(len(values))))
        with blaming(self.model, "score"):
            return [float(self.model.score(self.background, self.voices[v], clip)) for v in voices]

    def _background(self) -> Any:
        devices = current_devices()
        if (devices, None) not in self._placed:
            self._placed[devices, None] = devices.replicate(self.background)
        return self._placed[devices, None]

    def _blocks(self, voices: tuple[int, ...]) -> list[_Block]:
        devices = current_devices()
        if (devices, voices) not in self._placed:
            blocks = []
            for shapes, places in indices_by(self._shapes[voice] for voice in voices).items():
                columns = np.array(voices)[places]
                width = _block_width(len(places), sum(int(np.prod(shape)) for shape in shapes))
                for start in range(0, len(columns), width):
                    part = columns[start : start + width]
                    stacked = stack([self.voices[column] for column in part], width)
                    blocks.append(_Block(part, devices.replicate(stacked)))
            self._placed[devices, voices] = blocks
        return self._placed[devices, voices]

    def _checked(self, scores: np.ndarray) -> np.ndarray:
        if not np.isfinite(scores).all():
            raise PluginError(
                f"{type(self.model).__name__}.score returned NaN or infinity; "
                "floor what it divides by or takes the log of"
            )
        return scores


def _block_width(voices: int, parameters: int) -> int:
    """Voices in a block: as many as keep it in cache, rounded so that few shapes occur."""
    most = min(
        max(power_of_two(BLOCK_PARAMETERS // max(parameters, 1) + 1) // 2, FEWEST_VOICES),
        MOST_VOICES,
    )
    rounded = -(-voices // FEWEST_VOICES) * FEWEST_VOICES if voices <= 64 else power_of_two(voices)
    return min(most, rounded)
