"""VBx: variational Bayes for an HMM whose states are speakers (Landini, Profant, Diez and Burget).

In place of their PLDA, the variances are the same in every direction and come from the recording,
so it needs no training for a new network.
"""

from typing import Annotated

import numpy as np

from fewvox import Clusterer, Segments, setting, speaker_posteriors
from fewvox_plugins.clusterers.merging import consecutive, fine_groups, merged

ROUNDS, LAST_ROUNDS = 5, 2
PRIOR_WEIGHT = 0.1
"""Of a speaker's prior, which is centred on the recording's mean."""
LEAST_SEGMENTS = 0.3
"""A speaker whose posteriors add up to less is dropped."""


class Vbx(Clusterer):
    """Refines an agglomerative grouping with a Bayesian HMM, which drops needless speakers."""

    scale: Annotated[float, setting("Of the log likelihoods, Fa", 0.1, 1000)] = 13.0
    loop: Annotated[
        float, setting("The chance that a speaker goes on where there is no pause", 0, 0.999)
    ] = 0.6

    def cluster(self, segments: Segments, speakers: int | None) -> np.ndarray:
        labels = self._refined(segments, fine_groups(segments, speakers or 2), ROUNDS, speakers)
        labels = merged(segments, labels, self.threshold, speakers)
        return self._refined(segments, labels, LAST_ROUNDS, speakers)

    def _refined(
        self, segments: Segments, labels: np.ndarray, rounds: int, speakers: int | None
    ) -> np.ndarray:
        """After so many rounds, or before the one that would leave fewer than `speakers`."""
        weights = segments.weights[:, None]
        vectors = segments.vectors - np.average(segments.vectors, 0, segments.weights)
        follows = np.r_[False, segments.spans[1:, 0] <= segments.spans[:-1, 1]]
        posteriors = np.eye(labels.max() + 1)[labels]
        for _ in range(rounds):
            shares = posteriors * weights
            variances = 1 / (shares.sum(0) + PRIOR_WEIGHT)
            means = shares.T @ vectors * variances[:, None]
            fits = (vectors @ means.T - np.vecdot(means, means) / 2) / segments.grouped(
                labels
            ).scatter
            emissions = self.scale * weights * (fits - variances / 2)
            priors = posteriors.sum(0) / posteriors.sum()
            posteriors = speaker_posteriors(emissions, 1 - self.loop * follows, priors)
            posteriors = posteriors[:, posteriors.sum(0) > LEAST_SEGMENTS]
            if (found := consecutive(posteriors.argmax(1))).max() + 1 < (speakers or 1):
                break
            labels = found
        return labels
