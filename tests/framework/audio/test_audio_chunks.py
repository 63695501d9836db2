"""A stream of chunks is mixed as one array is, however it is cut."""

from itertools import cycle

import numpy as np
import pytest

from fewvox.audio import stream_audio
from fewvox.audio.chunks import ChunkMixer
from fewvox.core.clips import Clip
from fewvox.core.errors import InputError
from sounds import RATE, vowels

BLOCK = RATE // 4
MONO = vowels(0.6)
# Unrelated channels, then opposed ones, so that the mix depends on what is mixed at once.
STEREO = np.c_[MONO, np.r_[vowels(0.2, seed=1), -MONO[RATE // 5 :]]]
FORMS = {
    "n": (MONO, 0),
    "n × 1": (MONO[:, None], 0),
    "1 × n": (MONO[None], 1),
    "n × 2": (STEREO, 0),
    "2 × n": (STEREO.T, 1),
    "n × 6, 32-bit": ((np.tile(STEREO, 3) * 2**31).astype(np.int32), 0),
}


def cut(samples, axis, sizes):
    ends = np.cumsum(np.fromiter(cycle(sizes), int, samples.shape[axis]))
    return np.split(samples, ends[ends < samples.shape[axis]], axis)


def mixed(chunks):
    mixer = ChunkMixer(RATE, BLOCK)
    return np.concatenate(
        [*(part for chunk in chunks for part in mixer.mix(chunk)), *mixer.finish()]
    )


def as_one_array(samples):
    return np.concatenate([*stream_audio(Clip("a", samples=samples, sample_rate=RATE), RATE)])


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "sizes", [[10**6], [1600], [16], [1, 1, 2, 0, 700], [2, 1], [1599, 1], [6, 6, 3]], ids=str
)
def test_any_shape_and_any_cutting(form, sizes):
    samples, axis = FORMS[form]
    np.testing.assert_array_equal(mixed(cut(samples, axis, sizes)), as_one_array(samples))


@pytest.mark.parametrize("form", ["n", "n × 1", "n × 2"])
@pytest.mark.parametrize("size", [1, 2])
def test_chunks_that_never_show_their_axes_are_samples_by_channels(form, size):
    samples, axis = FORMS[form]
    np.testing.assert_array_equal(mixed(cut(samples, axis, [size])), as_one_array(samples))


def test_opposed_channels_do_not_cancel():
    np.testing.assert_array_equal(mixed(cut(np.c_[MONO, -MONO], 0, [160])), MONO)


@pytest.mark.parametrize("size", [8, 160])
def test_the_caller_may_reuse_its_buffer(size):
    def refilled(buffer):
        for buffer[:] in MONO.reshape(-1, size):
            yield buffer

    np.testing.assert_array_equal(mixed(refilled(np.empty((1, size), np.float32))), MONO)


@pytest.mark.parametrize(
    ("chunk", "message"),
    [
        (bytearray(3200), "np.frombuffer"),
        (bytes(3200), "np.frombuffer"),
        (np.full(10, np.nan), "holds NaN"),
        (np.zeros((100, 2)), "does not have the channels of those before it"),
        (np.zeros((100, 200)), "has 100 channels"),
        (np.zeros((1, 1, 100)), "expected samples"),
    ],
)
def test_a_refused_chunk_leaves_the_stream_as_it_was(chunk, message):
    mixer = ChunkMixer(RATE, BLOCK)
    before = [*mixer.mix(MONO[:5000])]
    with pytest.raises(InputError, match=message):
        list(mixer.mix(chunk))
    after = [*mixer.mix(MONO[None, 5000:]), *mixer.finish()]
    np.testing.assert_array_equal(np.concatenate(before + after), MONO)
