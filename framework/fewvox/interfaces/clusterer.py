"""The Clusterer interface: a recording's segments in, a speaker for each out."""

from abc import abstractmethod
from typing import Annotated

import equinox as eqx
import numpy as np
from jaxtyping import Int

from fewvox.interfaces.plugin import Plugin, setting
from fewvox.interfaces.segments import Segments


class Clusterer(Plugin):
    """The step of diarization that decides how many people speak, and which segments are whose.

    Groups are one voice if they have no `Groups.margins` over `threshold` × `Segments.spread`.
    The threshold also decides whether a stranger is one who was heard before.
    """

    threshold: Annotated[
        float, setting("The distance between two people's voices, at least; less finds more", 0, 4)
    ] = eqx.field(default=0.53, kw_only=True)

    @abstractmethod
    def cluster(self, segments: Segments, speakers: int | None) -> Int[np.ndarray, " segments"]:
        """A number for each segment, equal for those of one speaker. There are at least two
        segments, and no fewer than `speakers`, if that is known. It runs on the host."""
