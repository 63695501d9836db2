from itertools import pairwise, product

import numpy as np
import pytest

from fewvox import marked_runs, speaker_posteriors
from fewvox.diarization import changes
from fewvox.diarization.analysis import Analysis
from fewvox.diarization.resegmentation import NOBODY, resegment
from fewvox.diarization.strangers import Linker, LiveStrangers
from fewvox.diarization.turns import clean_spans, joined, turns_of
from fewvox.interfaces.segments import Segments
from fewvox.testing.clusterers import made_up_segments
from fewvox_plugins.clusterers.vbx import Vbx


def test_the_posteriors_are_those_of_summing_over_every_path():
    rng = np.random.default_rng(0)
    emissions, switches = 3 * rng.normal(size=(5, 3)) - 200, rng.uniform(0.01, 1, 5)
    priors, expected = rng.dirichlet([1, 1, 1]), np.zeros((5, 3))
    for path in product(range(3), repeat=5):
        moves = [
            s * priors[b] + (1 - s) * (a == b)
            for s, (a, b) in zip(switches[1:], pairwise(path), strict=True)
        ]
        weight = priors[path[0]] * np.prod(moves) * np.exp((emissions[range(5), path] + 200).sum())
        expected[range(5), path] += weight
    expected /= expected.sum(1, keepdims=True)
    np.testing.assert_allclose(speaker_posteriors(emissions, switches, priors), expected, atol=1e-4)


def test_runs_are_joined_across_short_gaps_only():
    marked = np.array([0, 1, 0, 0, 1, 1, 0, 0, 0, 1], bool)
    assert marked_runs(marked, 2).tolist() == [[1, 6], [9, 10]]
    assert marked_runs(marked[:1], 2).shape == (0, 2)


def analysis_of(owners):
    rng = np.random.default_rng(0)
    cepstra = rng.normal(size=(3, 32))[owners] + rng.normal(size=(len(owners), 32))
    speech = owners != NOBODY
    return Analysis(speech, speech & False, np.float32(cepstra * speech[:, None]))


def test_segments_are_cut_at_every_change_and_cover_the_speech():
    owners = np.repeat([NOBODY, 0, 1, 2, 0, NOBODY, 1], [30, 85, 50, 300, 45, 40, 12])
    spans = changes.find_segments(analysis_of(owners))
    assert all(len(set(owners[start:stop])) == 1 for start, stop in spans)
    assert np.diff(spans).sum() == np.count_nonzero(owners != NOBODY)
    assert np.diff(spans).max() <= 125


def test_a_boundary_moves_into_a_segment_that_holds_two_voices():
    owners = np.repeat([0, 1, NOBODY, 0], [230, 270, 50, 100])
    spans = np.array([[start, start + 100] for start in (0, 100, 200, 300, 400, 550)])
    labels = np.array([0, 0, 1, 1, 1, 0])
    segments = made_up_segments(labels)
    segments.embeddings[2] = (segments.embeddings[1] + 1.5 * segments.embeddings[3]) / 2
    found = resegment(analysis_of(owners), spans, segments, labels)
    assert np.count_nonzero(found != owners) <= 2


def test_a_turn_holds_its_short_pauses_and_overlap_goes_to_the_nearest_other():
    owners = np.repeat(
        [NOBODY, 0, NOBODY, 0, NOBODY, 1, NOBODY, 2], [50, 50, 50, 50, 10, 190, 100, 50]
    )
    overlap = (np.arange(550) >= 250) & (np.arange(550) < 275)
    expected = [(0.76, 4.1, 0), (4.1, 8.24, 1), (5, 5.5, 0), (9.76, 11, 2)]
    assert turns_of(owners, overlap) == expected
    assert turns_of(owners.clip(max=0), overlap) == [(0.76, 8.24, 0), (9.76, 11, 0)]


def test_clean_spans_keep_away_from_other_people():
    turns = [(0, 4, "a"), (3, 6, "b"), (6, 7.2, "a"), (9, 11, "a"), (10.5, 12, "a")]
    assert clean_spans(turns, "a").tolist() == [[0, 2.75], [9, 12]]
    assert clean_spans(turns[:1], "a").tolist() == [[0, 4]]
    assert clean_spans(turns, "nobody").shape == (0, 2)
    assert joined(turns)[-1] == (9, 12, "a")


def part(segments, rows):
    return Segments(segments.embeddings[rows], segments.spans[rows], segments.seconds[rows])


def test_the_distance_of_one_voice_from_itself_is_about_zero_at_any_length():
    segments = made_up_segments(np.repeat([0, 0, 0, 1], [2, 20, 200, 20]))
    distances = segments.grouped(np.repeat(range(4), [2, 20, 200, 20])).distances()
    assert np.abs(distances[np.triu_indices(3, 1)]).max() < 0.2
    assert distances[3, :3].min() > 1.2


def test_voices_keep_their_numbers_across_recordings_and_two_in_one_never_share():
    recordings = [[0, 1], [2, 1], [3], [0, 0, 3, 2]]
    segments, linker = made_up_segments(np.concatenate(recordings).repeat(8)), Linker(Vbx())
    found, done = [], 0
    for voices in recordings:
        own = part(segments, slice(done, done := done + 8 * len(voices)))
        found.append(linker.numbers(own.grouped(np.arange(len(voices)).repeat(8)), 1))
    assert found[:3] == recordings[:3]
    assert (sorted(found[3][:2]), found[3][2:]) == ([0, 4], [3, 2])


def test_live_strangers_get_labels_in_order_and_none_that_is_a_name():
    truth = np.repeat([5, 2, 5, 7, 2], 4)
    segments, strangers = made_up_segments(truth), LiveStrangers(Vbx(), {"unknown-2"})
    labels = [strangers.label(strangers.number(part(segments, [row]))) for row in range(20)]
    assert labels == [f"unknown-{number}" for number in np.repeat([1, 3, 1, 4, 3], 4)]


@pytest.mark.parametrize("voices", [1, 20])
def test_a_long_recording_is_clustered_in_blocks_and_keeps_its_rare_voices(voices):
    truth = np.random.default_rng(0).integers(max(voices - 1, 1), size=800).repeat(4)
    truth[2000:2004] = voices - 1
    found = Vbx().cluster(made_up_segments(truth), None)
    assert len(set(zip(truth, found, strict=True))) == len(set(found)) == voices
