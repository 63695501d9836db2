import jax
import numpy as np
import pytest
from scipy import signal

from fewvox.synthetic import speech_clips
from fewvox_plugins.features.texture import PITCHES_HZ, pulsation
from fewvox_plugins.features.timbre import Timbre

RATE = 16_000
CEPSTRA, DEPTH, PITCH = slice(1, 13), slice(120, 130), slice(150, 166)
TEXTURE = slice(80, 150)

extract = jax.jit(Timbre().extract)


def frames_of(samples):
    padded = np.pad(samples, (0, 2 * RATE - len(samples))).astype(np.float32)
    frames = extract(padded, len(samples))
    return np.asarray(frames.values)[np.asarray(frames.mask)]


def buzz(pitch, phases=0):
    harmonics = np.arange(1, 7500 // pitch)[:, None]
    return np.cos(2 * np.pi * harmonics * pitch * np.arange(RATE) / RATE + phases).sum(0) / 100


@pytest.fixture(scope="module")
def speech():
    samples = speech_clips(1, 1, seconds=1.0)[0].samples[:RATE]
    return samples + np.random.default_rng(0).normal(0, samples.std() / 100, len(samples))


@pytest.mark.parametrize("gain", [1 / 20, 20, -1])
def test_level_and_polarity_are_not_heard(speech, gain):
    np.testing.assert_allclose(frames_of(gain * speech), frames_of(speech), atol=5e-3)


def test_texture_survives_a_filter_that_moves_the_cepstra(speech):
    before, after = frames_of(speech), frames_of(signal.lfilter([1, 0.6], [1], speech))
    moved = np.abs(after.mean(0) - before.mean(0)) / (before.std(0) + 1e-6)
    assert moved[CEPSTRA].max() > 0.5
    assert np.median(moved[TEXTURE]) < 0.05


def test_digital_silence_adds_no_frames(speech):
    assert len(frames_of(np.pad(speech, 6400))) <= len(frames_of(speech)) + 4


def test_clarity_parts_speech_from_the_noise_around_it():
    noise = np.random.default_rng(0).normal(0, 0.004, 2 * RATE)
    clarity = frames_of(noise + np.pad(buzz(120), (RATE, 0)))[:, -1]
    assert clarity[:5].max() < 0.2 < 0.95 < clarity[-40:].min()


@pytest.mark.parametrize("place", [4, 8, 12])
def test_the_comb_at_the_true_pitch_responds_most(place):
    assert frames_of(buzz(PITCHES_HZ[place]))[:, PITCH].mean(0).argmax() == place


def test_pulses_are_deeper_than_the_same_spectrum_with_scrambled_phases():
    phases = np.random.default_rng(0).uniform(0, 2 * np.pi, (74, 1))
    sharp, smeared = (frames_of(buzz(100, angles))[:, DEPTH].mean(0) for angles in (0, phases))
    assert (sharp > 2 * smeared).all()


def test_pulsation_of_sinusoidal_log_envelopes_has_a_closed_form():
    steps, delays = np.arange(2000)[:, None], np.array([-0.5, 0, 0.5])
    power = np.exp(np.cos(2 * np.pi * steps / 10 - delays))[..., None].astype(np.float32)
    depth, coherence, lag = np.split(np.asarray(pulsation(power))[0], 3)
    shared = np.cos(delays).mean()
    np.testing.assert_allclose(depth, np.sqrt(np.log(np.i0(1))), atol=1e-3)
    np.testing.assert_allclose(coherence, shared * np.cos(delays), atol=5e-3)
    np.testing.assert_allclose(lag, 2 * shared * np.sin(delays) * np.sin(np.pi / 5), atol=5e-3)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"sample_rate": 22_050}, "kilohertz"),
        ({"sample_rate": 8000}, "half the sample rate"),
        ({"filters": 20}, "exceed filters"),
    ],
)
def test_impossible_settings_are_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        Timbre(**settings)
