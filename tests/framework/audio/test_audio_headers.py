"""Files whose headers mislead a decoder: unfinished WAV, MP3 in WAV, and compressed SPHERE."""

import io
import struct

import numpy as np
import pytest
import soundfile

from fewvox.audio import unfinished
from fewvox.core.errors import InputError
from sounds import RATE, decode, encode, likeness, load, vowels

PCM = (vowels(6) * 2**15).astype(np.int16)
FILLER = np.random.default_rng(0).bytes(20_001)
by_name_and_piped = pytest.mark.parametrize("piped", [False, True], ids=["file", "pipe"])


def saved(samples, container="WAV", encoding="PCM_16"):
    soundfile.write(buffer := io.BytesIO(), samples / 2**15, RATE, encoding, format=container)
    return buffer.getvalue()


def read(data):
    return soundfile.read(io.BytesIO(data), dtype="float32")[0]


def left_unfinished(samples, stated, *form):
    """All the samples, under the header of a file with the first `stated` of them."""
    whole = saved(samples, *form)
    start = max(whole.find(b"data", 0, 100), whole.find(b"SSND", 0, 100)) + 8
    return saved(samples[:stated], *form)[:start] + whole[start:]


def chunk(name, body):
    return name + struct.pack("<I", len(body)) + body + bytes(len(body) % 2)


ID3 = b"ID3\3\0\0\0\1\x1c\x21" + FILLER
TAILS = {
    "list": chunk(b"LIST", b"INFO" + chunk(b"ICMT", FILLER)),
    "id3 chunk": chunk(b"id3 ", ID3),
    "other chunks": chunk(b"_PMX", FILLER) + chunk(b"smpl", FILLER[:60]),
    "a chunk and a tag": chunk(b"iXML", FILLER) + b"TAG" + FILLER[:125],
    "ID3v2": ID3,
    "APE": b"APETAGEX" + FILLER,
}


@by_name_and_piped
@pytest.mark.parametrize(
    "form",
    [
        *[("WAV", encoding) for encoding in ("PCM_16", "PCM_24", "PCM_U8", "FLOAT", "ULAW")],
        *[(container, "PCM_16") for container in ("WAVEX", "RF64", "AIFF")],
    ],
    ids=" ".join,
)
@pytest.mark.parametrize("stated", [0, RATE + 1])
def test_an_unfinished_file_is_read_whole(tmp_path, form, stated, piped):
    stereo = np.c_[PCM[::-1], PCM] if form[0] == "WAVEX" else PCM[:, None]
    (path := tmp_path / "a").write_bytes(left_unfinished(stereo, stated, *form))
    expected = read(saved(PCM, *form))
    np.testing.assert_array_equal(decode(path, piped, channel=stereo.shape[1] - 1), expected)


