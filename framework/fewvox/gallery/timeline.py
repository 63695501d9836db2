"""Who speaks when: each half second is identified from the two seconds around it."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from statistics import mode
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fewvox.audio import stream_audio
from fewvox.audio.activity import BLOCK_SECONDS
from fewvox.audio.chunks import ChunkMixer
from fewvox.core.clips import Clip
from fewvox.core.errors import InputError
from fewvox.core.limits import MAX_SAMPLE_RATE, MIN_SAMPLE_RATE
from fewvox.diarization.strangers import LiveStrangers
from fewvox.diarization.windows import WindowEmbedder
from fewvox.gallery.results import Identification, Turn, rounded
from fewvox.gallery.takes import is_pipe
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.features.decoding import active_blocks
from fewvox.registry.recipes.recipe import Recipe

STEP_BLOCKS, CONTEXT_BLOCKS = 50, 75
"""A step, and what is heard on each side of it, in blocks of 10 ms."""
MIXED_BLOCKS = math.gcd(STEP_BLOCKS, CONTEXT_BLOCKS)
"""Channels are mixed this much at a time, which keeps no window waiting."""
FEWEST_ACTIVE_BLOCKS = 5
VOTERS = 2
"""Steps on each side that vote on a step's speaker, which removes flickers."""
LONGEST_PAUSE_SECONDS = 1.0
STEPS_AT_ONCE = 128
UNHEARD = -1
"""The voice of a stranger's window that could not be embedded."""


class _Step(NamedTuple):
    start: float
    end: float
    speaker: str | None
    score: float
    stranger: int = UNHEARD


