"""Ways to spoil a 16 kHz test clip. They share no code or method with our augmentation."""

import io
from functools import partial

import av
import numpy as np
from scipy import signal

RATE = 16_000


def equalise(samples, random):
    """Three peaking filters of up to ±9 dB, anywhere from 150 Hz to 6 kHz."""
    sections = []
    for _ in range(3):
        angle = 2 * np.pi * np.exp(random.uniform(np.log(150), np.log(6000))) / RATE
        gain, width = 10 ** (random.uniform(-9, 9) / 40), np.sin(angle) / random.uniform(1, 4)
        zeros = [1 + width * gain, -2 * np.cos(angle), 1 - width * gain]
        poles = [1 + width / gain, -2 * np.cos(angle), 1 - width / gain]
        sections.append(np.array(zeros + poles) / poles[0])
    return signal.sosfilt(sections, samples)


def add_noise(samples, random):
    """White noise, or noise that falls above 300 Hz, 20 dB below the whole clip."""
    noise = signal.lfilter([1], [1, -random.choice([0, 0.9])], random.normal(size=len(samples)))
    return samples + noise * samples.std() / noise.std() / 10


def reverberate(samples, random):
    """An RT60 of 0.2 to 0.6 s, with the direct sound 0 to 10 dB above the rest."""
    seconds = random.uniform(0.2, 0.6)
    time = np.arange(int(seconds * RATE)) / RATE
    response = random.normal(size=len(time)) * 10 ** (-3 * time / seconds) * (time > 0.003)
    response *= 10 ** (-random.uniform(0, 10) / 20) / np.linalg.norm(response)
    response[0] = 1
    return signal.fftconvolve(samples, response)[: len(samples)]


def through_codec(container, codec, rate, bit_rate, samples, random):
    """Encoded at that rate and decoded again."""
    file = io.BytesIO()
    scaled = (0.5 * samples / np.abs(samples).max()).astype(np.float32)
    frame = av.AudioFrame.from_ndarray(scaled[None], format="flt", layout="mono")
    frame.sample_rate = RATE
    with av.open(file, "w", format=container) as output:
        stream = output.add_stream(codec, rate=rate, layout="mono")
        stream.cctx.bit_rate = bit_rate
        output.mux(stream.encode(frame) + stream.encode(None))
    file.seek(0)
    resampler = av.AudioResampler("flt", "mono", RATE)
    with av.open(file) as encoded:
        frames = [*encoded.decode(audio=0), None]
        return np.hstack([part.to_ndarray()[0] for f in frames for part in resampler.resample(f)])


def telephone(samples, random):
    """300 to 3400 Hz, then 8 kHz μ-law."""
    band = signal.sosfilt(signal.butter(4, (300, 3400), "band", fs=RATE, output="sos"), samples)
    return through_codec("wav", "pcm_mulaw", 8000, 64_000, band, random)


def add_silence(samples, random):
    """A second on each side, of noise 70 dB below the clip."""
    before, after = random.normal(size=(2, RATE)) * samples.std() * 10 ** (-70 / 20)
    return np.concatenate([before, samples, after])


DEGRADATIONS = {
    "clean": lambda samples, random: samples,
    "equalised": equalise,
    "noise": add_noise,
    "equalised, noise": lambda samples, random: add_noise(equalise(samples, random), random),
    "reverberation": reverberate,
    "telephone": telephone,
    "Opus": partial(through_codec, "ogg", "libopus", RATE, 16_000),
    "MP3": partial(through_codec, "mp3", "libmp3lame", RATE, 32_000),
    "gain": lambda samples, random: samples * 10 ** (random.choice([-26, 26]) / 20),
    "DC offset": lambda samples, random: samples + 0.1,
    "added silence": add_silence,
}
