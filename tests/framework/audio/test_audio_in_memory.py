"""A file in memory is read as it is from disk."""

import io
import pickle
import tempfile

import numpy as np
import pytest
import soundfile

from fewvox.audio import check_clips, condition, load_audio, loading
from fewvox.core.clips import Clip
from fewvox.core.errors import InputError
from fewvox.pipeline.features.entries import Entry
from fewvox.sources import contents, read_clips
from sounds import RATE, Pipe, encode, load, vowels

SPEECH = vowels(3)
PCM = (SPEECH * 2**15).astype("<i2")
DIGEST = condition(PCM, RATE).digest


def saved(samples=PCM, container="WAV"):
    soundfile.write(buffer := io.BytesIO(), samples, RATE, format=container)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.wav", "pcm_s24le"),
        ("a.flac", "flac"),
        ("a.opus", "libopus"),
        ("a.mp3", "libmp3lame"),
        ("a.m4a", "aac"),
        ("a.webm", "libopus"),
    ],
)
def test_bytes_give_the_samples_and_problems_of_their_file(tmp_path, capfd, name, codec):
    path = encode(tmp_path / name, SPEECH, codec)
    assert load(path.read_bytes()).digest == load(path).digest
    assert load(Pipe(path.read_bytes())).digest == load(path).digest
    path.write_bytes(cut := path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert "truncated" in load(cut)
    assert load(cut).startswith(load(path).replace(str(path), "bytes"))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("form", [bytes, bytearray, memoryview, io.BytesIO, Pipe])
def test_any_form_can_be_decoded_again_and_sent_to_a_worker(form):
    for source in (form(saved()), Clip("mine", content=form(saved()))):
        [clip] = read_clips(source)
        assert check_clips([clip]) == []
        sent = pickle.loads(pickle.dumps(Entry(clip))).clip
        assert [load(each).digest for each in (clip, clip, sent)] == [DIGEST] * 3


@pytest.mark.parametrize(
    "opener", [io.BytesIO, tempfile.SpooledTemporaryFile, tempfile.TemporaryFile]
)
@pytest.mark.parametrize("position", [0, 12, len(saved())])
def test_a_file_object_is_read_whole_and_left_where_it_was(opener, position):
    with opener() as file:
        file.write(saved())
        file.seek(position)
        clips = read_clips(file)
        assert file.tell() == position
    assert load(clips).digest == DIGEST


def test_a_buffer_may_be_reused_once_it_is_listed():
    clips = read_clips(buffer := bytearray(saved()))
    buffer[:] = bytes(10)
    assert load(clips).digest == DIGEST


def test_ids_and_speakers(tmp_path):
    (path := tmp_path / "a.wav").write_bytes(saved())
    with path.open("rb") as file:
        clips = read_clips({"Ana": [saved(), io.BytesIO(saved())], "Ben": file})
    assert [(clip.id, clip.speaker) for clip in clips] == [
        ("bytes", "Ana"),
        ("bytes#2", "Ana"),
        (str(path), "Ben"),
    ]


def test_content_is_read_in_place_of_a_path():
    clip = Clip("a", "never-saved.wav", content=saved())
    assert check_clips([clip]) == []
    assert load(clip).digest == DIGEST


def test_segments_of_several_files_on_threads_open_each_once(monkeypatch):
    monkeypatch.setattr(loading, "CORES", 2)
    opened, open_recording = [], loading.open_recording
    monkeypatch.setattr(
        loading, "open_recording", lambda clip: opened.append(clip) or open_recording(clip)
    )
    takes = [(vowels(3, seed) * 2**15).astype(np.int16) for seed in range(6)]
    files = [saved(take, "FLAC") for take in takes]
    clips = read_clips(Clip("a", start=start, content=file) for start in (0, 1) for file in files)
    digests = {index: audio.digest for index, audio in load_audio(clips, RATE)}
    parts = [take[start * RATE :] for start in (0, 1) for take in takes]
    assert digests == {index: condition(part, RATE).digest for index, part in enumerate(parts)}
    assert len(opened) == len(files)


class Upload:
    async def read(self, size=-1):
        return saved()


class Impatient(Pipe):
    def readinto(self, buffer):
        return None


def test_file_objects_that_cannot_be_used_are_listed_together(tmp_path, monkeypatch):
    monkeypatch.setattr(contents, "MAX_CONTENT_BYTES", 2**14)
    (path := tmp_path / "a.wav").write_bytes(saved())
    (closed := io.BytesIO(saved())).close()
    with path.open() as text, pytest.raises(InputError) as raised:
        read_clips([text, closed, Upload(), Impatient(b""), Pipe(saved())])
    causes = [
        'open it with "rb"',
        "closed file",
        "await",
        "does not block",
        "larger than the limit",
    ]
    for cause, problem in zip(causes, raised.value.problems, strict=True):
        assert cause in problem
    assert load(b"") == "bytes: is empty"


@pytest.mark.parametrize("form", [bytes, bytearray, memoryview])
def test_raw_pcm_is_never_guessed_at(form):
    raw, advice = form(PCM.tobytes()), 'np.frombuffer(data, "<i2")'
    assert advice in load(raw)
    assert advice in load(Clip("a", samples=raw, sample_rate=RATE))
    for attempt in (lambda: read_clips((raw, RATE)), lambda: condition(raw, RATE)):
        with pytest.raises(InputError) as raised:
            attempt()
        assert advice in str(raised.value)
    assert load((memoryview(PCM), RATE)).digest == DIGEST
