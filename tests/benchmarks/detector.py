"""The detectors beside Silero's: speech refused, other sounds passed, frame errors and speed.

    FEWVOX_TEST_DATA=... python tests/benchmarks/detector.py FOLDER [refused passed frames speed]

docs/detector.md lists what FOLDER holds.
"""

import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
from degradations import RATE, telephone
from harness import SHARED, SPEECH, header, row
from scipy import signal
from sklearn.metrics import roc_auc_score

import fewvox
from fewvox import marked_runs
from fewvox.audio import condition, decode_audio
from fewvox.audio.activity import within
from fewvox.pipeline.features.decoding import detect_with
from fewvox.synthetic import speech_clips, word_clips
from fewvox_plugins.detectors.network import HOP
from fewvox_plugins.detectors.neural import NeuralDetector, hear

sys.path.append(str(Path(__file__).parent.parent))
from sounds import non_speech

FOLDER = Path(sys.argv[1])
DEBIAN = FOLDER / "debian/usr/share"
BLOCK = RATE // 100
SILERO_HOP, SILERO_CONTEXT = 512, 64


@cache
def silero_session():
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(FOLDER / "silero_vad_16k_sequence.onnx", options)


def silero_chances(samples):
    padded = np.pad(np.float32(samples), (SILERO_CONTEXT, -len(samples) % SILERO_HOP))
    chunks = np.lib.stride_tricks.sliding_window_view(padded, SILERO_CONTEXT + SILERO_HOP)
    state = np.zeros((1, 1, 128), np.float32)
    inputs = {"input": chunks[::SILERO_HOP].copy(), "h": state, "c": state}
    return silero_session().run(None, inputs)[0].ravel()


def silero(shortest):
    """With its default thresholds, pause and padding. Its default `shortest` is 0.25 s."""

    def spans(samples):
        chances, found = silero_chances(samples), []
        for start, stop in marked_runs(chances >= 0.35).tolist():
            if (sure := chances[start:stop] >= 0.5).any():
                first = start + sure.argmax()
                found.append(
                    [found.pop()[0] if found and first - found[-1][1] < 5 else first, stop]
                )
        seconds = np.reshape(found, (-1, 2)) * SILERO_HOP / RATE
        return seconds[np.diff(seconds)[:, 0] > shortest] + [-0.03, 0.03]

    return spans


def ours(detector):
    def spans(samples):
        try:
            return condition(samples, RATE, detect_with(detector)).spans
        except fewvox.NoSpeechError:
            return np.zeros((0, 2))

    return spans


DETECTORS = {
    "`neural`": ours(NeuralDetector()),
    "`energy`": ours(fewvox.EnergyDetector()),
    "Silero": silero(0.25),
    "Silero, any length": silero(0),
}


def decoded(paths):
    return [decode_audio(fewvox.Clip(path.name, str(path)), RATE) for path in sorted(paths)]


@cache
def listed(*names):
    clips = (clip for name in names for clip in fewvox.read_clips(SPEECH / name))
    return [decode_audio(clip, RATE) for clip in clips]


