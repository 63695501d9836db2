"""What the models that score by cosines share."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fewvox import Frames, Takes, kernels


def commonness(
    directions: Float[Array, "*batch dim"], cohort: Float[Array, "others dim"], sharpness: float
) -> Float[Array, "*batch"]:
    """A soft maximum of each direction's cosines with the cohort: log mean exp(β·cos) / β."""
    cosines = kernels.matmul(directions, cohort.T)
    return jnp.log(jnp.exp(sharpness * cosines).mean(-1)) / sharpness


def clip_spans(frames: Takes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each clip that has frames: its number, its first frame and its length."""
    starts = np.flatnonzero(np.asarray(frames.mask) & (np.asarray(frames.position) == 0))
    return np.asarray(frames.take)[starts], starts, np.asarray(frames.length)[starts]


def padded_spans(
    values: np.ndarray, starts: np.ndarray, lengths: np.ndarray, longest: int
) -> Frames:
    """The first `longest` frames of each span, as a batch."""
    mask: Any = np.arange(longest) < lengths[:, None]
    chosen: Any = values[np.where(mask, starts[:, None] + np.arange(longest), 0)]
    return Frames(chosen, mask)


def evenly(count: int, most: int) -> np.ndarray:
    """At most `most` of the numbers below `count`, evenly spaced."""
    return np.linspace(0, count, min(count, most), endpoint=False).astype(int)
