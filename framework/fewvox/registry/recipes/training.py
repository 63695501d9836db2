"""A recipe's `[training]` table."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec

from fewvox.audio.augmentation import CropAugmentation, Share
from fewvox.registry.recipes.settings import converted


class Training(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A recipe's `[training]` table: how `fewvox train` trains its network."""

    steps: Annotated[int, msgspec.Meta(ge=1, le=100_000_000)] = 2000
    """Steps of the optimiser, which `--steps` overrides."""
    batch: Annotated[int, msgspec.Meta(ge=2, le=65_536)] = 64
    """Crops in a step, over all the devices."""
    crops_per_speaker: Annotated[int, msgspec.Meta(ge=1, le=64)] = 1
    """So many neighbours in a batch are of one speaker, for a loss that compares crops."""
    seconds: Annotated[float, msgspec.Meta(ge=0.25, le=10)] = 2.0
    """The length of a crop."""
    optimiser: Literal["adamw", "muon"] = "adamw"
    """Muon takes the module's matrices, and leaves the rest to AdamW."""
    learning_rate: Annotated[float, msgspec.Meta(gt=0, le=1)] = 2e-3
    """The peak. It rises over the first twentieth of the steps, and falls over the last half."""
    weight_decay: Annotated[float, msgspec.Meta(ge=0, le=10)] = 0.05
    """Decoupled, and only of matrices and kernels."""
    margin: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.2
    """The loss's margin, in radians. It rises from zero over the first quarter of the steps."""
    masking: Share = 0.1
    """The greatest share of a crop's frames, and of their columns, that is masked."""
    frozen: tuple[str, ...] = ()
    """Parts of the module that keep their weights, such as `"blocks.0"`."""
    augmentation: CropAugmentation = CropAugmentation()


def merged(*tables: Mapping[str, Any]) -> Training:
    """The settings in those tables, of which later ones win."""
    settings = {name: value for table in tables for name, value in table.items()}
    parts = [table.get("augmentation", {}) for table in tables]
    if all(isinstance(part, Mapping) for part in parts):
        settings["augmentation"] = {name: value for part in parts for name, value in part.items()}
    return converted(settings, Training, "training.")
