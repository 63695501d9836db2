"""One recording gives the same audio in every form that people have it."""

import io
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

from fewvox.audio import decode_audio, stream_audio
from fewvox.core.clips import Clip
from sounds import RATE, encode, likeness, load, resample, vowels

# As in real speech, little of the energy is at high frequencies.
SPEECH = np.convolve(vowels(2), [0.6, 0.4], "same").astype(np.float32)
CLEAN = load((SPEECH, RATE))


def assert_same(audio, least=0.999):
    assert not isinstance(audio, str), audio
    assert likeness(audio.samples, CLEAN.samples) > least
    assert audio.duration == pytest.approx(2, abs=0.15)
    assert audio.samples.std() == pytest.approx(CLEAN.samples.std(), rel=0.06)


def wav_bytes(riff_size=None, data_size=None):
    buffer = io.BytesIO()
    soundfile.write(buffer, SPEECH, RATE, format="WAV")
    data = bytearray(buffer.getvalue())
    if riff_size is not None:
        data[4:8], data[40:44] = riff_size.to_bytes(4, "little"), data_size.to_bytes(4, "little")
    return bytes(data)


@pytest.mark.parametrize(
    ("container", "encoding", "least"),
    [
        *[("WAV", f"PCM_{bits}", 0.99999) for bits in (16, 24, 32)],
        *[("WAV", encoding, 0.99) for encoding in ("PCM_U8", "ULAW", "ALAW")],
        *[("WAV", encoding, 0.99999) for encoding in ("FLOAT", "DOUBLE")],
        *[(name, "PCM_24", 0.99999) for name in ("WAVEX", "RF64", "W64", "FLAC", "AIFF", "CAF")],
        ("WAV", "IMA_ADPCM", 0.8),
        ("NIST", "PCM_16", 0.99999),
        ("NIST", "ULAW", 0.99),
        ("AU", "ULAW", 0.99),
        ("OGG", "VORBIS", 0.97),
        ("OGG", "OPUS", 0.9),
        ("MP3", "MPEG_LAYER_III", 0.97),
    ],
)
def test_encodings(tmp_path, container, encoding, least):
    soundfile.write(tmp_path / "a.bin", SPEECH, RATE, encoding, format=container)
    assert_same(load(tmp_path / "a.bin"), least)


@pytest.mark.parametrize(
    ("name", "codec", "options", "least"),
    [
        ("phone.m4a", "aac", {"rate": 44100}, 0.95),
        ("raw.aac", "aac", {}, 0.95),
        ("browser.webm", "libopus", {"rate": 48000, "live": "1"}, 0.95),
        ("saved.webm", "libopus", {"rate": 48000}, 0.95),
        ("film.mp4", "aac", {"rate": 48000, "video": True}, 0.95),
        ("uncounted.mp3", "libmp3lame", {"write_xing": "0", "id3v2_version": "0"}, 0.95),
        ("lossless.m4a", "alac", {}, 0.99999),
    ],
)
def test_containers(tmp_path, name, codec, options, least):
    assert_same(load(encode(tmp_path / name, SPEECH, codec, **options)), least)


def test_a_tag_that_is_not_utf_8_is_ignored(tmp_path):
    data = (path := encode(tmp_path / "tagged.webm", SPEECH, "libopus", rate=48000)).read_bytes()
    assert b"Lavf" in data
    path.write_bytes(data.replace(b"Lavf", b"Caf\xe9"))
    assert_same(load(path), 0.9)


@pytest.mark.parametrize("rate", [8000, 11025, 22050, 44100, 48000, 96000, 192000])
def test_rates(tmp_path, rate):
    soundfile.write(tmp_path / "a.wav", resample(SPEECH, RATE, rate), rate)
    audio = load(tmp_path / "a.wav")
    assert_same(audio, 0.999 if rate > RATE else 0.95)
    assert audio.narrowband == (rate == 8000)


@pytest.mark.parametrize(
    "sizes",
    [(0, 0), (36, 0), (2**32 - 1, 2**32 - 1), (0x7FFFF024, 0x7FFFF000), (2**31 + 36, 2**31)],
)
def test_wav_saved_from_a_pipe(tmp_path, sizes):
    (tmp_path / "a.wav").write_bytes(wav_bytes(*sizes))
    assert_same(load(tmp_path / "a.wav"), 0.99999)


def test_amr_keeps_its_length_through_pauses(tmp_path):
    # PyAV has no AMR encoder, but any bits make a valid frame.
    rng = np.random.default_rng(0)
    sound = b"".join(b"\x3c" + rng.bytes(31) for _ in range(25))
    pause = b"\x44" + bytes(5) + b"\x7c" * 49
    (path := tmp_path / "a.amr").write_bytes(b"#!AMR\n" + sound + pause + sound)
    samples = decode_audio(Clip("a", str(path)), 8000)
    assert len(samples) == 16000
    assert samples[:4000].std() > 0 < samples[-4000:].std()