def pieces(recordings, seconds=2, most=30):
    size = seconds * RATE
    return [
        samples[start : start + size]
        for samples in recordings
        for start in range(0, len(samples) - size, max(size, len(samples) // most))
    ]


@cache
def music():
    librosa = ("147793*", "442789*", "admiralbob*")
    return decoded(
        [
            *DEBIAN.glob("asterisk/moh/*.wav"),
            *DEBIAN.glob("games/singularity/music/**/*.ogg"),
            *(next(FOLDER.glob(f"librosa/audio/{name}.hq.ogg")) for name in librosa),
        ]
    )


@cache
def recorded(kind):
    return decoded((SHARED / "sounds" / kind).glob("*.flac"))


def spoiled(clips, beds=None, snr_db=0, in_room=False):
    random = np.random.default_rng(0)
    for samples in clips:
        level = samples[samples != 0].std()
        if in_room:
            room = recorded("rooms")[random.integers(len(recorded("rooms")))]
            wet = signal.fftconvolve(samples, room[np.abs(room).argmax() :])[: len(samples)]
            samples = wet * samples.std() / wet.std()
        if beds:
            bed = beds[random.integers(len(beds))]
            bed = np.resize(np.roll(bed, -random.integers(len(bed) // 2)), len(samples))
            samples = samples + bed / (bed.std() + 1e-9) * level * 10 ** (-snr_db / 20)
        yield np.float32(samples)


def speech_sets():
    words, read = listed("words/test.csv", "words/strangers.csv"), listed("read/test-2s.csv")
    random, noise = np.random.default_rng(0), recorded("ambience")
    voices = [clip.samples for clip in word_clips(40) + speech_clips(60, seconds=1)]
    return {
        "`words`": words,
        "`read`, 2 s": read,
        "`children`, 2 s": listed("children/test-2s.csv", "children/strangers-2s.csv"),
        "`digits`": decoded(SPEECH.glob("digits/*/*/*.wav")),
        "Amharic, in five emotions": decoded(sorted(FOLDER.glob("ASED_V1/*/*.wav"))[::4]),
        "`words`, 40 dB quieter": [samples / 100 for samples in words[::3]],
        "`words`, by telephone": [telephone(samples, random) for samples in words[::3]],
        "`words`, in rooms with noise at 5 dB": list(spoiled(words[::3], noise, 5, True)),
        "`read`, in rooms with noise at 5 dB": list(spoiled(read[::2], noise, 5, True)),
        "`read`, over music at 5 dB": list(spoiled(read[::2], music(), 5)),
        "Synthetic voices, half of them filtered": [
            np.convolve(samples, random.normal(size=160) / 13) if index % 2 else samples
            for index, samples in enumerate(voices)
        ],
    }


def sound_sets():
    def stamps(*kinds):
        paths = (path for kind in kinds for path in DEBIAN.glob(f"tuxpaint/stamps/{kind}/**/*.ogg"))
        return decoded(path for path in paths if "_desc" not in path.name)

    alerts = [*DEBIAN.glob("sounds/**/*.og?"), *DEBIAN.glob("sounds/**/*.wav")]
    return {
        "Music, 2 s": pieces(music()),
        "Music, 10 s": pieces(music(), 10, 10),
        "Music in rooms, 2 s": list(spoiled(pieces(music(), most=15), in_room=True)),
        "Desktop chimes and alerts": decoded(
            {path.resolve() for path in alerts if "audio-channel" not in path.name}
        ),
        "Household sounds and instruments": stamps("household", "hobbies", "vehicles"),
        "Ambience, 2 s": pieces(recorded("ambience")),
        "Tones, noises and clicks": [x for seed in range(10) for x in non_speech(seed).values()],
        "Animals": stamps("animals"),
    }


def count(title, sets, with_speech):
    header(title, "Clips", *DETECTORS)
    for name, clips in sets.items():
        counts = (
            sum(bool(len(spans(clip))) == with_speech for clip in clips)
            for spans in DETECTORS.values()
        )
        row(name, len(clips), *counts)


def refused():
    count("Speech refused", speech_sets(), False)


def passed():
    count("Sounds passed as speech", sound_sets(), True)


def frame_sets():
    """Recordings, each with whether its 10 ms blocks are speech."""
    meetings = []
    for path in sorted(SPEECH.glob("meetings/*.flac")):
        turns = np.loadtxt(path.with_suffix(".rttm"), usecols=(3, 4), encoding="utf-8").cumsum(1)
        [samples] = decoded([path])
        meetings.append((samples, within(turns, RATE, len(samples) // BLOCK)))
    clean = [np.pad(samples, 3 * RATE) for samples in listed("read/test-10s.csv")[::3]]
    truths = []
    for samples in clean:
        spans = DETECTORS["`energy`"](samples)
        pauses = spans.ravel()[1:-1].reshape(-1, 2)
        spans = np.r_[spans, pauses[np.diff(pauses)[:, 0] < 0.2]]
        truths.append(within(spans, RATE, len(samples) // BLOCK))
    noise = recorded("ambience")
    scenes = {
        "`read`, in rooms with noise at 15 dB": spoiled(clean, noise, 15, True),
        "`read`, in rooms with noise at 0 dB": spoiled(clean, noise, 0, True),
        "`read`, over music at 5 dB": spoiled(clean, music(), 5),
    }
    labelled = {name: list(zip(clips, truths, strict=True)) for name, clips in scenes.items()}
    return {"`meetings`": meetings, **labelled}


def frames():
    detectors = {"`neural`, all speech": ours(NeuralDetector(foreground_db=0)), **DETECTORS}
    del detectors["Silero, any length"]
    scorers = {
        "`neural`": (lambda x: hear(x, RATE)[0], HOP),
        "Silero": (silero_chances, SILERO_HOP),
    }
    header("Frames: missed + false, %", *detectors, *(f"AUC, {name}" for name in scorers))
    for name, recordings in frame_sets().items():
        truth, cells = np.concatenate([marks for _, marks in recordings]), []
        for spans in detectors.values():
            found = np.concatenate([within(spans(x), RATE, len(marks)) for x, marks in recordings])
            cells.append(f"{100 * np.mean(truth > found):.1f} + {100 * np.mean(truth < found):.1f}")
        for score, hop in scorers.values():
            scores = [
                score(x).take(np.arange(len(marks)) * BLOCK // hop, mode="clip")
                for x, marks in recordings
            ]
            cells.append(f"{roc_auc_score(truth, np.concatenate(scores)):.3f}")
        row(name, *cells)


def speed():
    neural = detect_with(NeuralDetector())
    detectors = {"`neural`": lambda x: neural.spans(x, RATE), "Silero": DETECTORS["Silero"]}
    speech = np.concatenate(listed("read/test-10s.csv")[:30])
    header("Times real time, by CPU time", *detectors)
    for seconds in 1, 2, 10, 60:
        clips, cells = pieces([speech], seconds, 300), []
        for spans in detectors.values():
            times = []
            for _ in range(3):
                start = time.process_time()
                for clip in clips:
                    with suppress(fewvox.NoSpeechError):
                        spans(clip)
                times.append(time.process_time() - start)
            cells.append(f"{seconds * len(clips) / np.median(times):,.0f}")
        row(f"Clips of {seconds} s", *cells)


if __name__ == "__main__":
    for benchmark in refused, passed, frames, speed:
        if benchmark.__name__ in sys.argv[2:] or not sys.argv[2:]:
            benchmark()
