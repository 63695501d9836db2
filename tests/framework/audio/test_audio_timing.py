"""Sound is heard at the time that a player shows for it."""

import tracemalloc

import av
import numpy as np
import pytest
import soundfile
from scipy import signal

from fewvox.audio import stream_audio
from fewvox.audio.timing import fill_gaps
from fewvox.core.clips import Clip
from fewvox.core.errors import InputError
from sounds import RATE, decode, encode, likeness, load, resample, vowels

SPEECH = vowels(6)
FIRST, LAST = SPEECH[:RATE], SPEECH[-RATE:]
FORMATS = [
    ("a.webm", "libopus", {"rate": 48000}),
    ("live.webm", "libopus", {"rate": 48000, "live": "1"}),
    ("a.mka", "aac", {}),
    ("a.opus", "libopus", {}),
    ("a.ogg", "vorbis", {"rate": 44100}),
    ("a.m4a", "aac", {"movflags": "faststart"}),
    ("a.ts", "aac", {}),
    ("a.flv", "aac", {"rate": 44100}),
]
each_format = pytest.mark.parametrize(
    ("name", "codec", "options"), FORMATS, ids=[name for name, _, _ in FORMATS]
)
by_name_and_piped = pytest.mark.parametrize("piped", [False, True], ids=["file", "pipe"])


def gap(seconds, at=3):
    return lambda time: seconds * (time >= at)


def times(samples):
    """When the first and the last second of the speech are heard."""
    return [signal.correlate(samples, part, "valid").argmax() / RATE for part in (FIRST, LAST)]


def near(*seconds):
    """To within the delay of the AAC encoder, which some containers do not record."""
    return pytest.approx(seconds, abs=0.07)


@by_name_and_piped
@each_format
@pytest.mark.parametrize("seconds", [0.6, 10])
def test_a_gap_is_silence(tmp_path, name, codec, options, seconds, piped):
    samples = decode(encode(tmp_path / name, SPEECH, codec, delay=gap(seconds), **options), piped)
    assert times(samples) == near(0, 5 + seconds)
    assert np.mean(np.abs(samples) < 1e-7) == pytest.approx(seconds / (6 + seconds), abs=0.02)


@each_format
def test_a_segment_after_a_gap(tmp_path, name, codec, options):
    path = encode(tmp_path / name, SPEECH, codec, delay=gap(10), **options)
    streamed = np.concatenate([*stream_audio(Clip("a", str(path), start=15, end=16), RATE)])
    assert likeness(streamed, LAST) > 0.85
    np.testing.assert_allclose(decode(path, start=15, end=16), streamed, atol=1e-6)
    assert "holds no speech" in load(Clip("a", str(path), start=6, end=11))


@by_name_and_piped
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("sound.mka", {}),
        ("film.mkv", {"video": True}),
        ("film.mp4", {"video": True, "movflags": "faststart"}),
        ("film.ts", {"video": True}),
        ("broadcast.ts", {"video": True, "clock": 50_000}),
        ("broadcast.mkv", {"video": True, "clock": 50_000}),
    ],
)
@pytest.mark.parametrize("late", [2, 20])
def test_sound_that_starts_late(tmp_path, name, options, late, piped):
    path = encode(tmp_path / name, SPEECH, "aac", delay=lambda _: late, **options)
    assert times(decode(path, piped)) == near(late, late + 5)


@each_format
def test_a_broadcast_clock_is_not_a_wait(tmp_path, name, codec, options):
    path = encode(tmp_path / name, SPEECH, codec, clock=50_000, **options)
    assert times(decode(path)) == near(0, 5)


def test_a_splice_in_a_broadcast_is_not_a_gap(tmp_path):
    assert times(decode(encode(tmp_path / "a.ts", SPEECH, "aac", delay=gap(30_000)))) == near(0, 5)


@pytest.mark.parametrize(("name", "codec"), [("a.opus", "libopus"), ("a.ts", "mp2")])
def test_a_gap_after_the_timestamps_restart(tmp_path, name, codec):
    path = tmp_path / name
    before = encode(path, vowels(4, seed=1), codec).read_bytes()
    path.write_bytes(before + encode(path, SPEECH, codec, delay=gap(2)).read_bytes())
    assert times(decode(path)) == pytest.approx([4, 11], abs=0.1)


def test_a_long_chained_ogg_is_read_whole_unless_it_is_cut_off(tmp_path):
    # libsndfile notices a second link only if it is shorter than 64 KiB.
    path, links = tmp_path / "a.ogg", b""
    for part in (SPEECH, np.tile(SPEECH, 5)):
        soundfile.write(path, part, RATE)
        links += path.read_bytes()
    path.write_bytes(links)
    assert len(decode(path)) / RATE == pytest.approx(36, abs=0.1)
    path.write_bytes(links[:-1000])
    assert load(path).endswith("is truncated or damaged")