@pytest.mark.parametrize(("name", "codec"), [("a.mp3", "libmp3lame"), ("a.ogg", "libopus")])
def test_files_joined_end_to_end_are_read_whole(tmp_path, name, codec):
    path = tmp_path / name
    path.write_bytes(b"".join(encode(path, SPEECH, codec).read_bytes() for _ in range(2)))
    assert load(path).duration == pytest.approx(4, abs=0.3)


def test_flac_saved_from_a_pipe(tmp_path):
    soundfile.write(path := tmp_path / "a.flac", SPEECH, RATE)
    data = bytearray(path.read_bytes())
    data[22:26] = bytes(4)
    path.write_bytes(data)
    assert_same(load(path), 0.99999)


@pytest.mark.parametrize("sizes", [(), (2**32 - 1, 2**32 - 1), (36, 0)])
def test_standard_input(sizes):
    code = (
        "import sys, fewvox.audio as a, fewvox.sources as s\n"
        "for block in a.stream_audio(s.read_clips('-')[0], 16000): sys.stdout.buffer.write(block)\n"
        "assert 'jax' not in sys.modules"
    )
    run = subprocess.run(
        [sys.executable, "-c", code], input=wav_bytes(*sizes), capture_output=True, check=True
    )
    np.testing.assert_allclose(np.frombuffer(run.stdout, np.float32), SPEECH, atol=1e-4)


class Recorder(io.RawIOBase):
    """A pipe that delivers a few bytes at a time, until Ctrl-C is pressed."""

    def __init__(self, data):
        self.data = io.BytesIO(data)

    def read(self, size):
        if data := self.data.read(min(size, 1000)):
            return data
        raise KeyboardInterrupt


@pytest.mark.parametrize("size", [0, 20, 6 * RATE])
def test_a_recorder_is_heard_promptly_and_ctrl_c_gets_through(monkeypatch, size):
    recorder = Recorder((wav_bytes(2**32 - 1, 2**32 - 1) * 2)[:size])
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=recorder, isatty=lambda: False))
    blocks = []
    with pytest.raises(KeyboardInterrupt):
        blocks.extend(stream_audio(Clip("-", "-"), RATE))
    assert sum(map(len, blocks)) >= size // 2 - RATE // 2


@pytest.mark.parametrize(
    "name", ["A.WAV", "wrong.mp3", "wrong.raw", "wrong.txt", "bare", "José dit 1.wav", "concat:a|b"]
)
@pytest.mark.parametrize("container", ["WAV", "MP3"])
def test_the_name_does_not_matter(tmp_path, monkeypatch, name, container):
    monkeypatch.chdir(tmp_path)
    soundfile.write(name, SPEECH, RATE, format=container)
    assert_same(load(name), 0.97)


@pytest.mark.parametrize("gains", [(1, 1), (1, 0), (0, 1), (1, -1), (-0.9, 1), (0, 1, -1, 0)])
def test_silent_and_inverted_channels(tmp_path, gains):
    soundfile.write(tmp_path / "a.wav", np.outer(SPEECH, gains), RATE)
    assert_same(load(tmp_path / "a.wav"))


@pytest.mark.parametrize("name", ["call.wav", "call.mp3"])
def test_channel_picks_a_side_of_a_call(tmp_path, name):
    soundfile.write(path := tmp_path / name, np.stack([vowels(2, seed=1), SPEECH], axis=1), RATE)
    assert_same(load(path, channel=1), 0.95)
    assert likeness(load(path, channel=0).samples, CLEAN.samples) < 0.3
    assert load(path, channel=2) == f"{path}: has no channel 2: it has 2, counted from 0"


@pytest.mark.parametrize(
    "samples",
    [
        SPEECH.astype(np.float64),
        SPEECH * 32768,
        (SPEECH * 32768).astype(np.int16),
        (SPEECH * 32768).astype(">i2"),
        (SPEECH * 2.0**31).astype(np.int32),
        (SPEECH * 32768).astype(int).tolist(),
        np.stack([SPEECH, -SPEECH]),
        np.stack([0 * SPEECH, SPEECH], axis=1),
    ],
    ids=lambda samples: f"{np.asarray(samples).dtype}{np.shape(samples)}",
)
def test_arrays(samples):
    before = np.array(samples)
    audio = load((samples, RATE))
    assert_same(audio)
    assert audio.clipped == 0
    np.testing.assert_array_equal(samples, before)


def test_unsigned_bytes_are_centred():
    clip = Clip("bytes", samples=np.array([0, 128, 192], np.uint8), sample_rate=RATE)
    assert decode_audio(clip, RATE).tolist() == [-1, 0, 0.5]