class Listener:
    """Turns from a stream, in constant memory. How it is cut into chunks makes no difference."""

    def __init__(
        self,
        identify: Callable[[Corpus], list[Identification]],
        sample_rate: int,
        recipe: Recipe,
        strangers: LiveStrangers,
    ) -> None:
        """Internal: `Gallery.listen` makes one."""
        if not MIN_SAMPLE_RATE <= sample_rate <= MAX_SAMPLE_RATE:
            raise InputError(f"the sample rate cannot be {sample_rate} Hz")
        self.sample_rate, self._identify, self._detector = sample_rate, identify, recipe.detector
        self._embed, self._strangers = WindowEmbedder(recipe), strangers
        self._block = round(BLOCK_SECONDS * sample_rate)
        self._step, self._context = STEP_BLOCKS * self._block, CONTEXT_BLOCKS * self._block
        self._mixer = ChunkMixer(sample_rate, MIXED_BLOCKS * self._block)
        self._buffer = np.zeros(0, np.float32)
        self._dropped = self._next = 0
        self._recent: deque[_Step | None] = deque([None] * 2 * VOTERS, maxlen=2 * VOTERS + 1)
        self._steps_in_turn = 0
        self.current: Turn | None = None
        """The turn that has not ended yet, about two seconds behind the audio."""

    def feed(self, samples: ArrayLike) -> list[Turn]:
        """Takes the next samples, samples × channels or channels × samples, and returns the turns
        that have ended. Every chunk must have the same channels, on the same axis."""
        return self._hear(self._mixer.mix(samples))

    def finish(self) -> list[Turn]:
        """Ends the stream, and returns the last turns."""
        turns = self._hear(self._mixer.finish()) + self._advance(self._heard)
        for _ in range(VOTERS):
            turns += self._vote(None)
        return turns + self._close()

    @property
    def _heard(self) -> int:
        return self._dropped + len(self._buffer)

    def _hear(self, mixed: Iterator[np.ndarray]) -> list[Turn]:
        turns = []
        while parts := list(islice(mixed, STEPS_AT_ONCE * STEP_BLOCKS // MIXED_BLOCKS)):
            self._buffer = np.concatenate([self._buffer, *parts])
            turns += self._advance(self._heard - self._step - self._context + 1)
        return turns

    def _advance(self, limit: int) -> list[Turn]:
        starts = range(self._next, limit, self._step)
        spoken = {start: found for start in starts if (found := self._window(start))}
        corpus = Corpus(clip for clip, _ in spoken.values())
        answers = self._identify(corpus) if spoken else []
        scored = {row: answer for row, answer in enumerate(answers) if answer.score is not None}
        windows = self._embed(corpus, [row for row, answer in scored.items() if not answer.speaker])
        turns, rows = [], {start: row for row, start in enumerate(spoken)}
        for start in starts:
            self._next, step = start + self._step, None
            if (row := rows.get(start, -1)) in scored:
                stranger = self._strangers.number(windows[row]) if row in windows else UNHEARD
                step = _Step(
                    *spoken[start][1], scored[row].speaker, scored[row].score or 0, stranger
                )
            turns += self._vote(step)
        keep = max(self._next - self._context, 0)
        self._buffer, self._dropped = self._buffer[keep - self._dropped :], keep
        return turns

    def _window(self, start: int) -> tuple[Clip, tuple[float, float]] | None:
        """The audio around a step, and when the step's own sound starts and ends."""
        first = max(start - self._context, 0)
        stop = start + self._step + self._context
        samples = self._buffer[first - self._dropped : stop - self._dropped]
        try:
            active = first + self._block * active_blocks(self._detector, samples, self.sample_rate)
        except InputError:
            return None
        own = active[(active >= start) & (active < start + self._step)]
        if len(own) < FEWEST_ACTIVE_BLOCKS:
            return None
        span = int(own[0]) / self.sample_rate, int(own[-1] + self._block) / self.sample_rate
        return Clip("window", samples=samples, sample_rate=self.sample_rate), span

    def _vote(self, newest: _Step | None) -> list[Turn]:
        self._recent.append(newest)
        if not (step := self._recent[VOTERS]):
            now = self._next / self.sample_rate - VOTERS * STEP_BLOCKS * BLOCK_SECONDS
            return self._close() if self._has_paused(now) else []
        # A tie goes to whoever was counted first: the step's own speaker.
        voters = [step, *(voter for voter in self._recent if voter and voter is not step)]
        speaker = mode(voter.speaker for voter in voters)
        voices = (self._strangers.latest(voter.stranger) for voter in voters if not voter.speaker)
        label = speaker or self._strangers.label(mode(voices))
        ended = []
        if self._has_paused(step.start) or (self.current and self.current.label != label):
            ended = self._close()
        turn = self.current or Turn(step.start, step.end, speaker, 0, label)
        self._steps_in_turn += 1
        mean = turn.score + (step.score - turn.score) / self._steps_in_turn
        self.current = replace(turn, end=step.end, score=mean)
        return ended

    def _has_paused(self, now: float) -> bool:
        return bool(self.current and now - self.current.end > LONGEST_PAUSE_SECONDS)

    def _close(self) -> list[Turn]:
        turn, self.current, self._steps_in_turn = self.current, None, 0
        return [turn] if turn else []


def follow(clip: Clip, listener: Listener) -> Iterator[Turn]:
    """The turns of a clip, timed from the start of its recording. A pipe is answered live."""
    batch = 0 if is_pipe(clip) else STEPS_AT_ONCE * STEP_BLOCKS * BLOCK_SECONDS

    def heard() -> Iterator[Turn]:
        blocks: list[np.ndarray] = []
        waiting = 0
        for block in stream_audio(clip, listener.sample_rate):
            blocks.append(block)
            if (waiting := waiting + len(block)) >= batch * listener.sample_rate:
                yield from listener.feed(np.concatenate(blocks))
                blocks, waiting = [], 0
        if blocks:
            yield from listener.feed(np.concatenate(blocks))
        yield from listener.finish()

    for turn in heard():
        start, end = (round(clip.start + time, 3) for time in (turn.start, turn.end))
        yield replace(turn, start=start, end=end, score=rounded(turn.score))