def test_a_big_endian_wav_is_never_read_as_little_endian(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", PCM, RATE, endian="BIG")
    np.testing.assert_array_equal(decode(path), PCM / 2**15)
    with pytest.raises(InputError, match="big-endian"):
        decode(path, piped=True)


def test_a_segment_past_the_stated_end_of_a_file_with_a_long_header(tmp_path):
    data = left_unfinished(PCM, RATE)
    (path := tmp_path / "a.wav").write_bytes(data[:36] + chunk(b"JUNK", FILLER) + data[36:])
    np.testing.assert_array_equal(decode(path, start=4, end=5) * 2**15, PCM[4 * RATE : 5 * RATE])


@pytest.mark.parametrize("tail", ["", "list"])
def test_a_long_unfinished_file_with_silence_at_the_stated_end(tmp_path, monkeypatch, tail):
    monkeypatch.setattr(unfinished, "_MOST_METADATA_BYTES", 30_000)
    samples = np.concatenate([PCM, np.zeros(9 * RATE, np.int16), PCM, PCM])
    (path := tmp_path / "a.wav").write_bytes(
        left_unfinished(samples, len(PCM)) + TAILS.get(tail, b"")
    )
    np.testing.assert_array_equal(decode(path) * 2**15, samples)


@by_name_and_piped
@pytest.mark.parametrize("tail", TAILS)
def test_tags_after_an_unfinished_file_are_not_sound(tmp_path, tail, piped):
    (path := tmp_path / "a.wav").write_bytes(left_unfinished(PCM, RATE) + TAILS[tail])
    np.testing.assert_array_equal(decode(path, piped) * 2**15, PCM)


@by_name_and_piped
@pytest.mark.parametrize("is_counted", [False, True])
@pytest.mark.parametrize("tail", [*TAILS, "padding", "padding and a list", "junk"])
def test_what_follows_a_finished_file_is_not_sound(tmp_path, tail, is_counted, piped):
    padding = bytes(200_000)
    others = {
        "padding": padding,
        "padding and a list": padding + TAILS["list"],
        "junk": FILLER[:99],
    }
    finished = saved(PCM[1:], "WAV", "PCM_24")  # of odd size
    data = bytearray(finished + (TAILS | others)[tail])
    if is_counted:
        data[4:8] = struct.pack("<I", len(data) - 8)
    (path := tmp_path / "a.wav").write_bytes(data)
    np.testing.assert_array_equal(decode(path, piped), read(finished))


def test_sound_that_looks_like_a_chunk_is_still_sound(tmp_path):
    samples = PCM.copy()
    samples[RATE : RATE + 4] = np.frombuffer(b"abcd\x10\0\0\0", "<i2")
    (path := tmp_path / "a.wav").write_bytes(left_unfinished(samples, RATE))
    np.testing.assert_array_equal(decode(path) * 2**15, samples)


def test_mp3_in_wav(tmp_path, capfd):
    path = encode(tmp_path / "a.wav", PCM / 2**15, "libmp3lame")
    samples = decode(path)
    assert len(samples) / RATE == pytest.approx(6, abs=0.15)
    assert likeness(samples, PCM / 2**15) > 0.97
    path.write_bytes(path.read_bytes()[:30_000])
    assert "is truncated" in load(path)
    assert capfd.readouterr() == ("", "")


def shorten(samples, file_type):
    """One channel in shorten version 2, with each block coded as it is, without prediction."""

    def rice(value, bits):
        return "0" * (value >> bits) + "1" + format(value % 2**bits, f"0{bits}b")

    # The type, channels, block size, predictor order, means kept, and bytes skipped.
    code = [rice(9, 2) + rice(value, 9) for value in (file_type, 1, 256, 0, 0, 0)]
    for block in samples.reshape(-1, 256).tolist():
        code += [rice(0, 2), rice(11, 3)]
        code += [rice(2 * value if value >= 0 else -2 * value - 1, 12) for value in block]
    bits = "".join([*code, rice(4, 2)])
    bits += "0" * (-len(bits) % 32)
    return b"ajkg\2" + int(bits, 2).to_bytes(len(bits) // 8)


def sphere(coding, body, width=2, byte_format="01"):
    header = (
        f"NIST_1A\n   1024\nchannel_count -i 1\nsample_rate -i {RATE}\nsample_count -i {len(PCM)}\n"
        f"sample_n_bytes -i {width}\nsample_byte_format -s{len(byte_format)} {byte_format}\n"
        f"sample_coding -s{len(coding)} {coding}\nend_head\n"
    )
    return header.encode().ljust(1024) + body


@by_name_and_piped
def test_pcm_shorten_is_decoded_exactly_unless_it_is_cut_off(tmp_path, piped):
    data = sphere("pcm,embedded-shorten-v2.00", shorten(PCM, file_type=5))
    (path := tmp_path / "a.sph").write_bytes(data)
    np.testing.assert_array_equal(decode(path, piped) * 2**15, PCM)
    path.write_bytes(data[: len(data) // 2])
    with pytest.raises(InputError, match="truncated"):
        decode(path, piped)


@by_name_and_piped
@pytest.mark.parametrize(
    ("form", "message"),
    [
        (("ulaw,embedded-shorten-v2.00", 1, "1"), "is μ-law shorten SPHERE, .*`sph2pipe"),
        (("mu-law,embedded-shorten-v1.09", 1, "1"), "is μ-law shorten SPHERE, .*`sph2pipe"),
        (("ulaw", 1, "1"), "is μ-law shorten SPHERE, .*`sph2pipe"),
        (("pcm", 2, "01"), "is a kind of shorten SPHERE, .*`sph2pipe"),
        (("pcm", 2, "shortpack-v0"), "compressed with shortpack, which cannot be read"),
    ],
)
def test_other_compressed_sphere_is_named(tmp_path, form, message, piped):
    coding, *layout = form
    (path := tmp_path / "a.sph").write_bytes(sphere(coding, shorten(PCM >> 8, 8), *layout))
    with pytest.raises(InputError, match=message):
        decode(path, piped)
