import numpy as np
import pytest
from scipy import signal

from fewvox.decisions.probes import on_telephone
from fewvox.decisions.pseudo_impostors import SPEEDS, pseudo_impostors
from fewvox.synthetic import speech_clips


def pitch(clip):
    lags = np.arange(clip.sample_rate // 400, clip.sample_rate // 60)
    spectra = np.abs(signal.stft(clip.samples, nperseg=clip.sample_rate // 20)[2].T)
    cepstra = np.fft.irfft(np.log(spectra + 1e-3 * spectra.max()))
    return np.median(clip.sample_rate / lags[cepstra[:, lags].argmax(1)])


def colour(clip):
    return 10 * np.log10(signal.welch(clip.samples, nperseg=clip.sample_rate // 500)[1][1:-1])


@pytest.mark.parametrize("band", [lambda clip: clip, on_telephone], ids=["wide", "telephone"])
def test_a_pseudo_impostor_moves_the_pitch_but_keeps_the_microphone(band):
    clip = band(speech_clips([1])[0])
    for speed, impostor in zip(SPEEDS, pseudo_impostors(clip), strict=True):
        assert pitch(impostor) / pitch(clip) == pytest.approx(speed, rel=0.08)
        np.testing.assert_allclose(colour(impostor), colour(clip), atol=3)
