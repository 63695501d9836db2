"""Agglomerative clustering."""

import numpy as np

from fewvox import Clusterer, Segments
from fewvox_plugins.clusterers.merging import fine_groups, merged


class Agglomerative(Clusterer):
    """Merges the nearest segments, and then the nearest groups, until all are distinct voices."""

    def cluster(self, segments: Segments, speakers: int | None) -> np.ndarray:
        labels = fine_groups(segments, speakers or 2)
        return merged(segments, labels, self.threshold, speakers)
