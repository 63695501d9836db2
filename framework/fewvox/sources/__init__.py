"""Whatever the user has (files, folders, manifests, arrays) to clips, and trial lists to pairs."""

from fewvox.sources.labels import normalise_name
from fewvox.sources.reading import Source, read_clips
from fewvox.sources.trial_clips import MatchedTrials, match_trials
from fewvox.sources.trials import TrialList, read_trials

__all__ = [
    "MatchedTrials",
    "Source",
    "TrialList",
    "match_trials",
    "normalise_name",
    "read_clips",
    "read_trials",
]
