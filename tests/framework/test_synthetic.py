import numpy as np
import pytest

from fewvox.audio import load_audio
from fewvox.synthetic import WORDS, speech_clips, word_clips


def test_a_clip_depends_only_on_its_seed_speaker_text_and_take():
    among_others = {clip.id: clip.samples for clip in word_clips(3, 2)}
    [alone] = word_clips([2], [1], words=WORDS[1:2])
    np.testing.assert_array_equal(alone.samples, among_others[alone.id])
    assert len({samples.tobytes() for samples in among_others.values()}) == 3 * 2 * len(WORDS)
    [reseeded] = word_clips([2], [1], words=WORDS[1:2], seed=-1)
    assert not np.array_equal(alone.samples, reseeded.samples)


@pytest.mark.parametrize("seed", range(3))
def test_every_clip_is_heard_as_wideband_speech(seed):
    clips = word_clips(12, 1, words=[*WORDS, "open sesame", "はい"], seed=seed)
    clips += speech_clips(12, 2, seconds=0.5, seed=seed)
    for _, audio in load_audio(clips, 16000):
        assert not isinstance(audio, str), audio
        assert not audio.narrowband


@pytest.mark.parametrize("seconds", [0.5, 3, 31])
def test_free_speech_lasts_as_long_as_asked_with_a_pause_at_each_end(seconds):
    [(_, audio)] = load_audio(speech_clips(1, seconds=seconds), 16000)
    assert audio.duration == pytest.approx(seconds + 0.2, abs=0.02)
    assert audio.speech_seconds > seconds / 2
