import io
import tracemalloc

import numpy as np
import pytest
import soundfile

from fewvox import Clip, InputError
from galleries import name, speech
from sounds import encode

RATE = 16000


@pytest.fixture(scope="module")
def meeting():
    """Speaker 0 from 1 s to 7 s, speaker 3 until 13 s, and after a pause speaker 0 until 22 s."""
    first, second, third = (speech([s], [t], 5.8)[0].samples for s, t in [(0, 4), (3, 4), (0, 5)])
    room = 5e-4 * np.random.default_rng(0).standard_normal(3 * RATE, np.float32)
    return np.concatenate([room[:RATE], first, second, room, third])


def heard(listener, samples, size):
    chunks = (samples[start : start + size] for start in range(0, len(samples), size))
    return [turn for chunk in chunks for turn in listener.feed(chunk)] + listener.finish()


def test_turns_are_found_in_a_file_and_timed_from_its_start(gallery, meeting, tmp_path):
    soundfile.write(tmp_path / "meeting.flac", meeting, RATE)
    turns = list(gallery.timeline(tmp_path / "meeting.flac", closed_set=True))
    assert [turn.speaker for turn in turns] == [name(0), name(3), name(0)]
    spans = [(turn.start, turn.end) for turn in turns]
    np.testing.assert_allclose(spans, [(1.1, 6.9), (7.1, 12.9), (16.1, 21.9)], atol=0.6)
    [last] = gallery.timeline(
        Clip("end", str(tmp_path / "meeting.flac"), start=15), closed_set=True
    )
    assert (last.start, last.end) == pytest.approx(spans[2], abs=0.02)


def test_the_size_of_the_chunks_makes_no_difference(gallery, meeting):
    whole, pieces = (heard(gallery.listen(RATE), meeting, size) for size in (10**7, 1234))
    assert [(t.start, t.end, t.speaker) for t in pieces] == [
        (t.start, t.end, t.speaker) for t in whole
    ]


@pytest.mark.parametrize(
    "form",
    [lambda chunk: chunk[None], lambda chunk: np.c_[chunk, -chunk], lambda c: np.stack([c, -c])],
    ids=["(1, n)", "opposed stereo", "opposed stereo, channels first"],
)
def test_chunks_of_any_shape_give_the_turns_of_mono(gallery, meeting, form):
    listener = gallery.listen(RATE, closed_set=True)
    turns = [turn for chunk in np.array_split(meeting, 220) for turn in listener.feed(form(chunk))]
    turns += listener.finish()
    assert [turn.speaker for turn in turns] == [name(0), name(3), name(0)]
    assert turns == heard(gallery.listen(RATE, closed_set=True), meeting, 1600)


def test_turns_after_a_gap_in_an_uploaded_call(gallery, meeting, tmp_path):
    def delay(time):
        return 10 * (time > 14)

    path = encode(tmp_path / "call.mka", meeting, "flac", delay=delay)
    turns = list(gallery.timeline(io.BytesIO(path.read_bytes()), closed_set=True))
    assert [turn.speaker for turn in turns] == [name(0), name(3), name(0)]
    spans = [(turn.start, turn.end) for turn in turns]
    np.testing.assert_allclose(spans, [(1.1, 6.9), (7.1, 12.9), (26.1, 31.9)], atol=0.6)


def test_a_turn_is_reported_during_the_pause_after_it(gallery, meeting):
    listener = gallery.listen(RATE, closed_set=True)
    assert listener.feed(meeting[: 6 * RATE]) == []
    assert listener.current.speaker == name(0)
    quiet = np.concatenate([meeting[6 * RATE : 7 * RATE], np.zeros(4 * RATE, np.float32)])
    assert [turn.speaker for turn in listener.feed(quiet)] == [name(0)]


def test_a_stranger_is_unknown_and_noise_is_nobody(gallery):
    stranger = speech([101], [0], 5.8)[0].samples
    assert {turn.speaker for turn in gallery.timeline((stranger, RATE))} == {None}
    noise = np.random.default_rng(0).normal(0, 0.1, 5 * RATE)
    assert not list(gallery.timeline((noise, RATE), closed_set=True))
    with pytest.raises(InputError, match="NaN"):
        gallery.listen(RATE).feed(np.full(10, np.nan))


def test_memory_does_not_grow_with_the_stream(gallery, meeting):
    listener, held = gallery.listen(RATE), []
    listener.feed(meeting)
    tracemalloc.start()
    for _ in range(4):
        listener.feed(meeting)
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[-1] - held[0] < meeting.nbytes / 2
