"""What a training run reports."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec


class Point(msgspec.Struct):
    """A measurement, taken after so many steps."""

    step: int
    value: float


class History(msgspec.Struct):
    """Internal: a run so far."""

    step: int = 0
    timed_steps: int = 0
    seconds: float = 0.0
    losses: list[Point] = []
    eers: list[Point] = []
    pending: list[float] = []
    """The losses since the last point."""


@dataclass(frozen=True)
class TrainingRun:
    """What `train` returns."""

    recipe: Path
    """The recipe with the trained weights, which works wherever a recipe does."""
    steps: int
    parameters: int
    speakers: int
    """How many it trained on, before speed perturbation."""
    held_out: int
    """How many speakers the validation EER is measured on."""
    speech_seconds: float
    examples_per_second: float
    """Crops a second, with their augmentation, and without compiling or validation."""
    losses: list[Point]
    """The mean loss of the steps since the point before."""
    eers: list[Point]
    """The validation EER, from 0 to 1, before training and after each tenth of it."""

    def to_dict(self) -> dict[str, Any]:
        """What `fewvox train --json` prints."""
        return msgspec.to_builtins(self, enc_hook=str)
