import jax
import kaldi_native_fbank as knf
import numpy as np
import pytest
import soundfile

from fewvox import SPEECH_LEVEL
from fewvox_plugins.features.fft_cepstra import FftCepstra
from fewvox_plugins.features.mfcc import Mfcc


def frames_of(feature, samples, padding=777):
    frames = jax.jit(feature.extract)(np.pad(samples, (0, padding)).astype("f"), len(samples))
    return np.asarray(frames.values)[np.asarray(frames.mask)]


def coloured_noise(length=8000):
    white = np.random.default_rng(0).normal(size=length)
    return SPEECH_LEVEL * np.convolve(white, [0.7, 0.6, -0.3], "same")


@pytest.mark.parametrize(
    ("name", "preemphasis", "energy"), [("fea_htk.1", 0, "c0"), ("fea_htk.4", 0.97, "log")]
)
def test_mfccs_match_htk(shared, name, preemphasis, energy):
    samples, _ = soundfile.read(shared / "reference/htk/test.wav")
    htk = np.fromfile(shared / f"reference/htk/test.wav.{name}", ">f4", offset=12).reshape(-1, 39)
    feature = Mfcc(filters=23, preemphasis=preemphasis, energy=energy, deltas=2, silence="keep")
    np.testing.assert_allclose(frames_of(feature, samples), htk, atol=0.01)


@pytest.mark.parametrize(("rate", "low", "high"), [(16000, 0, 8000), (8000, 300, 3400)])
def test_mfccs_match_kaldi_native_fbank(rate, low, high):
    options, samples = knf.MfccOptions(), coloured_noise()
    options.frame_opts.samp_freq, options.frame_opts.window_type = rate, "hamming"
    options.frame_opts.dither, options.frame_opts.remove_dc_offset = 0, False
    options.mel_opts.num_bins, options.mel_opts.low_freq, options.mel_opts.high_freq = 24, low, high
    peer = knf.OnlineMfcc(options)
    peer.accept_waveform(rate, (samples * 32768).tolist())
    expected = np.roll([peer.get_frame(i) for i in range(peer.num_frames_ready)], -1, axis=1)
    feature = Mfcc(sample_rate=rate, low_hz=low, high_hz=high, deltas=0, silence="keep")
    np.testing.assert_allclose(frames_of(feature, samples), expected, atol=5e-3)


def test_fft_cepstra_match_their_definition():
    samples = coloured_noise()
    windows = np.lib.stride_tricks.sliding_window_view(samples, 512)[::128]
    windows = (windows - 0.95 * np.c_[windows[:, 0], windows[:, :-1]]) * np.hamming(512)
    cepstra = np.fft.ifft(np.log(np.abs(np.fft.fft(windows)))).real[:, 1:13]
    held = np.pad(cepstra, ((2, 2), (0, 0)), "edge")
    slopes = [np.polyfit(np.arange(5), held[t : t + 5], 1)[0] for t in range(len(cepstra))]
    found = frames_of(FftCepstra(silence="keep"), samples)
    np.testing.assert_allclose(found, np.c_[cepstra, slopes], atol=0.01)


@pytest.mark.parametrize(("silence", "seconds"), [("keep", 2.5), ("trim", 1.5), ("remove", 1.0)])
def test_silence_is_kept_trimmed_or_removed(silence, seconds):
    loud, quiet = coloured_noise(), coloured_noise() / 100
    feature = Mfcc(silence=silence, mean_normalise=True)
    frames = frames_of(feature, np.concatenate([quiet, loud, quiet, loud, quiet]))
    assert len(frames) * feature.frame_seconds() == pytest.approx(seconds, abs=0.06)
    np.testing.assert_allclose(frames[:, :12].mean(0), 0, atol=1e-3)
