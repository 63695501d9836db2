"""Generated sounds for the readers' tests: something like speech, and much that is not."""

import io
from types import SimpleNamespace
from unittest import mock

import av
import numpy as np
import soxr
from scipy import signal

from fewvox.audio import decode_audio, load_audio
from fewvox.core.clips import Clip
from fewvox.sources import read_clips

RATE = 16000
FORMANTS = [(730, 1090, 2440), (270, 2290, 3010), (300, 870, 2240), (530, 1840, 2480)]


def vowels(seconds=1.0, seed=0, rate=RATE):
    """A run of vowels from a pulse train and resonators, in a quiet room."""
    rng = np.random.default_rng(seed)
    pitch, tract, pieces = rng.uniform(90, 240), rng.uniform(0.9, 1.2), []
    length = RATE // 4
    for index in range(int(np.ceil(4 * seconds))):
        phase = np.cumsum(pitch * np.linspace(*rng.uniform(0.9, 1.1, 2), length)) / RATE
        source = np.diff(np.floor(phase), prepend=0) + 0.01 * rng.normal(size=length)
        piece = 0.1 * source
        for formant in FORMANTS[(index + seed) % len(FORMANTS)]:
            piece = piece + signal.lfilter(*signal.iirpeak(formant * tract, 8, RATE), source)
        pieces.append(piece * np.hanning(length) ** 0.5)
    samples = np.concatenate(pieces)[: round(seconds * RATE)]
    samples = 0.4 * samples / np.abs(samples).max() + 2e-4 * rng.normal(size=len(samples))
    return resample(samples, RATE, rate)


def resample(samples, source, target):
    samples = samples.astype(np.float32)
    return samples if source == target else soxr.resample(samples, source, target)


def noise(length, rng, slope=0.0):
    """Noise of unit variance whose power goes as frequency ** slope."""
    spectrum = np.fft.rfft(rng.normal(size=length))
    samples = np.fft.irfft(spectrum * np.arange(1, len(spectrum) + 1) ** (slope / 2), length)
    return (samples - samples.mean()) / samples.std()


def telephone(samples):
    band = signal.butter(6, [300, 3400], "bandpass", fs=RATE, output="sos")
    return resample(resample(signal.sosfilt(band, samples), RATE, 8000), 8000, RATE)


def quantise(samples, bits):
    return np.round(samples * 2.0 ** (bits - 1)) / 2.0 ** (bits - 1)


