"""Bad audio gets one line that names the cause."""

import io

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from fewvox.audio import check_clips, condition, cutting, decode_audio, load_audio
from fewvox.core.clips import Clip
from fewvox.core.errors import InputError
from sounds import RATE, encode, load, vowels

SPEECH = vowels(4)


def test_problems_that_need_no_decoding_are_listed_together(tmp_path):
    soundfile.write(good := str(tmp_path / "good.wav"), SPEECH, RATE)
    (empty := tmp_path / "empty.wav").touch()
    clips = [
        Clip("good", good),
        Clip("missing", "missing.wav", origin="list.csv, row 3"),
        Clip("empty", str(empty)),
        Clip("folder", str(tmp_path)),
        Clip("url", "scheme://host.invalid/a.wav"),
        Clip("backwards", good, start=2, end=1),
        Clip("endless", good, end=1e9),
    ]
    problems = check_clips(clips)
    assert problems == [
        "list.csv, row 3: missing.wav: no such file",
        f"{empty}: is empty",
        f"{tmp_path}: is a folder, not an audio file",
        "scheme://host.invalid/a.wav: is a URL; download it first",
        f"{good}: the segment ends at 1 s, not after its start at 2 s",
        f"{good}: {cutting.TOO_LONG}",
    ]
    loaded = dict(load_audio(clips, RATE))
    assert loaded[0].duration == 4
    assert [loaded[index] for index in range(1, 6)] == problems[:5]


@pytest.mark.parametrize(
    "name", ["wav", "rf64", "w64", "flac", "aiff", "nist", "ogg", "mp3", "m4a", "webm"]
)
def test_truncated_files(tmp_path, capfd, name):
    path = tmp_path / f"a.{name}"
    if codec := {".m4a": "aac", ".webm": "libopus"}.get(path.suffix):
        encode(path, SPEECH, codec)
    else:
        soundfile.write(path, SPEECH, RATE)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert "truncated" in load(path).removeprefix(str(path))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_samples_that_are_not_numbers(tmp_path, bad):
    samples = SPEECH.copy()
    samples[5000] = bad
    soundfile.write(tmp_path / "a.wav", samples, RATE, "FLOAT")
    assert load(tmp_path / "a.wav").endswith("holds NaN or infinite samples")


def test_a_header_alone(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(0), RATE)
    assert load(tmp_path / "a.wav").endswith("holds no samples")


@pytest.mark.parametrize("name", ["a.wav", "a.mp3"])
def test_segments_past_the_end(tmp_path, name):
    soundfile.write(path := str(tmp_path / name), SPEECH, RATE)
    spans = [(3, 4.5), (3, 4.51), (4.5, 6), (9, None)]
    loaded = dict(load_audio([Clip("a", path, start=a, end=b) for a, b in spans], RATE))
    assert loaded[0].duration == pytest.approx(1, abs=0.02)
    assert loaded[1] == f"{path}: the segment ends at 4.51 s, past the end at 4.00 s"
    assert "starts at 4.5 s, past the end" in loaded[2]
    assert "starts at 9 s, past the end" in loaded[3]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.ffconcat", "ffconcat version 1.0\nfile real.wav\n"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\nreal.wav\n#EXT-X-ENDLIST\n"),
    ],
)
def test_playlists_are_not_followed(tmp_path, monkeypatch, name, text):
    monkeypatch.chdir(tmp_path)
    soundfile.write("real.wav", SPEECH, RATE)
    (tmp_path / name).write_text(text)
    assert load(name).startswith(f"{name}: is not audio in a known format")


@pytest.mark.parametrize(
    ("name", "codec", "options"), [("a.wav", "pcm_s16le", {}), ("a.webm", "libopus", {"live": "1"})]
)
def test_the_length_limit_holds_with_or_without_a_stated_length(
    tmp_path, monkeypatch, name, codec, options
):
    monkeypatch.setattr(cutting, "MAX_CLIP_SECONDS", 2)
    path = str(encode(tmp_path / name, SPEECH, codec, **options))
    assert load(path).endswith(cutting.TOO_LONG)
    assert len(decode_audio(Clip("a", path, start=2, end=3.5), RATE)) == 1.5 * RATE


def test_an_absurd_rate_is_refused():
    with pytest.raises(InputError, match="the sample rate, 16 Hz, is outside"):
        condition(SPEECH, 16)


def assert_finite_or_named(audio):
    if isinstance(audio, str):
        assert "\n" not in audio
    else:
        assert audio.samples.dtype == np.float32
        assert np.isfinite(audio.samples).all()
        assert 0 < audio.speech_seconds <= audio.duration


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(
    container=st.sampled_from(["WAV", "FLAC", "AIFF", "NIST", "OGG", "MP3"]),
    edits=st.lists(
        st.tuples(st.integers(0, 70) | st.integers(0, 2500), st.integers(0, 255)), max_size=6
    ),
    length=st.none() | st.integers(0, 3000),
)
def test_any_damage_gives_audio_or_a_problem(tmp_path_factory, container, edits, length):
    soundfile.write(buffer := io.BytesIO(), SPEECH[:8000], RATE, format=container)
    data = bytearray(buffer.getvalue())
    for position, byte in edits:
        data[position % len(data)] = byte
    (path := tmp_path_factory.getbasetemp() / "damaged.wav").write_bytes(data[:length])
    assert_finite_or_named(load(path))
    assert_finite_or_named(load(path.read_bytes()))


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(
    pattern=st.sampled_from(["f2", "f4", "f8", "i2", "u1", "i8", "?", "c8"]).flatmap(
        lambda dtype: arrays(dtype, array_shapes(max_dims=3, min_side=0, max_side=40))
    ),
    repeats=st.sampled_from([1, 50, 700]),
    rate=st.sampled_from([100, 4000, 8000, 11025, 16000, 44100]),
    target=st.sampled_from([8000, 10000, 16000]),
)
def test_any_array_gives_audio_or_a_problem(pattern, repeats, rate, target):
    samples = np.repeat(pattern, repeats, axis=0)
    assert_finite_or_named(load((samples, rate), target))
