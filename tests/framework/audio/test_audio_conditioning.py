"""Conditioning removes what the recording adds, and tells speech from other sounds."""

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from fewvox import NoSpeechError
from fewvox.audio import SPEECH_LEVEL, condition, decode_audio, load_audio
from fewvox.sources import read_clips
from fewvox.synthetic import word_clips
from sounds import RATE, likeness, load, noise, non_speech, quantise, resample, telephone, vowels


def room(seconds):
    return 2e-4 * noise(round(seconds * RATE), np.random.default_rng(0))


def is_accepted(samples):
    return not isinstance(load((samples, RATE)), str)


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(
    seed=st.integers(0, 50),
    decibels=st.floats(-26, 26),
    offset=st.floats(-0.2, 0.2),
    silence=st.tuples(*[st.just(0) | st.integers(100, 5 * RATE)] * 2),
)
def test_gain_offset_and_digital_silence_change_nothing(seed, decibels, offset, silence):
    speech = vowels(1, seed)
    changed = condition(np.pad(speech, silence) * 10 ** (decibels / 20) + offset, RATE)
    np.testing.assert_allclose(changed.samples, condition(speech, RATE).samples, atol=1e-4)
    assert changed.duration == (RATE + sum(silence)) / RATE


def test_an_offset_does_not_click_when_resampled():
    speech = np.pad(vowels(rate=48000), 48000)
    plain, shifted = load((speech / 20, 48000)), load((speech / 20 + 0.3, 48000))
    assert likeness(plain.samples, shifted.samples) > 0.9999
    assert len(shifted.samples) < 1.05 * RATE


def test_long_silences_shrink_to_a_margin_and_the_speech_sets_the_level():
    first, second = vowels(1, 1), vowels(1, 2)
    audio = condition(np.concatenate([room(5), first, room(7), second, room(3)]), RATE)
    assert audio.duration == 17
    assert audio.speech_seconds == pytest.approx(2, abs=0.1)
    assert len(audio.samples) / RATE == pytest.approx(2 + 4 * 0.3, abs=0.06)
    assert (audio.samples**2).sum() / (2 * RATE) == pytest.approx(SPEECH_LEVEL**2, rel=0.06)
    half = len(audio.samples) // 2
    assert likeness(audio.samples[:half], first) > 0.999
    assert likeness(audio.samples[half:], second) > 0.999


def test_a_short_pause_is_kept():
    audio = condition(np.concatenate([vowels(), room(0.5), vowels()]), RATE)
    assert len(audio.samples) == 2.5 * RATE


def test_a_loud_click_neither_hides_quiet_speech_nor_sets_its_level():
    quiet = np.concatenate([room(1), vowels(2)]) / 100
    clicked = quiet.copy()
    clicked[4000:4020] = 0.9
    plain, audio = condition(quiet, RATE), condition(clicked, RATE)
    assert audio.speech_seconds == pytest.approx(plain.speech_seconds, abs=0.03)
    assert audio.samples[-RATE:].std() == pytest.approx(plain.samples[-RATE:].std(), rel=0.05)


def test_clipping_is_counted_before_resampling():
    samples = np.clip(8 * vowels(rate=44100), -1, 1)
    assert load((samples, 44100)).clipped == pytest.approx(np.mean(abs(samples) == 1), rel=0.1)
    assert condition(vowels(), RATE).clipped == 0


def test_the_digest_follows_the_samples_and_not_the_file(tmp_path):
    samples = (vowels() * 32768).astype(np.int16)
    for name in ("a.wav", "b.flac"):
        soundfile.write(tmp_path / name, samples, RATE)
    digest = load((samples, RATE)).digest
    assert load(tmp_path / "a.wav").digest == load(tmp_path / "b.flac").digest == digest
    samples[-1] += 1
    assert load((samples, RATE)).digest != digest


def test_resampled():
    audio = condition(vowels(), RATE)
    lower = audio.resampled(8000)
    assert (lower.sample_rate, len(lower.samples), lower.digest) == (8000, 8000, audio.digest)
    assert likeness(resample(lower.samples, 8000, RATE), audio.samples) > 0.95
    assert audio.resampled(RATE) is audio


@pytest.mark.parametrize("samples", [np.zeros(RATE), np.full(RATE, 0.2), vowels()[2000:2400]])
def test_silence_and_scraps_are_refused(samples):
    with pytest.raises(NoSpeechError, match="holds no speech"):
        condition(samples, RATE)


def test_other_sounds_are_refused():
    # These seeds were not used to choose the thresholds.
    accepted = [
        name
        for seed in range(200, 210)
        for name, sound in non_speech(seed).items()
        if is_accepted(sound)
    ]
    # Knocks that overlap can ring like a syllable.
    assert set(accepted) <= {"knocks"}
    assert len(accepted) <= 4


@pytest.mark.parametrize("rate", [8000, 10000, 16000, 22050])
def test_synthetic_vowels_are_speech_at_any_rate(rate):
    for seed in range(10):
        assert condition(vowels(0.5, seed, rate), rate).speech_seconds > 0.35


@pytest.mark.parametrize("rate", [16000, 44100])
def test_telephone_speech_saved_at_a_higher_rate(tmp_path, rate):
    for name in ("a.wav", "a.mp3", "a.ogg"):
        soundfile.write(tmp_path / name, resample(telephone(vowels(2)), RATE, rate), rate)
        assert load(tmp_path / name).narrowband
        soundfile.write(tmp_path / name, vowels(2, rate=rate), rate)
        assert not load(tmp_path / name).narrowband


@pytest.mark.parametrize(
    ("source", "narrowband"),
    [("words/enrol.csv", 0), ("words/test.csv", 0), ("read/test-2s.csv", 0), ("digits", 1)],
)
def test_real_speech_is_accepted(shared, source, narrowband):
    loaded = [audio for _, audio in load_audio(read_clips(shared / "speech" / source), RATE)]
    assert [audio for audio in loaded if isinstance(audio, str)] == []
    assert np.mean([audio.narrowband for audio in loaded]) == pytest.approx(narrowband, abs=0.005)


def test_degraded_real_speech_is_accepted(shared):
    rng = np.random.default_rng(0)
    for clip in read_clips(shared / "speech/words/test.csv")[::10]:
        speech = decode_audio(clip, RATE)
        assert is_accepted(speech + speech.std() * 10**-0.5 * noise(len(speech), rng)), clip.id
        assert is_accepted(quantise(speech, 8)), clip.id
        assert condition(quantise(telephone(speech) / 2, 16), RATE).narrowband, clip.id


def test_a_signature_tells_takes_apart_and_survives_gain_offset_and_rounding():
    takes = [clip.samples for clip in word_clips(20, 5)]
    signatures = [condition(take, RATE).signature for take in takes]
    assert len(set(signatures)) == len(takes)
    copies = [
        np.round(0.7 * take / np.abs(take).max() * 2**15 + 50).astype(np.int16) for take in takes
    ]
    kept = [condition(copy, RATE).signature for copy in copies]
    assert np.mean(np.array(kept) == signatures) > 0.95
