"""How vectors vary within and between speakers: what LDA, WCCN and PLDA learn from. On the host."""

from typing import Annotated, NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

from fewvox import InputError, setting

Covariance = Float[np.ndarray, "dim dim"]
Shrinkage = Annotated[
    float, setting("Spherical examples added to each covariance, for each dimension", 0, 1000)
]

LEAST_SHRUNK_SHARE = 1e-6
"""Keeps a covariance invertible when the vectors never vary along some axis."""
ROUNDING_VARIANCE = 1e-12
"""A variance below this share of the vectors' mean square is float32's rounding."""


def means_and_within(
    vectors: Float[np.ndarray, "examples dim"],
    owners: Int[np.ndarray, " examples"],
    weights: Float[np.ndarray, " examples"],
) -> tuple[Float[np.ndarray, "speakers dim"], Covariance]:
    """Each speaker's mean, and the weighted scatter about those means. It overwrites `vectors`."""
    from scipy import sparse

    owned = sparse.csr_array((weights, (owners, np.arange(len(owners)))))
    means = owned @ vectors / owned.sum(1)[:, None]
    vectors -= means[owners]
    vectors *= np.sqrt(weights)[:, None]
    return means, vectors.T @ vectors


class Scatter(NamedTuple):
    """A background's embeddings, summarised by speaker."""

    counts: Int[np.ndarray, " speakers"]
    means: Float[np.ndarray, "speakers dim"]
    within: Covariance
    """The unbiased within-speaker covariance, after shrinkage."""

    @classmethod
    def of(
        cls,
        vectors: Float[np.ndarray, "clips dim"],
        speakers: Int[np.ndarray, " clips"],
        shrinkage: float,
        part: str,
    ) -> Self:
        """It overwrites `vectors`. `part` names the plugin in an error."""
        _, owners, counts = np.unique(speakers, return_inverse=True, return_counts=True)
        means, scatter = means_and_within(vectors, owners, np.ones(len(owners)))
        freedom = len(owners) - len(counts)
        if scatter.trace() <= ROUNDING_VARIANCE * (counts @ np.vecdot(means, means)):
            raise InputError(
                f"{part} learns how a speaker's clips differ, and no speaker of the background has "
                "two that do; give several clips of each speaker with --background, or cut them up "
                "with [augmentation] in the recipe, as by --set augmentation.piece_seconds=2"
            )
        if not shrinkage and freedom < len(scatter):
            raise InputError(
                f"{part} has {len(scatter)} dimensions, and only {freedom} clips beyond each "
                "speaker's first to learn them from; give more, or set its shrinkage above 0"
            )
        return cls(counts, means, shrunk(scatter / freedom, freedom, shrinkage))

    @property
    def centre(self) -> Float[np.ndarray, " dim"]:
        """The mean of all the clips."""
        return self.counts @ self.means / self.counts.sum()

    def require_speakers(self, part: str) -> None:
        """Refuses a background that cannot show how speakers differ."""
        if np.square(self.means - self.centre).sum() <= ROUNDING_VARIANCE * self.within.trace():
            raise InputError(
                f"{part} learns how speakers differ, and needs at least two that do; "
                "give other people's speech with --background"
            )


def shrunk(covariance: Covariance, freedom: int, shrinkage: float) -> Covariance:
    """A covariance with so many degrees of freedom, moved towards the sphere of equal trace. The
    move is large with fewer examples than dimensions, and fades as they grow."""
    dim = len(covariance)
    share = max(shrinkage * dim / (shrinkage * dim + freedom), LEAST_SHRUNK_SHARE)
    return (1 - share) * covariance + share * covariance.trace() / dim * np.eye(dim)


def whitening(covariance: Covariance) -> Float[np.ndarray, "dim dim"]:
    """A matrix A for which AᵀCA is the identity."""
    return np.linalg.inv(np.linalg.cholesky(covariance)).T


def discriminants(
    within: Covariance, between: Covariance
) -> tuple[Float[np.ndarray, " dim"], Float[np.ndarray, "dim axes"]]:
    """The ratios of between- to within-speaker variance, greatest first, and their axes. On those
    axes `within` is the identity and `between` is diagonal."""
    white = whitening(within)
    ratios, rotation = np.linalg.eigh(white.T @ between @ white)
    return np.maximum(ratios[::-1], 0), (white @ rotation)[:, ::-1]
