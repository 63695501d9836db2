"""Whatever the user has (files, folders, manifests, arrays) to clips, and trial lists to pairs."""

from fewvox.sources.labels import normalise_name
from fewvox.sources.reading import Source, read_clips
from fewvox.sources.trials import MatchedTrials, Trials, match_trials, read_trials

__all__ = [
    "MatchedTrials",
    "Source",
    "Trials",
    "match_trials",
    "normalise_name",
    "read_clips",
    "read_trials",
]