@pytest.mark.parametrize(("name", "codec", "options"), [FORMATS[0], *FORMATS[2:6]])
def test_a_cut_off_file_with_a_gap_is_still_refused(tmp_path, name, codec, options):
    path = encode(tmp_path / name, SPEECH, codec, delay=gap(10, at=1), **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert "truncated" in load(path).removeprefix(str(path))


@pytest.mark.parametrize(("name", "codec", "options"), [FORMATS[1], FORMATS[3]])
def test_an_absurd_gap_is_refused_before_it_is_filled(tmp_path, name, codec, options):
    path = encode(tmp_path / name, SPEECH, codec, delay=gap(7 * 3600), **options)
    message = "has a gap of 7.0 hours in its timestamps; the limit is 6 hours"
    tracemalloc.start()
    problem, peak = load(path), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert problem == f"{path}: {message}"
    assert peak < 20 * SPEECH.nbytes
    with pytest.raises(InputError, match=message):
        list(stream_audio(Clip("a", str(path)), RATE))
    assert likeness(decode(path, end=1), FIRST) > 0.9


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.webm", "libopus", {"rate": 48000}),
        ("jitter.webm", "libopus", {"rate": 48000, "delay": lambda time: 0.04 * np.sin(9 * time)}),
        ("a.m4a", "aac", {"rate": 8000}),
        ("a.wma", "wmav2", {"rate": 8000}),
        ("film.ts", "mp2", {"rate": 48000, "video": True, "clock": 100}),
    ],
)
def test_jitter_and_codec_delay_move_no_sample(tmp_path, name, codec, options):
    path = encode(tmp_path / name, SPEECH, codec, **options)
    with av.open(path) as container:
        expected = np.hstack([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
    scale = 2**15 if expected.dtype == np.int16 else 1
    np.testing.assert_array_equal(decode(path, rate=options["rate"]), expected / scale)


@pytest.mark.parametrize("encoding", ["VORBIS", "OPUS"])
@pytest.mark.parametrize("rate", [8000, 16000, 48000])
def test_an_unbroken_ogg_keeps_its_decoder(tmp_path, encoding, rate):
    soundfile.write(path := tmp_path / "a.ogg", resample(SPEECH, RATE, rate), rate, encoding)
    np.testing.assert_array_equal(decode(path, rate=rate), soundfile.read(path, dtype="f4")[0])


@pytest.mark.parametrize("milliseconds", ["2.5", "10", "60", "120"])
def test_opus_packets_of_any_length_are_counted(tmp_path, milliseconds):
    with av.open(path := tmp_path / "a.opus", "w") as output:
        stream = output.add_stream("libopus", RATE, {"frame_duration": milliseconds}, layout="mono")
        frame = av.AudioFrame.from_ndarray(SPEECH[None], "flt", "mono")
        frame.sample_rate, frame.pts = RATE, 0
        output.mux(stream.encode(frame) + stream.encode())
    np.testing.assert_array_equal(decode(path), soundfile.read(path, dtype="f4")[0])


@pytest.mark.parametrize(
    ("stamps", "expected"),
    [
        pytest.param(np.r_[:50, 9999, 51:100], np.r_[:100], id="one damaged, ahead"),
        pytest.param(np.r_[:80, 0, 81:200], np.r_[:200], id="one damaged, behind"),
        pytest.param(np.r_[:50, [60] * 10, 60:100], np.r_[:100], id="a delayed burst"),
        pytest.param(np.r_[:50, 30:80, 130:180], np.r_[:100, 130:180], id="overlap, then gap"),
        pytest.param(np.r_[:90, :50, 80:99], np.r_[:140, 170:189], id="restart, then gap"),
        pytest.param(np.r_[:9, 9:1000:20], np.r_[:9, 9:1000:20], id="a packet now and then"),
        pytest.param(np.r_[:50, 54:99, 103:150], np.r_[:95, 103:150], id="small gaps add up"),
    ],
)
def test_where_blocks_are_placed(stamps, expected):
    blocks = [(stamp / 50, np.full((20, 1), number)) for number, stamp in enumerate(stamps, 1)]
    heard = np.concatenate([*fill_gaps(blocks, 1000, 0)])[::20, 0]
    assert heard.nonzero()[0].tolist() == expected.tolist()
    assert heard[expected].tolist() == list(range(1, len(blocks) + 1))


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("gap-10s.webm", 16),
        ("gap-10s-live.webm", 16),
        ("gap-10s.opus", 16),
        ("gap-0.6s.webm", 6.6),
        ("late-start.webm", 8),
    ],
)
def test_the_second_speaker_of_a_real_call(shared, name, start):
    with av.open(shared / "faults" / name) as container:
        closed_up = np.hstack([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
    heard = decode(shared / "faults" / name, rate=48000, start=start + 1, end=start + 5)
    found = signal.correlate(closed_up, heard, "valid").argmax() / 48000
    assert found == pytest.approx(7, abs=0.002)
