"""A clip's frames as one embedding, for the parts that compare or project embeddings.

A network gives a frame for each piece of a clip, whose length is the piece's seconds of speech. So
the direction of the frames' sum is the clip's embedding, and its length says nothing of the voice.
"""

from typing import Annotated

import numpy as np
from jaxtyping import Array, Float, Int

from fewvox import Frames, Takes, setting
from fewvox.kernels import unit
from fewvox_plugins.models.directions import clip_spans

ByDirection = Annotated[
    bool, setting("Read only an input's direction, since a network's length is its duration")
]


def embedding_of(frames: Frames, by_direction: bool) -> Float[Array, " dim"]:
    """The mean of a clip's frames, or its direction."""
    return unit(frames.mean()) if by_direction else frames.mean()


def background_embeddings(
    frames: Takes, speakers: Int[Array, " clips"], by_direction: bool
) -> tuple[Float[np.ndarray, "clips dim"], Int[np.ndarray, " clips"]]:
    """`embedding_of` each clip that has frames, in float64 on the host, and each one's speaker."""
    clips, starts, lengths = clip_spans(frames)
    sums = np.asarray(frames.values)[: lengths.sum()].astype(np.float64)
    if len(sums) > len(clips):
        sums = np.add.reduceat(sums, starts)
    divisors = np.sqrt(np.vecdot(sums, sums) + 1e-20) if by_direction else lengths
    sums /= divisors[:, None]
    return sums, np.asarray(speakers)[clips]
