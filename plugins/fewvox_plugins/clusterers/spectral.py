"""Spectral clustering, with the number of speakers from the Laplacian's largest eigengap."""

import math
from typing import Annotated

import numpy as np

from fewvox import Clusterer, Segments, setting
from fewvox_plugins.clusterers.merging import BLOCK_SEGMENTS, consecutive, merged

MOST_SPEAKERS = 30


class Spectral(Clusterer):
    """Cuts the graph of each segment's nearest neighbours, and merges parts that are one voice."""

    neighbours: Annotated[
        float, setting("How many a segment has, as a multiple of the root of all", 0.1, 10)
    ] = 0.5

    def cluster(self, segments: Segments, speakers: int | None) -> np.ndarray:
        from scipy.cluster.hierarchy import cut_tree, linkage

        step = math.ceil(len(segments) / BLOCK_SEGMENTS)
        sample = segments.embeddings[::step]
        values, vectors = np.linalg.eigh(self._laplacian(sample))
        count = min(speakers or int(np.diff(values[: MOST_SPEAKERS + 1]).argmax()) + 1, len(sample))
        labels = cut_tree(linkage(vectors[:, :count], "ward"), count)[:, 0]
        if step > 1:
            centres = (labels == np.arange(count)[:, None]) @ sample
            centres /= np.linalg.norm(centres, axis=1, keepdims=True)
            labels = consecutive((segments.embeddings @ centres.T).argmax(1))
        return merged(segments, labels, self.threshold, speakers)

    def _laplacian(self, embeddings: np.ndarray) -> np.ndarray:
        cosines = embeddings @ embeddings.T
        kept = min(math.ceil(self.neighbours * len(cosines) ** 0.5) + 1, len(cosines))
        links = cosines.clip(0) * (cosines >= np.sort(cosines)[:, -kept, None])
        links = (links + links.T) / 2
        return np.diag(links.sum(1)) - links
