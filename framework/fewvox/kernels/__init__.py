"""Pure float32 functions for building features and models. Probabilities are in the log domain.

Shapes are fixed under `jit`, so frames are padded, with a `mask` or `weights` that is zero on the
padding. Likewise a codebook or mixture has `capacity` slots, of which `used` marks those filled.
"""

from fewvox.kernels.blocks import (
    LOG_ZERO,
    fold_blocks,
    map_blocks,
    matmul,
    row_by_row,
    safe_log,
    thin,
)
from fewvox.kernels.codebooks import (
    Codebook,
    first_least,
    kmeans,
    least_few,
    nearest_codeword,
    nearest_codewords,
    squared_distances,
)
from fewvox.kernels.embeddings import additive_margin_loss, unit
from fewvox.kernels.ergodic import ergodic_posteriors
from fewvox.kernels.gaussians import (
    LEAST_LOG_SHARE,
    Mixture,
    density_coefficients,
    expectation,
    fit_mixture,
    log_densities,
    log_likelihoods,
    maximisation,
    mixture_from_codebook,
    variance_floor,
)
from fewvox.kernels.moments import Moments, gather_moments, quadratic_terms
from fewvox.kernels.solvers import invert_positive_definite, solve_positive_definite
from fewvox.kernels.spectra import (
    cosine_transform,
    deltas,
    log_filter_banks,
    mel_filters,
    power_spectrum,
    preemphasise,
    split_windows,
)
from fewvox.kernels.trellis import (
    forward,
    forward_backward,
    left_to_right,
    reestimate_transitions,
    viterbi,
)

__all__ = [
    "LEAST_LOG_SHARE",
    "LOG_ZERO",
    "Codebook",
    "Mixture",
    "Moments",
    "additive_margin_loss",
    "cosine_transform",
    "deltas",
    "density_coefficients",
    "ergodic_posteriors",
    "expectation",
    "first_least",
    "fit_mixture",
    "fold_blocks",
    "forward",
    "forward_backward",
    "gather_moments",
    "invert_positive_definite",
    "kmeans",
    "least_few",
    "left_to_right",
    "log_densities",
    "log_filter_banks",
    "log_likelihoods",
    "map_blocks",
    "matmul",
    "maximisation",
    "mel_filters",
    "mixture_from_codebook",
    "nearest_codeword",
    "nearest_codewords",
    "power_spectrum",
    "preemphasise",
    "quadratic_terms",
    "reestimate_transitions",
    "row_by_row",
    "safe_log",
    "solve_positive_definite",
    "split_windows",
    "squared_distances",
    "thin",
    "unit",
    "variance_floor",
    "viterbi",
]