def non_speech(seed):
    """Sounds by name, each over a faint or absent background and with random settings."""
    rng = np.random.default_rng(seed)
    n = round(rng.choice([0.7, 1, 2, 5]) * RATE)
    t = np.arange(n) / RATE
    pitch, period = np.exp(rng.uniform(np.log(120), np.log(3000))), rng.uniform(0.2, 0.8)
    gate = t % period < period / 2
    mains, middle = rng.choice([50, 60]), abs(t - t[-1] / 2)
    clicks = np.zeros(n)
    clicks[rng.integers(n, size=rng.integers(2, 40))] = 2

    def tone(frequency):
        return np.sin(2 * np.pi * np.cumsum(frequency + 0 * t) / RATE)

    def harmonics(fundamental, step):
        return sum(tone(k * fundamental) / k for k in range(1, 30, step) if k * fundamental < 7800)

    def each_beep(choices):
        return rng.choice(choices, 100)[(t / period).astype(int)]

    sounds = {
        "white noise": noise(n, rng),
        "pink noise": noise(n, rng, -1),
        "brown noise": noise(n, rng, -2),
        "blue noise": noise(n, rng, 1),
        "band of noise": signal.lfilter(*signal.iirpeak(pitch, 3, RATE), noise(n, rng)),
        "telephone noise": telephone(noise(n, rng)),
        "noise bursts": noise(n, rng, -rng.integers(3)) * gate,
        "one burst": noise(n, rng, -rng.integers(3)) * (middle < 0.15),
        "swelling noise": noise(n, rng, -rng.integers(3)) * (1 + tone(rng.uniform(2, 6))),
        "tone": tone(pitch),
        "tremolo": tone(pitch) * (1 + tone(4)),
        "beeps": tone(pitch) * gate,
        "tune": tone(each_beep([262, 330, 392, 523, 659, 784])) * gate,
        "dialling": (tone(each_beep([697, 770, 852])) + tone(each_beep([1209, 1477]))) * gate,
        "chord": tone(pitch) + tone(1.26 * pitch) + tone(1.5 * pitch),
        "buzzer": harmonics(pitch, 2) * gate,
        "sawtooth": harmonics(pitch, 1),
        "hum": tone(mains),
        "buzzing hum": harmonics(mains, 1),
        "sweep": tone(np.linspace(100, rng.uniform(1000, 7500), n)),
        "logarithmic sweep": tone(np.geomspace(50, 7500, n)),
        "siren": tone(900 + 300 * tone(rng.uniform(0.5, 3))),
        "click": 2.0 * (middle == middle.min()),
        "clicks": clicks,
        "ticking": 2.0 * (np.arange(n) % round(period * RATE / 4) == 100),
        "knocks": np.convolve(clicks, noise(800, rng, -1) * np.exp(-np.arange(800) / 100), "same"),
    }
    background = rng.choice([0, 1e-4, 1e-3, 1e-2]) * noise(n, rng, -rng.integers(2))
    return {
        name: quantise(0.3 * sound / np.abs(sound).max() + 0.3 * background, 16)
        for name, sound in sounds.items()
    }


def encode(
    path, samples, codec, container=None, rate=RATE, video=False, delay=None, clock=0, **options
):
    """Write mono samples with FFmpeg. Every track starts at `clock` seconds, and the sound at
    each time is stamped a further `delay(time)` seconds late."""
    with av.open(str(path), "w", format=container, options=options) as output:
        if video:
            pictures = output.add_stream("mpeg4", rate=5, width=16, height=16)
        # FFmpeg's own Vorbis encoder is experimental, and takes only stereo.
        layout = "stereo" if codec == "vorbis" else "mono"
        stream = output.add_stream(codec, rate=rate, layout=layout, options={"strict": "-2"})
        stream.cctx.bit_rate = 64000
        frame = av.AudioFrame.from_ndarray(resample(samples, RATE, rate)[None], "flt", "mono")
        frame.sample_rate, frame.pts = rate, 0
        packets = stream.encode(frame) + stream.encode()
        for packet in packets:
            late = clock + (delay(float(packet.pts * packet.time_base)) if delay else 0)
            packet.pts = packet.dts = packet.pts + round(late / packet.time_base)
        if video:
            black = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8), format="rgb24")
            end = float(packets[-1].pts * packets[-1].time_base)
            for black.pts in range(5 * clock, round(5 * end)):
                packets += pictures.encode(black)
            packets += pictures.encode()
        output.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


class Pipe(io.RawIOBase):
    """Bytes that can be read once, a few at a time."""

    def __init__(self, data):
        self._data = io.BytesIO(data)

    def readable(self):
        return True

    def readinto(self, buffer):
        return self._data.readinto(memoryview(buffer)[:700])


def decode(path, piped=False, rate=RATE, **span):
    """A file's unconditioned samples, read by its name or from standard input."""
    stdin = SimpleNamespace(buffer=io.BufferedReader(Pipe(path.read_bytes())), isatty=lambda: False)
    with mock.patch("sys.stdin", stdin):
        return decode_audio(Clip("a", "-" if piped else str(path), **span), rate)


def likeness(first, second):
    """The correlation of two sounds where they line up best."""
    peak = np.abs(signal.correlate(first, second)).max()
    return peak / np.linalg.norm(first) / np.linalg.norm(second)


def load(source, rate=RATE, **options):
    """The audio, or the problem, of a source's only clip."""
    [(_, audio)] = load_audio(read_clips(source, **options), rate)
    return audio
