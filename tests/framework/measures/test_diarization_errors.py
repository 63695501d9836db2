import numpy as np
import pytest
from pyannote.core import Annotation, Segment, Timeline
from pyannote.metrics.diarization import DiarizationErrorRate

from fewvox.measures import DiarizationErrors, diarization_errors


def random_turns(rng):
    """People overlap each other, and never themselves."""
    return [
        (start, end, f"s{speaker}")
        for speaker in rng.permutation(6)[: rng.integers(1, 6)]
        for start, end in np.sort(rng.uniform(0, 60, 2 * rng.integers(1, 9))).reshape(-1, 2)
    ]


def annotation(turns):
    found = Annotation()
    for track, (start, end, speaker) in enumerate(turns):
        found[Segment(start, end), track] = speaker
    return found


@pytest.mark.parametrize("collar", [0, 0.25])
def test_the_errors_are_those_of_pyannote(collar):
    rng, metric, parts = np.random.default_rng(0), DiarizationErrorRate(collar=2 * collar), []
    for _ in range(30):
        turns = random_turns(rng), random_turns(rng)
        theirs = metric(*map(annotation, turns), uem=Timeline([Segment(0, 60)]), detailed=True)
        parts.append(ours := diarization_errors(*turns, collar))
        names = "total", "missed detection", "false alarm", "confusion"
        found = ours.scored, ours.missed, ours.false_alarm, ours.confusion
        assert found == pytest.approx([theirs[name] for name in names], abs=1e-5)
    assert DiarizationErrors.total(parts).rate == pytest.approx(abs(metric))


def test_recordings_without_speech_and_turns_listed_twice():
    turns = [(1, 5, "ana")]
    assert diarization_errors([], []).rate == 0
    assert diarization_errors([], turns) == DiarizationErrors(0, 0, 4, 0)
    assert diarization_errors([], turns).rate == diarization_errors(turns, []).rate == 1
    assert diarization_errors(turns * 2, [(1, 5, 7)]) == DiarizationErrors(3.5)
