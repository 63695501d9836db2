"""The peers, each scripted from files to answers with one single-threaded process on every core.

`peers.py PEER ENROL.csv TEST.csv` prints the seconds after imports, and the error rate.
"""

import csv
import json
import logging
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections import defaultdict
from functools import cache, partial
from multiprocessing import get_context
from multiprocessing.pool import ThreadPool
from pathlib import Path

import numpy as np
import soundfile
from harness import CORES

RATE = 16000


def read_manifest(path):
    with Path(path).open() as file:
        return [
            row | {"path": str(Path(path).parent / row["path"])} for row in csv.DictReader(file)
        ]


def in_parallel(function, items):
    with get_context("fork").Pool(CORES) as pool:
        return pool.map(function, items, chunksize=len(items) // (8 * CORES) + 1)


def of_each_clip(function, rows):
    """Each file is decoded once. The rows of one file are adjacent."""
    files = defaultdict(list)
    for row in rows:
        files[row["path"]].append(row)
    return [
        x for part in in_parallel(partial(_of_file, function), list(files.values())) for x in part
    ]


def _of_file(function, rows):
    stop = max(int(float(row["end"]) * RATE) for row in rows) if "end" in rows[0] else None
    samples, _ = soundfile.read(rows[0]["path"], dtype="float32", stop=stop)
    spans = (
        [int(float(row[edge]) * RATE) for edge in ("start", "end")] if stop else [None]
        for row in rows
    )
    return [function(samples[slice(*span)]) for span in spans]


def with_deltas(values):
    held = np.pad(values, ((2, 2), (0, 0)), "edge")
    return np.hstack([values, (held[3:-1] - held[1:-3] + 2 * (held[4:] - held[:-4])) / 10])


def mfcc(samples):
    import kaldi_native_fbank as knf

    options = knf.MfccOptions()
    options.frame_opts.dither, options.frame_opts.window_type = 0, "hamming"
    options.mel_opts.num_bins = 24
    online = knf.OnlineMfcc(options)
    online.accept_waveform(RATE, (samples * 32768).tolist())
    values = np.array([online.get_frame(i) for i in range(online.num_frames_ready)])
    speech = values[:, 0] > np.quantile(values[:, 0], 0.95) - 7
    return with_deltas(values - values[speech].mean(0))[speech]


def fft_cepstra(samples):
    from scipy import fft

    windows = np.lib.stride_tricks.sliding_window_view(samples[1:] - 0.95 * samples[:-1], 512)[
        ::128
    ]
    magnitudes = np.abs(fft.rfft(windows * np.hamming(512).astype("f")))
    energy = np.lib.stride_tricks.sliding_window_view(samples[1:] ** 2, 512)[::128].sum(1)
    loud = (energy > energy.max() / 1000).nonzero()[0]
    return with_deltas(fft.irfft(np.log(magnitudes + 1e-6))[:, 1:13])[loud[0] : loud[-1] + 1]


def fit_gmm(frames, mixtures):
    from sklearn.mixture import GaussianMixture

    options = {"covariance_type": "diag", "max_iter": 20, "reg_covar": 1e-3, "random_state": 0}
    return GaussianMixture(mixtures, **options).fit(frames)


def _scikit_speaker(rule, place):
    frames, tests, starts = _inherited
    model = fit_gmm(frames[place], rule(len(frames[place]) / 100))
    return np.add.reduceat(model.score_samples(tests), starts)


def fixed(seconds):
    return 27


def linear(seconds):
    return int(0.36 * seconds + 4)


def scikit_learn(enrol, test, rule=fixed):
    global _inherited
    frames = of_each_clip(mfcc, enrol + test)
    tests = frames[len(enrol) :]
    _inherited = frames, np.concatenate(tests), np.cumsum([0, *map(len, tests[:-1])])
    scores = in_parallel(partial(_scikit_speaker, rule), range(len(enrol)))
    return [enrol[best]["speaker"] for best in np.argmax(scores, 0)]


def fit_discrete_hmm(takes, symbols=128, states=5):
    from hmmlearn.hmm import CategoricalHMM

    options = {"init_params": "", "params": "te", "implementation": "scaling", "tol": 0}
    model = CategoricalHMM(states, n_features=symbols, n_iter=5, **options)
    moves = sum(np.eye(states, k=move) for move in range(3))
    counts = np.zeros((states, symbols))
    for take in takes:
        np.add.at(counts, (np.arange(len(take)) * states // len(take), take), 1)
    model.startprob_, model.transmat_ = np.eye(states)[0], moves / moves.sum(1, keepdims=True)
    model.emissionprob_ = _floored(counts)
    model.fit(np.concatenate(takes)[:, None], [len(take) for take in takes])
    model.emissionprob_ = _floored(model.emissionprob_)
    model.transmat_ = _floored(model.transmat_, 1e-3 * moves)
    return model


def _floored(counts, floor=1e-3):
    shares = np.maximum(counts / np.maximum(counts.sum(1, keepdims=True), 1e-30), floor)
    return shares / shares.sum(1, keepdims=True)


def hmm_scores(job):
    voices, tests = job
    models = [fit_discrete_hmm(takes) for takes in voices]
    return np.array([[model.score(clip[:, None]) for model in models] for clip in tests])


def hmmlearn(enrol, test):
    from sklearn.cluster import KMeans

    frames = of_each_clip(fft_cepstra, enrol + test)
    pooled = np.concatenate(frames[: len(enrol)])
    codebook = KMeans(128, n_init=1, max_iter=20, random_state=0).fit(
        pooled[:: len(pooled) // 4096]
    )
    ends = np.cumsum([len(clip) for clip in frames])[:-1]
    symbols = np.split(codebook.predict(np.concatenate(frames)), ends)
    voices, tests = defaultdict(lambda: defaultdict(list)), defaultdict(dict)
    for row, take in zip(enrol, symbols, strict=False):
        voices[row["text"]][row["speaker"]].append(take)
    for place, (row, clip) in enumerate(zip(test, symbols[len(enrol) :], strict=True)):
        tests[row["text"]][place] = clip
    jobs = [(list(voices[text].values()), list(tests[text].values())) for text in tests]
    answers = {}
    for text, scores in zip(tests, in_parallel(hmm_scores, jobs), strict=True):
        answers |= zip(tests[text], np.array(list(voices[text]))[scores.argmax(1)], strict=True)
    return [answers[place] for place in range(len(test))]


@cache
def _extractor():
    import sherpa_onnx

    config = sherpa_onnx.SpeakerEmbeddingExtractorConfig(
        os.environ["FEWVOX_NETWORK"], num_threads=1
    )
    return sherpa_onnx.SpeakerEmbeddingExtractor(config)


def embedding(samples):
    stream = _extractor().create_stream()
    stream.accept_waveform(RATE, samples)
    stream.input_finished()
    vector = np.array(_extractor().compute(stream))
    return vector / np.linalg.norm(vector)


def sherpa_onnx(enrol, test):
    vectors = of_each_clip(embedding, enrol + test)
    voices = defaultdict(lambda: defaultdict(int))
    for row, vector in zip(enrol, vectors, strict=False):
        voices[row.get("text")][row["speaker"]] += vector
    names = {text: list(group) for text, group in voices.items()}
    sums = {text: np.array(list(group.values())) for text, group in voices.items()}
    units = {
        text: total / np.linalg.norm(total, axis=1, keepdims=True) for text, total in sums.items()
    }
    return [
        names[row.get("text")][np.argmax(units[row.get("text")] @ vector)]
        for row, vector in zip(test, vectors[len(enrol) :], strict=True)
    ]


def shell(commands):
    """Runs Kaldi's programs, which must be on the PATH, one command on every core."""
    run = partial(subprocess.check_output, shell=True, text=True, stderr=subprocess.DEVNULL)
    with ThreadPool(CORES) as pool:
        return pool.map(run, commands, chunksize=1)


def as_wav(rows):
    """Kaldi is handed one WAV for each clip, before its clock starts."""
    for place, samples in enumerate(of_each_clip(np.asarray, rows)):
        soundfile.write(f"{place:05}.wav", samples, RATE)


def kaldi(enrol, test):
    speakers, clips = range(len(enrol)), range(len(enrol) + len(test))
    for job in range(CORES):
        Path(f"wav{job}").write_text("".join(f"{n:05} {n:05}.wav\n" for n in clips[job::CORES]))
    shell(
        f"compute-mfcc-feats --dither=0 --window-type=hamming --num-mel-bins=24"
        f" scp:wav{j} ark:raw{j}"
        f" && compute-vad ark:raw{j} ark:vad{j} && compute-cmvn-stats ark:raw{j} ark:means{j}"
        f" && apply-cmvn ark:means{j} ark:raw{j} ark:- | add-deltas --delta-order=1 ark:- ark:-"
        f" | select-voiced-frames ark:- ark:vad{j} ark,scp:frames{j},index{j}"
        for j in range(CORES)
    )
    index = sorted(
        line for j in range(CORES) for line in Path(f"index{j}").read_text().splitlines(True)
    )
    Path("tests").write_text("".join(index[len(enrol) :]))
    for speaker in speakers:
        Path(f"takes{speaker}").write_text(index[speaker])
    outputs = shell(
        f"gmm-global-init-from-feats --num-gauss=27 --num-iters=20 --num-threads=1"
        f" scp:takes{s} gmm{s}"
        f" && gmm-global-get-frame-likes --average=true gmm{s} scp:tests ark,t:-"
        for s in speakers
    )
    scores = [list(map(float, output.split()[1::2])) for output in outputs]
    return [enrol[best]["speaker"] for best in np.argmax(scores, 0)]


PEERS = {
    "Kaldi": (kaldi, []),
    "scikit-learn": (scikit_learn, ["sklearn.mixture", "kaldi_native_fbank"]),
    "scikit-learn, linear rule": (
        partial(scikit_learn, rule=linear),
        ["sklearn.mixture", "kaldi_native_fbank"],
    ),
    "hmmlearn": (hmmlearn, ["hmmlearn.hmm", "scipy.fft"]),
    "sherpa-onnx": (sherpa_onnx, ["sherpa_onnx"]),
}


def main(name, enrol, test):
    warnings.simplefilter("ignore")
    job, modules = PEERS[name]
    for module in modules:
        __import__(module)
    logging.disable()
    enrol, test = read_manifest(enrol), read_manifest(test)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        if job is kaldi:
            as_wav(enrol + test)
        start = time.perf_counter()
        answers = job(enrol, test)
        seconds = time.perf_counter() - start
    errors = np.mean([answer != row["speaker"] for answer, row in zip(answers, test, strict=True)])
    print(json.dumps({"seconds": seconds, "error_rate": errors}))


if __name__ == "__main__":
    main(*sys.argv[1:])
