"""Calling a model's methods one voice and one clip at a time, with chosen padding."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from fewvox.core.seeds import seed_bits
from fewvox.execution.compiled import compiled
from fewvox.interfaces.model import Model
from fewvox.interfaces.plugin import blaming
from fewvox.pipeline.features import padding
from fewvox.pipeline.features.corpus import Utterance

Spoken = Sequence[Utterance]


class Harness:
    """Traces each method anew. `stretch` multiplies the padded length that the pipeline uses."""

    def __init__(self, model: Model, speakers: Sequence[Spoken]) -> None:
        self.model = model
        # Every voice gets the shape of the largest, so that each method compiles once.
        self._enrolment_frames = max(map(_frame_count, speakers))
        self._capacity = padding.capacity_for(max(map(self._size, speakers)))
        self._enrol, self._prepare, self._score, self._score_batch = map(
            self._method, ("enrol", "prepare", "score", "score_batch")
        )

    def fit_background(self, clips: Spoken, stretch: int = 1, seed: int = 0) -> Any:
        takes = padding.as_takes(
            _frames(clips), stretch * padding.frame_bucket(_frame_count(clips))
        )
        speakers = np.unique([clip.speaker or "" for clip in clips], return_inverse=True)[1]
        with blaming(self.model, "fit_background"):
            takes, speakers, texts = jax.device_put((takes, speakers, 0 * speakers))
            state = self.model.fit_background(takes, speakers, texts, _key(seed))
            return jax.device_get(jax.device_put(state) if self.model.traceable else state)

    def enrol(self, background: Any, clips: Spoken, stretch: int = 1, seed: int = 0) -> Any:
        length = self._padded(_frame_count(clips), self._enrolment_frames, stretch)
        takes = padding.as_takes(_frames(clips), length, self._size(clips))
        takes = replace(takes, capacity=self._capacity)
        return jax.device_get(self._enrol(background, takes, _key(seed)))

    def score(self, background: Any, voice: Any, clip: np.ndarray, stretch: int = 1) -> Any:
        return self._score(background, voice, self._prepared(background, clip, stretch))

    def scores(
        self, background: Any, voices: Sequence[Any], clips: Sequence[np.ndarray], stretch: int = 1
    ) -> np.ndarray:
        """Clips × voices, a pair at a time."""
        return np.array(
            [[self.score(background, voice, clip, stretch) for voice in voices] for clip in clips]
        )

    def scores_at_once(
        self, background: Any, voices: Sequence[Any], clips: Sequence[np.ndarray]
    ) -> Any:
        """Clips × voices, from `score_batch`."""
        prepared = [self._prepared(background, clip, 1) for clip in clips]
        return self._score_batch(
            background, padding.stack(voices, len(voices)), padding.stack(prepared, len(clips))
        )

    def _prepared(self, background: Any, clip: np.ndarray, stretch: int) -> Any:
        values, lengths = padding.pad_rows([clip], 1, self._padded(len(clip), len(clip), stretch))
        return self._prepare(background, padding.as_frames(values[0], lengths[0]))

    def _padded(self, frames: int, longest: int, stretch: int) -> int:
        return stretch * padding.frame_bucket(longest) if self.model.traceable else frames

    def _size(self, clips: Spoken) -> int:
        lengths = [len(frames) for frames in _frames(clips)]
        with blaming(self.model, "size"):
            return int(self.model.size(lengths, sum(clip.seconds for clip in clips)))

    def _method(self, name: str) -> Callable[..., Any]:
        def method(*arguments: Any) -> Any:
            return getattr(self.model, name)(*arguments)

        return blaming(self.model, name)(compiled(method) if self.model.traceable else method)


def _frames(clips: Spoken) -> list[np.ndarray]:
    return [clip.frames[0] for clip in clips]


def _frame_count(clips: Spoken) -> int:
    return sum(map(len, _frames(clips)))


def _key(seed: int) -> jax.Array:
    return padding.as_key(seed_bits(seed))
