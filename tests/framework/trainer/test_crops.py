from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal, special

import fewvox
from fewvox import Clip
from fewvox.audio.acoustics import Sounds, with_formants
from fewvox.audio.augmentation import CropAugmentation
from fewvox.audio.crops import Crop, render_crops
from fewvox.kernels import additive_margin_loss
from fewvox.registry.recipes.training import merged
from fewvox.synthetic import speech_clips
from fewvox.trainer.crops import Loader
from fewvox.trainer.speech import Speaker, Stretch, find_speakers

RATE = 16_000


def clip_of(samples, speaker=None):
    return Clip("clip", speaker=speaker, samples=np.float32(samples), sample_rate=RATE)


def tone(hz, seconds):
    return np.sin(2 * np.pi * hz * np.arange(round(seconds * RATE)) / RATE)


def strongest_hz(samples):
    return np.abs(np.fft.rfft(samples, RATE)).argmax()


def vowel(pitch_hz=125, formant_hz=1500):
    pulses = np.zeros(RATE)
    pulses[:: RATE // pitch_hz] = 1
    pole = 0.88 * np.exp(2j * np.pi * formant_hz / RATE)
    return np.float32(signal.lfilter([1, 0, -1], np.poly([pole, pole.conj()]), pulses))


def pitch_and_formant(samples):
    lags = signal.correlate(samples, samples)[len(samples) - 1 :]
    hz, power = signal.welch(samples, RATE, nperseg=64, nfft=4096)
    return RATE / (60 + lags[60:200].argmax()), hz[power.argmax()]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(0.1, 5), min_size=1, max_size=5), st.floats(0, 1), st.floats(0.25, 10))
def test_a_crop_is_cut_from_speech_alone_and_is_as_long_as_asked(lengths, share, seconds):
    stretches = [Stretch(Clip(str(n), start=7), 1, length) for n, length in enumerate(lengths)]
    speaker = Speaker("one", stretches, ())
    clips = speaker.cut(share * speaker.seconds, seconds)
    assert sum(clip.end - clip.start for clip in clips) == pytest.approx(seconds, abs=0.021)
    assert all(8 <= clip.start < clip.end <= 8.000001 + lengths[int(clip.id)] for clip in clips)


def test_a_speakers_crops_in_one_batch_do_not_overlap():
    speaker, random = Speaker("one", [Stretch(Clip("clip"), 0, 7)], ()), np.random.default_rng(0)
    starts = np.sort([speaker.starts(3, 2, random) for _ in range(100)])
    assert np.diff(starts, append=starts[:, :1] + 7).min() >= 2


def test_each_crop_is_its_class_at_its_speed_and_long_pauses_are_skipped():
    pitches, hush = [300, 700], np.random.default_rng(0).normal(0, 1e-5, 9 * RATE)
    talk = np.resize(speech_clips(1, seconds=2)[0].samples[RATE // 2 :], RATE)
    bursts = {hz: talk / talk.std() + tone(hz, 1) for hz in pitches}
    clips = [clip_of(np.r_[burst, hush, burst], str(hz)) for hz, burst in bursts.items()]
    speakers = find_speakers(clips, fewvox.EnergyDetector())
    assert all(2 <= speaker.seconds < 3 for speaker in speakers)
    table = {"batch": 24, "seconds": 1, "augmentation": {"copies": 0, "speeds": [1, 1.5]}}
    loader = Loader(speakers, merged(table), Sounds(), RATE, seed=0)
    first, second, again = loader.batches([4, 5, 4])
    expected = np.array([300, 450, 700, 1050])[first.classes]
    np.testing.assert_allclose(list(map(strongest_hz, first.samples)), expected, atol=7)
    np.testing.assert_allclose(first.samples.std(1), fewvox.SPEECH_LEVEL, rtol=1e-3)
    np.testing.assert_array_equal(first.samples, again.samples)
    assert set(first.classes) == {0, 1, 2, 3}
    assert not np.array_equal(first.classes, second.classes)


def test_formants_move_without_the_pitch():
    np.testing.assert_allclose(with_formants(vowel(), RATE, 1), vowel(), atol=1e-4)
    assert pitch_and_formant(with_formants(vowel(), RATE, 1.2)) == pytest.approx((125, 1800), 0.05)


@pytest.mark.parametrize("factor", [0.85, 1.1, 1.2])
def test_a_change_of_pitch_keeps_the_envelope_that_a_change_of_speed_moves(factor):
    def envelope_db(samples):
        return 10 * np.log10(signal.welch(samples, RATE, nperseg=64)[1][3:11])

    crops = Crop([clip_of(vowel())], pitch=factor), Crop([clip_of(vowel())], speed=factor)
    pitched, played = render_crops(crops, RATE * 3 // 4, RATE)
    kept, moved = (np.std(envelope_db(each) - envelope_db(vowel())) for each in (pitched, played))
    assert pitch_and_formant(pitched)[0] == pytest.approx(125 * factor, 0.02)
    assert kept < moved / 2


def test_recorded_rooms_and_noises_and_the_telephone_reach_the_crops():
    echo = np.zeros(RATE // 4)
    echo[[100, 3300]] = 1, 0.9
    sounds = Sounds.of([clip_of(echo)], [clip_of(tone(5000, 3))])
    source = np.random.default_rng(0).normal(size=RATE)

    def varied(**changes):
        plain = {"copies": 16, "reverberant_share": 0, "noisy_share": 0, "telephone_share": 0}
        augmentation, random = CropAugmentation(**plain | changes), np.random.default_rng(1)
        return render_crops(
            [Crop([clip_of(source)])] * 30, RATE, RATE, augmentation, sounds, random
        )

    echoes = [np.corrcoef(x[3200:], x[:-3200])[0, 1] > 0.3 for x in varied(reverberant_share=1)]
    hums = [strongest_hz(x) == 5000 for x in varied(noisy_share=1, snr_db=(0, 0))]
    highs = np.abs(np.fft.rfft(varied(telephone_share=1)))[:, 4200:].mean(1)
    assert 8 <= sum(echoes) <= 22
    assert 14 <= sum(hums) <= 26
    assert np.median(highs) < 0.02 * np.abs(np.fft.rfft(varied())).mean()


def test_a_pipe_is_refused():
    with pytest.raises(fewvox.InputError, match="a pipe cannot be read again"):
        find_speakers([replace(Clip("piped", "-"), speaker="one")], fewvox.EnergyDetector())


def test_the_margin_loss_is_the_papers_and_never_rewards_a_wider_angle():
    random, speakers = np.random.default_rng(0), np.array([0, 3, 3, 1])
    embeddings, centres = random.normal(size=(4, 8)), random.normal(size=(5, 8))
    norms = np.outer(*(np.linalg.norm(each, axis=1) for each in (embeddings, centres)))
    angles = np.arccos(embeddings @ centres.T / norms) + 0.2 * np.eye(5)[speakers]
    expected = -special.log_softmax(30 * np.cos(angles), 1)[range(4), speakers].mean()
    found = additive_margin_loss(np.float32(embeddings), speakers, np.float32(centres), 0.2)
    assert found == pytest.approx(expected, rel=1e-5)
    turned = [np.float32([[np.cos(angle), np.sin(angle), 0]]) for angle in np.linspace(2, 3.1, 9)]
    axes = np.eye(3, dtype="f")[[0, 2]]
    assert (np.diff([additive_margin_loss(x, np.array([0]), axes, 0.5) for x in turned]) > 0).all()
