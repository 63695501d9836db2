"""The neural detector: what it refuses, what it keeps, and that its windows do not show."""

import numpy as np
import pytest
import soundfile

from fewvox import NoSpeechError, marked_runs, read_clips
from fewvox.audio import condition, decode_audio
from fewvox.pipeline.features.decoding import detect_with
from fewvox.synthetic import speech_clips, word_clips
from fewvox_plugins.detectors import neural
from fewvox_plugins.detectors.neural import NeuralDetector, hear
from fewvox_plugins.detectors.stretches import foreground, speech_frames
from sounds import RATE, non_speech, resample

OWNER, OTHER = (clip.samples for clip in speech_clips(2, seconds=2))


class Tight(NeuralDetector):
    margin_seconds = 0.05


def heard(samples, rate=RATE, **settings):
    return condition(samples, rate, detect_with(NeuralDetector(**settings)))


def holds_speech(samples):
    try:
        heard(samples)
    except NoSpeechError:
        return False
    return True


def bell_tune(seconds):
    time = np.arange(RATE * 3 // 10) / RATE
    notes = [
        sum(np.sin(2 * np.pi * k * hertz * time) / k for k in (1, 2, 3, 4.2)) * np.exp(-7 * time)
        for hertz in (523, 659, 392, 784, 587)
    ]
    return 0.1 * np.resize(np.concatenate(notes), round(seconds * RATE))


@pytest.mark.parametrize("seed", range(2))
def test_tones_noises_and_clicks_are_refused(seed):
    assert [name for name, sound in non_speech(seed).items() if holds_speech(sound)] == []


def test_a_tune_is_refused_though_the_energy_detector_passes_it():
    assert condition(bell_tune(3), RATE).speech_seconds > 1
    with pytest.raises(NoSpeechError, match=r"^holds no speech, only music or other sounds"):
        heard(bell_tune(3))


@pytest.mark.parametrize("length", [0, 1, 200, 900, RATE])
def test_silence_of_any_length_is_called_silence(length):
    with pytest.raises(NoSpeechError, match="only silence"):
        NeuralDetector().detect(np.zeros(length, np.float32), RATE)


def test_synthetic_voices_are_speech_even_through_a_random_filter():
    rng = np.random.default_rng(0)
    for clip in word_clips(8, 1) + speech_clips(8, seconds=1):
        assert holds_speech(clip.samples), clip.id
        assert holds_speech(np.convolve(clip.samples, rng.normal(size=160))), clip.id


@pytest.mark.parametrize(("detector", "margin"), [(NeuralDetector(), 0.3), (Tight(), 0.05)])
def test_chimes_around_speech_are_cut_off_but_for_the_detectors_margin(detector, margin):
    audio = condition(np.r_[bell_tune(0.6), OWNER, bell_tune(1)], RATE, detect_with(detector))
    assert audio.spans.tolist() == [pytest.approx([0.7, 2.7], abs=0.1)]
    kept = len(audio.samples) / RATE
    assert kept == pytest.approx(audio.speech_seconds + 2 * margin)


def test_a_far_quieter_talker_is_left_out_unless_the_setting_is_off():
    scene = np.tile(OTHER, 3) * 10 ** (-25 / 20) + np.pad(OWNER, len(OWNER))
    assert heard(scene).spans[[0, -1], [0, 1]] == pytest.approx([2.3, 4.3], abs=0.3)
    assert heard(scene, foreground_db=0).speech_seconds > 5.5


def test_soft_syllables_between_loud_ones_stay_in_the_foreground():
    power = np.repeat([1e-3, 1, 1e-3, 1, 1e-3], [100, 30, 40, 30, 100])
    [(start, stop)] = marked_runs(foreground(np.ones(300, bool), power, 15))
    assert 80 < start <= 100
    assert 200 <= stop < 220


def test_a_doubtful_moment_counts_in_a_brief_sound_but_not_in_a_long_one():
    odds = np.repeat([-5, 0.8, -5], [100, 12, 100])
    assert marked_runs(speech_frames(odds, np.where(odds > 0, 1, 1e-4), -0.5)).tolist() == [
        [100, 112]
    ]
    assert not speech_frames(odds, np.ones(len(odds)), -0.5).any()


@pytest.mark.parametrize("gain", [1e-6, 32768])
def test_level_makes_no_difference(gain):
    np.testing.assert_allclose(hear(gain * OWNER, RATE)[0], hear(OWNER, RATE)[0], atol=0.01)


@pytest.mark.parametrize("rate", [4000, 11_025, 48_000])
def test_times_hold_at_any_rate(rate):
    assert heard(resample(OWNER, RATE, rate), rate).spans.tolist() == [
        pytest.approx([0.1, 2.1], abs=0.1)
    ]


def test_windows_and_padding_make_no_difference(monkeypatch):
    samples = np.r_[OWNER, bell_tune(2), OTHER / 30, OWNER][:-777].astype(np.float32)
    whole = hear(samples, RATE)
    monkeypatch.setattr(neural, "WINDOW_FRAMES", (128,))
    np.testing.assert_allclose(hear(samples, RATE), whole, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize(
    "name", ["words/test.csv", "read/test-2s.csv", "children/test-2s.csv", "digits/test"]
)
def test_real_speech_is_not_refused(shared, name):
    clips = read_clips(shared / "speech" / name)
    some = clips[:: len(clips) // 60]
    assert sum(not holds_speech(decode_audio(clip, RATE)) for clip in some) <= 1


@pytest.mark.parametrize("name", ["boat", "fireplace", "summer-night", "wind"])
def test_real_ambience_is_refused(shared, name):
    samples, rate = soundfile.read(shared / f"sounds/ambience/{name}.flac", always_2d=True)
    assert not holds_speech(resample(samples[:, 0], rate, RATE))
