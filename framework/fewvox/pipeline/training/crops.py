"""The background's speech as minibatches of random crops, each made when it is needed."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from fewvox.audio import decode_audio
from fewvox.audio.acoustics import at_speed
from fewvox.audio.augmentation import Augmentation
from fewvox.core.bands import Band
from fewvox.core.clips import Clip
from fewvox.core.errors import InputError
from fewvox.core.parallel import on_threads
from fewvox.core.seeds import seed_bits
from fewvox.core.sequences import indices_by, numbered
from fewvox.execution.batching import current_batching, power_of_two
from fewvox.execution.context import changed
from fewvox.execution.devices import current_devices
from fewvox.interfaces.feature import Feature, for_band
from fewvox.interfaces.training import Batch, Batches
from fewvox.pipeline.features.corpus import Corpus
from fewvox.pipeline.features.decoding import decoding_rate
from fewvox.pipeline.features.frames import ClipFrames, pad, with_mask
from fewvox.pipeline.features.transforms import FittedTransforms, transformed

SHORTEST_SECONDS = 0.1
MOST_DRAWS = 200
"""A crop that holds no speech is drawn again from the same speaker, up to so many times."""


class Crops(Batches):
    """`speech` must be analysed, and hold only usable clips."""

    def __init__(
        self,
        speech: Corpus,
        feature: Feature,
        transforms: FittedTransforms,
        augmentation: Augmentation | None,
        band: Band,
        seed: int,
    ) -> None:
        self._feature, self._transforms, self._band, self._seed = feature, transforms, band, seed
        self._augmentation = augmentation or Augmentation(copies=0)
        self._clips, self._detector = speech.clips, speech.detector
        self._facts: Any = speech.facts
        names = (clip.speaker or index for index, clip in enumerate(self._clips))
        self._by_speaker = list(indices_by(names).values())
        self._texts = numbered(clip.text for clip in self._clips)
        self.speakers = len(self._by_speaker) * len(self._augmentation.speeds)

    def stream(self, size: int, seconds: float, start: int = 0) -> Iterator[Batch]:
        if size < 1 or start < 0 or not seconds >= SHORTEST_SECONDS:
            raise ValueError(f"a stream needs size ≥ 1, seconds ≥ {SHORTEST_SECONDS} and start ≥ 0")
        return on_threads(partial(self._batch, size, seconds), count(start), threads=2)

    @changed(stopwatch=None, progress=None)
    def _batch(self, size: int, seconds: float, number: int) -> Batch:
        random = np.random.default_rng(seed_bits(self._seed, "batch", number))
        classes = random.integers(self.speakers, size=size, dtype=np.int32)
        sources = np.zeros(size, int)
        found: dict[int, ClipFrames] = {}
        for _ in range(MOST_DRAWS):
            if not (rows := [row for row in range(size) if row not in found]):
                break
            drawn = [self._crop(int(classes[row]), seconds, random) for row in rows]
            sources[rows], crops = zip(*drawn, strict=True)
            spoken = Corpus(crops, self._detector).extract_spoken([self._feature], self._band)
            frames = transformed(self._transforms, [clip.frames[0] for clip in spoken.values()])
            found |= {
                rows[place]: own for place, own in zip(spoken, frames, strict=True) if len(own)
            }
        else:
            raise InputError(f"crops of {seconds:g} s of the background hold no speech")
        labels: Any = classes, self._texts[sources]
        batch = Batch(self._padded([found[row] for row in range(size)], seconds), *labels)
        devices = current_devices()
        is_shardable = not devices.is_plain_cpu and size % devices.mesh.size == 0
        return devices.shard(batch) if is_shardable else devices.on_first(batch)

    def _crop(self, label: int, seconds: float, random: np.random.Generator) -> tuple[int, Clip]:
        """The index of a clip of that class, and a stretch of it. Only the stretch is decoded."""
        augmentation, rate = self._augmentation, decoding_rate([self._feature])
        speaker, speed = divmod(int(label), len(augmentation.speeds))
        own = self._by_speaker[speaker]
        weights = np.array([self._facts[index].speech_seconds for index in own])
        index = own[random.choice(len(own), p=weights / weights.sum())]
        clip, heard = self._clips[index], seconds * augmentation.speeds[speed]
        if (spare := self._facts[index].duration - heard) > 0:
            start = clip.start + random.uniform(0, spare)
            clip = replace(clip, start=start, end=start + heard)
        samples = at_speed(decode_audio(clip, rate), rate, augmentation.speeds[speed])
        if random.integers(1 + augmentation.copies):
            samples = augmentation.degrade(samples, rate, random, self._band)
        return index, Clip(clip.id, samples=samples, sample_rate=rate)

    def _padded(self, crops: list[ClipFrames], seconds: float) -> Any:
        """To a length that holds for the whole stream, so that a training step compiles once."""
        hop = None if self._transforms else for_band(self._feature, self._band).frame_seconds()
        length = max(round(seconds / hop), 1) if hop else power_of_two(max(map(len, crops)))
        crops = [crop[:length] for crop in crops]
        length = current_batching().padded(length, buckets=[length], total=0)
        values = pad(crops, range(0, len(crops) * length, length), (len(crops), length))
        return with_mask(values, [len(crop) for crop in crops])
