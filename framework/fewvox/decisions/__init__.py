"""Scores → decisions: when a clip gets a name, and when it is a stranger's."""

from fewvox.decisions.judge import IDENTIFY_FALSE_ALARMS, UNKNOWN, Judge, NoThresholdError

__all__ = ["IDENTIFY_FALSE_ALARMS", "UNKNOWN", "Judge", "NoThresholdError"]
