"""Batches of augmented crops. A batch depends only on the seed and its number."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from fewvox.audio.acoustics import Sounds
from fewvox.audio.augmentation import CropAugmentation
from fewvox.audio.crops import Crop, render_crops
from fewvox.core.parallel import on_processes, on_threads
from fewvox.core.seeds import seed_bits
from fewvox.execution.batching import current_batching
from fewvox.registry.recipes.training import Training
from fewvox.trainer.speech import Speaker
from fewvox.trainer.step import MOST_STEPS_AT_ONCE


class Examples(NamedTuple):
    samples: np.ndarray
    classes: np.ndarray


class _Order(NamedTuple):
    """All that another process needs to make a batch."""

    classes: np.ndarray
    crops: list[Crop]
    length: int
    rate: int
    augmentation: CropAugmentation
    sounds: Sounds
    random: np.random.Generator


@dataclass(frozen=True)
class Loader:
    """Each speaker at each of the augmentation's speeds is a class."""

    speakers: Sequence[Speaker]
    training: Training
    sounds: Sounds
    rate: int
    seed: int

    @property
    def classes(self) -> int:
        return len(self.speakers) * len(self.training.augmentation.speeds)

    def batches(self, numbers: Iterable[int]) -> Iterator[Examples]:
        """Random crops. Every second of speech is as likely as any other."""
        ends = np.cumsum([speaker.seconds for speaker in self.speakers])
        speeds = len(self.training.augmentation.speeds)

        def order(number: int) -> _Order:
            random = np.random.default_rng(seed_bits(self.seed, "batch", number))
            count = -(-self.training.batch // self.training.crops_per_speaker)
            speakers = ends.searchsorted(random.uniform(0, ends[-1], count))
            classes = speakers * speeds + random.integers(speeds, size=count)
            repeated = classes.repeat(self.training.crops_per_speaker)
            return self._order(repeated[: self.training.batch], random)

        return _made(map(order, numbers))

    def every_class(self, rounds: int) -> Iterator[Examples]:
        """At least so many crops of each class."""
        random = np.random.default_rng(seed_bits(self.seed, "every class"))
        batches = -(-rounds * self.classes // self.training.batch)
        classes = np.resize(np.arange(self.classes), (batches, self.training.batch))
        return _made(self._order(row, random.spawn(1)[0]) for row in classes)

    def _order(self, classes: np.ndarray, random: np.random.Generator) -> _Order:
        training, augmentation, crops = self.training, self.training.augmentation, []
        for label, own in groupby(classes.tolist()):
            index, place = divmod(label, len(augmentation.speeds))
            speaker, speed = self.speakers[index], augmentation.speeds[place]
            for start in speaker.starts(len(list(own)), training.seconds * speed, random).tolist():
                pitch = augmentation.pitch(random)
                crops.append(
                    Crop(speaker.cut(start, training.seconds * speed * pitch), speed, pitch)
                )
        length, sounds = round(training.seconds * self.rate), self.sounds.some(len(crops), random)
        labels = classes.astype(np.int32)
        return _Order(labels, crops, length, self.rate, augmentation, sounds, random)


def _made(orders: Iterator[_Order]) -> Iterator[Examples]:
    """A CPU's step needs the cores. An accelerator outruns what one interpreter can augment."""
    if processes := current_batching().decoders:
        return on_processes(_make, orders, processes)
    return on_threads(_make, orders, threads=1, ahead=MOST_STEPS_AT_ONCE)


def _make(order: _Order) -> Examples:
    return Examples(render_crops(*order[1:]), order.classes)
