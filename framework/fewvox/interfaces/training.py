"""What models and transforms share: learning from the background's speech, by minibatch."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

import equinox as eqx
from jaxtyping import Array, Int, PRNGKeyArray

from fewvox.interfaces.frames import Frames
from fewvox.interfaces.plugin import Plugin, implements


class Batch(eqx.Module):
    """One minibatch of training crops, on the devices."""

    frames: Frames
    """`[crops, frames, dim]`, after the branch's feature and any earlier transforms."""
    speakers: Int[Array, " crops"]
    """Each crop's class, below `Batches.speakers`."""
    texts: Int[Array, " crops"]
    """Equal for the crops of clips that have the same text."""


class Batches(ABC):
    """The background's speech as an endless stream of random crops.

    Each crop is decoded, augmented as the recipe says, and analysed when it is needed, so memory
    does not grow with the corpus. Speakers are drawn with equal probability.
    """

    speakers: int
    """The number of classes: each speaker at each of the augmentation's speeds."""

    @abstractmethod
    def stream(self, size: int, seconds: float, start: int = 0) -> Iterator[Batch]:
        """Batches of `size` crops of at most `seconds`, from the batch numbered `start`.

        A batch depends only on the seed and its number. So a new stream repeats an earlier one,
        and `start` resumes training from a checkpoint.
        """


class Trainable(Plugin):
    """A part that may learn a state from the background: speech of people who are not enrolled."""

    background_settings: ClassVar[tuple[str, ...] | None] = None
    """The settings that the learnt state depends on; None means all. The others can change
    without training it again."""

    def fit_batches(self, batches: Batches, key: PRNGKeyArray) -> Any:
        """Learns the state by minibatch, in place of the method that takes all frames at once.
        It runs on the host: jit the training step."""
        return None


def fitting_method(part: Trainable) -> str | None:
    """The name of the method by which a part learns from the background, if it has one."""
    interface = next(base for base in type(part).__mro__ if Trainable in base.__bases__)
    names = (name for name in ("fit_batches", "fit_background", "fit") if hasattr(interface, name))
    return next((name for name in names if implements(part, interface, name)), None)
