"""Scoring and training alone, on frames in memory, beside the peers: `large.py [gmm] [hmm]`."""

import logging
import tempfile
import warnings
from contextlib import chdir
from pathlib import Path

import jax
import numpy as np
import peers
from harness import CORES, header, row, run_chosen, seconds_of
from threadpoolctl import threadpool_limits

import fewvox
from fewvox.core.parallel import on_threads
from fewvox.execution.devices import Resident
from fewvox.kernels import Codebook, Mixture
from fewvox.pipeline.features.entries import Utterance
from fewvox.pipeline.scoring.branch import BranchScorer, Rectangle
from fewvox.pipeline.scoring.raw import RawScorer
from fewvox.pipeline.training.enrolment import enrol_utterances
from fewvox.pipeline.voices import BranchState

rng = np.random.default_rng(0)


def ceiling():
    """GFLOP/s of float32 matrix products, at the best of a few sizes, with every core busy."""

    def pace(size, count=6):
        square, product = jax.numpy.ones((size, size)), jax.jit(jax.numpy.matmul)

        def multiply(_):
            product(square, square).block_until_ready()

        seconds, _ = seconds_of(lambda: list(on_threads(multiply, range(count * CORES))), 5)
        return count * CORES * 2 * size**3 / seconds / 1e9

    return max(map(pace, (768, 1024, 2048) if jax.default_backend() == "cpu" else (8192,)))


def scikit_scores(place):
    from sklearn.mixture import GaussianMixture

    frames, starts, voices = inherited
    peer, voice = GaussianMixture(len(voices[0].means), covariance_type="diag"), voices[place]
    peer.weights_, peer.means_ = np.exp(voice.log_weights), voice.means
    peer.precisions_cholesky_ = voice.variances**-0.5
    return np.add.reduceat(peer.score_samples(frames), starts) / np.diff([*starts, len(frames)])


def kaldi_seconds(clips, voices):
    def text(matrix):
        return "[\n" + "\n".join(" ".join(map(str, line)) for line in np.atleast_2d(matrix)) + " ]"

    fewvox.save_frames(((f"{n:05}", clip) for n, clip in enumerate(clips)), "clips.ark")
    for n, (log_weights, means, variances) in enumerate(voices):
        weights = text(np.exp(log_weights)).replace("\n", " ")
        Path(f"gmm{n}").write_text(
            f"<DiagGMM> <WEIGHTS> {weights} <MEANS_INVVARS> {text(means / variances)} "
            f"<INV_VARS> {text(1 / variances)} </DiagGMM>\n"
        )
    program = "OMP_NUM_THREADS=1 gmm-global-get-frame-likes --average=true"
    commands = [f"{program} gmm{n} ark:clips.ark ark,t:-" for n in range(len(voices))]
    seconds, outputs = seconds_of(lambda: peers.shell(commands), 1)
    return seconds, np.array([output.split()[1::2] for output in outputs], float).T


def gmm(speakers=256, mixtures=32, dim=26):
    global inherited
    clips = [rng.normal(size=(n, dim)).astype("f") for n in rng.integers(120, 280, 1000)]
    voices = [
        Mixture(
            np.log(rng.dirichlet(np.ones(mixtures))).astype("f"),
            rng.normal(size=(mixtures, dim)).astype("f"),
            rng.uniform(0.5, 2, (mixtures, dim)).astype("f"),
        )
        for _ in range(speakers)
    ]
    frames = np.concatenate(clips)
    inherited = frames, np.cumsum([0, *map(len, clips[:-1])]), voices
    with threadpool_limits(1):
        __import__("sklearn.mixture")
        scikit = seconds_of(
            lambda: np.transpose(peers.in_parallel(scikit_scores, range(speakers))), 1
        )
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        kaldi = kaldi_seconds(clips, voices)
    [branch] = fewvox.load_recipe("gmm-fixed").branches
    everything = [Rectangle(range(len(clips)), tuple(range(speakers)))]
    seconds, scores = seconds_of(
        lambda: BranchScorer(branch, Resident(None), voices).score(clips, everything), 5
    )
    flops, most = 2 * len(frames) * speakers * mixtures * (2 * dim + 1) / seconds / 1e9, ceiling()
    print(
        f"\n{len(frames)} frames × {speakers} voices × {mixtures} mixtures on {CORES} cores:",
        end=" ",
    )
    print(f"{flops:.0f} GFLOP/s, {flops / most:.0%} of the {most:.0f} of a large matrix product")
    header("GMM scoring", "fewvox, s", "Peer, s", "Speed-up", "Largest difference")
    for name, (theirs, expected) in [("scikit-learn", scikit), ("Kaldi", kaldi)]:
        row(
            name, seconds, theirs, f"{theirs / seconds:.1f}×", f"{abs(scores - expected).max():.0e}"
        )


def hmmlearn_scores(model):
    return [model.score(clip[:, None]) for clip in inherited]


def hmm(voice_count=4000, scored=400, clip_count=500):
    """Both sides get the symbols; fewvox quantises their codewords again, within its time."""
    global inherited
    codewords = rng.normal(size=(128, 24)).astype("f")
    states = [BranchState((), Resident(Codebook(codewords, codewords, np.ones(128, "f"))))]
    habits = rng.integers(128, size=(voice_count, 5, 12))

    def say(voice):
        length = rng.integers(60, 128)
        return habits[voice, np.arange(length) * 5 // length, rng.integers(12, size=length)]

    takes, truth = (
        [[say(v), say(v)] for v in range(voice_count)],
        rng.integers(scored, size=clip_count),
    )
    inherited = [say(voice) for voice in truth]
    __import__("hmmlearn.hmm")
    with threadpool_limits(1):
        their_training, models = seconds_of(
            lambda: peers.in_parallel(peers.fit_discrete_hmm, takes), 1
        )
        their_scoring, theirs = seconds_of(
            lambda: peers.in_parallel(hmmlearn_scores, models[:scored]), 1
        )

    recipe = fewvox.load_recipe("dhmm")
    spoken = [Utterance(str(v), "", 1, (codewords[t],)) for v, own in enumerate(takes) for t in own]
    clips = [Utterance(None, "", 1, (codewords[clip],)) for clip in inherited]
    training, voices = seconds_of(
        lambda: enrol_utterances(recipe, states, spoken, 0, fewvox.Band.WIDE)
    )
    scoring, (ours, _) = seconds_of(lambda: RawScorer(recipe, states, voices[:scored]).score(clips))
    errors = [f"{np.mean(best != truth):.1%}" for best in (ours[0].argmax(1), np.argmax(theirs, 0))]
    header("Discrete HMM", "fewvox, s", "hmmlearn, s", "Speed-up", "Error, both")
    row(
        f"train {voice_count} voices",
        training,
        their_training,
        f"{their_training / training:.1f}×",
        "",
    )
    speed_up = f"{their_scoring / scoring:.0f}×"
    row(f"score {clip_count} × {scored}", scoring, their_scoring, speed_up, ", ".join(errors))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable()
    run_chosen(gmm, hmm)
