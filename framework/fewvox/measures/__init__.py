"""Error measures, confidence intervals and significance tests, in NumPy on the host.

Everywhere here a higher score means a better match, and minus infinity means no score.
"""

from fewvox.measures.detection import DetectionCurve, cllr, eer_interval
from fewvox.measures.diarization import DiarizationErrors, diarization_errors
from fewvox.measures.identification import OpenSet, best_guesses, open_set_rates, true_ranks
from fewvox.measures.resampling import (
    Interval,
    difference_interval,
    holm_adjusted,
    rate_interval,
    sign_flip_p_value,
)

__all__ = [
    "DetectionCurve",
    "DiarizationErrors",
    "Interval",
    "OpenSet",
    "best_guesses",
    "cllr",
    "diarization_errors",
    "difference_interval",
    "eer_interval",
    "holm_adjusted",
    "open_set_rates",
    "rate_interval",
    "sign_flip_p_value",
    "true_ranks",
]
