"""Many clips load as each would alone, in one pass over each file and in bounded memory."""

import threading
import tracemalloc

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from fewvox.audio import condition, cutting, decode_audio, load_audio, loading, stream_audio
from fewvox.audio.ffmpeg import FfmpegRecording
from fewvox.audio.sndfile import SndfileRecording
from fewvox.core.clips import Clip
from sounds import RATE, vowels


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("long")
    for name in ("a.flac", "a.wav", "a.mp3", "a.ogg"):
        soundfile.write(folder / name, vowels(40), RATE)
    return folder


def count_frames(monkeypatch, kind):
    counts, read = [], kind.read

    def counting(self, count):
        counts.append(len(block := read(self, count)))
        return block

    monkeypatch.setattr(kind, "read", counting)
    return counts


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@settings(derandomize=True, deadline=None, max_examples=20, database=None)
@given(
    spans=st.lists(
        st.tuples(
            st.sampled_from(["a.flac", "a.wav", "a.ogg"]),
            st.integers(0, 39 * RATE),
            st.none() | st.integers(RATE // 2, 20 * RATE),
        ),
        min_size=1,
        max_size=8,
    )
)
def test_segments_in_any_order_equal_slices_of_the_whole(folder, spans):
    whole = {name: soundfile.read(folder / name, dtype="float32")[0] for name, _, _ in spans}
    spans = [(name, first, size and min(first + size, 40 * RATE)) for name, first, size in spans]
    clips = [
        Clip("a", str(folder / name), start=first / RATE, end=stop and stop / RATE)
        for name, first, stop in spans
    ]
    loaded = sorted(load_audio(clips, RATE), key=lambda pair: pair[0])
    for (_, audio), (name, first, stop) in zip(loaded, spans, strict=True):
        expected = condition(whole[name][first:stop], RATE)
        np.testing.assert_array_equal(audio.samples, expected.samples)


def test_resampling_in_blocks_equals_resampling_at_once(folder):
    expected = soxr.resample(soundfile.read(folder / "a.wav", dtype="float32")[0], RATE, 10000)
    clip = Clip("a", str(folder / "a.wav"))
    for samples in (decode_audio(clip, 10000), np.concatenate([*stream_audio(clip, 10000)])):
        np.testing.assert_allclose(samples[200:-200], expected[200:-200], atol=1e-5)
        assert len(samples) == len(expected)


def test_a_streamed_segment(folder):
    clip = Clip("a", str(folder / "a.mp3"), start=20.1, end=23.33)
    whole = decode_audio(Clip("a", clip.path), RATE)
    streamed = np.concatenate([*stream_audio(clip, RATE)])
    np.testing.assert_array_equal(streamed, whole[round(20.1 * RATE) : round(23.33 * RATE)])


def test_a_thousand_segments_of_an_mp3_decode_it_once(folder, monkeypatch):
    counts = count_frames(monkeypatch, FfmpegRecording)
    starts = np.random.default_rng(0).uniform(0, 39, 1000).tolist()
    clips = [Clip("a", str(folder / "a.mp3"), start=start, end=start + 1) for start in starts]
    durations = {index: audio.duration for index, audio in load_audio(clips, RATE)}
    assert durations == dict.fromkeys(range(1000), 1)
    assert 39 * RATE < sum(counts) <= 40 * RATE


def test_a_lossless_file_is_decoded_only_where_it_is_wanted(folder, monkeypatch):
    counts = count_frames(monkeypatch, SndfileRecording)
    clips = [Clip("a", str(folder / "a.flac"), start=start, end=start + 1) for start in (35, 5)]
    assert len(list(load_audio(clips, RATE))) == 2
    assert sum(counts) == 2 * RATE


def test_a_long_stereo_recording_is_held_once_and_streams_in_constant_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(cutting, "BLOCK_FRAMES", 1 << 14)
    piece = np.outer(np.pad(vowels(2, rate=48000), (0, 48000)), [1, -1])
    soundfile.write(tmp_path / "a.wav", np.tile(piece, (40, 1)), 48000)
    clip, size = Clip("a", str(tmp_path / "a.wav")), 120 * RATE * 4
    assert size < peak_bytes(lambda: list(load_audio([clip], RATE))) < 1.4 * size
    assert peak_bytes(lambda: sum(map(len, stream_audio(clip, RATE)))) < 0.1 * size


def test_threads_work_a_bounded_way_ahead_and_stop_when_the_reader_does(monkeypatch):
    monkeypatch.setattr(loading, "CORES", 2)
    opened, open_recording = [], loading.open_recording
    monkeypatch.setattr(
        loading, "open_recording", lambda clip: opened.append(clip) or open_recording(clip)
    )
    loaded = load_audio([Clip("a", samples=vowels(), sample_rate=RATE)] * 5000, RATE)
    next(loaded)
    loaded.close()
    assert len(opened) < 250
    assert not any(thread.name.startswith("fewvox-audio") for thread in threading.enumerate())


def test_long_clips_are_not_decoded_ahead(folder, monkeypatch):
    monkeypatch.setattr(loading, "_LONG_SECONDS", 10)
    counts = count_frames(monkeypatch, SndfileRecording)
    clips = [Clip("a", str(folder / name)) for name in ("a.wav", "a.flac", "a.ogg")]
    for number, (_, audio) in enumerate(load_audio(clips, RATE), 1):
        assert audio.duration == 40
        assert sum(counts) == number * 40 * RATE
