"""Kaldi's i-vector and PLDA programs, on files in the current folder. They must be on the PATH.

A set of clips is split into a part for every core, and each part gets a single-threaded process.
Whatever fewvox does not compute is switched off: new variances and weights, and diagnostics.
"""

from collections import defaultdict
from pathlib import Path

import numpy as np
from harness import CORES
from peers import shell

from fewvox import save_embeddings, save_frames

JOBS = range(CORES)
USUAL_PRUNING = "--n=20 --min-post=0.025"
PRIOR_OFFSET = 1e4
"""Kaldi keeps the UBM's means in T's first column, and gives w's first value this prior mean."""


def on_every_core(command):
    """Runs the command once for each part, whose number stands in for JOB."""
    return shell(
        "export OPENBLAS_NUM_THREADS=1; " + command.replace("JOB", str(job)) for job in JOBS
    )


def once(command):
    return shell([command])[0]


def numbered(arrays):
    return [(f"{place:07}", array) for place, array in enumerate(arrays)]


def write_frames(name, clips):
    for job in JOBS:
        save_frames(numbered(clips)[job::CORES], f"{name}.{job}.ark")


def write_vectors(name, vectors, speakers):
    save_embeddings(numbered(vectors), f"{name}.ark")
    owned = defaultdict(list)
    for key, speaker in numbered(speakers):
        owned[f"{speaker:07}"].append(key)
    Path(f"{name}.spk2utt").write_text(
        "".join(f"{speaker} {' '.join(keys)}\n" for speaker, keys in sorted(owned.items()))
    )
    Path(f"{name}.utt2spk").write_text(
        "".join(f"{key} {speaker:07}\n" for key, speaker in numbered(speakers))
    )


def read_vectors(name):
    text = "".join(on_every_core(f"copy-vector ark:{name}.JOB.ivectors ark,t:-"))
    return np.array([line.split()[2:-1] for line in sorted(text.splitlines())], np.float32)


def write_extractor(extractor):
    """Writes fewvox's UBM and matrix in Kaldi's text formats."""
    log_weights, means, variances = (np.float64(field) for field in extractor.ubm)
    weights = _text([np.exp(log_weights)])
    Path("ubm").write_text(
        f"<DiagGMM> <WEIGHTS> {weights} <MEANS_INVVARS> {_text(means / variances)}"
        f"<INV_VARS> {_text(1 / variances)} </DiagGMM>\n"
    )
    loadings = np.reshape(extractor.subspace.loadings, (*means.shape, -1))
    matrices = np.dstack([means / PRIOR_OFFSET, loadings * np.sqrt(variances)[..., None]])
    triangles = ([row[: n + 1] for n, row in enumerate(np.diag(1 / own))] for own in variances)
    Path("extractor").write_text(
        f"<IvectorExtractor> <w> [ ]\n<w_vec> {weights} <M> {len(means)} "
        f"{''.join(map(_text, matrices))} <SigmaInv> {''.join(map(_text, triangles))}"
        f"<IvectorOffset> {PRIOR_OFFSET} </IvectorExtractor>\n"
    )


def _text(rows):
    return "[ " + "\n".join(" ".join(map(str, row)) for row in rows) + " ]\n"


def train_ubm(name, mixtures, iterations, frames):
    once(
        f"cat {name}.*.ark | OPENBLAS_NUM_THREADS=1 gmm-global-init-from-feats"
        f" --num-gauss={mixtures} --num-iters={iterations} --num-frames={frames}"
        f" --num-threads={CORES} ark:- ubm"
    )


def train_extractor(name, dimensions, iterations):
    """The posteriors are computed once and kept."""
    once(
        "gmm-global-to-fgmm ubm - | ivector-extractor-init --use-weights=false"
        f" --ivector-dim={dimensions} - extractor"
    )
    on_every_core(f"gmm-global-get-post {USUAL_PRUNING} ubm ark:{name}.JOB.ark ark:posteriors.JOB")
    for _ in range(iterations):
        on_every_core(
            "ivector-extractor-acc-stats --update-variances=false --compute-auxf=false"
            f" extractor ark:{name}.JOB.ark ark,s,cs:posteriors.JOB totals.JOB"
        )
        once(
            "export OPENBLAS_NUM_THREADS=1; ivector-extractor-sum-accs totals.* - |"
            f" ivector-extractor-est --num-threads={CORES} extractor - extractor"
        )


def extract(name, pruning=USUAL_PRUNING):
    on_every_core(
        f"gmm-global-get-post {pruning} ubm ark:{name}.JOB.ark ark:- |"
        " ivector-extract --compute-objf-change=false"
        f" extractor ark:{name}.JOB.ark ark,s,cs:- ark:{name}.JOB.ivectors"
    )


def train_lda(name, dimensions):
    once(
        f"ivector-normalize-length ark:{name}.ark ark:- |"
        f" ivector-compute-lda --dim={dimensions} ark:- ark:{name}.utt2spk lda"
    )


def apply_lda(name):
    """Normalises the vectors' lengths before and after, and replaces them."""
    once(
        f"ivector-normalize-length ark:{name}.ark ark:- | ivector-transform lda ark:- ark:- |"
        f" ivector-normalize-length ark:- ark:projected && mv projected {name}.ark"
    )


def train_plda(name):
    once(f"ivector-compute-plda ark:{name}.spk2utt ark:{name}.ark plda")


def write_trials(clips, voices):
    for job, part in enumerate(np.array_split(range(clips), CORES)):
        lines = (f"{voice:07} {clip:07}\n" for clip in part for voice in range(voices))
        Path(f"trials.{job}").write_text("".join(lines))


def score(enrolment, test):
    once(f"ivector-mean ark:{enrolment}.spk2utt ark:{enrolment}.ark ark:voices ark:counts")
    on_every_core(
        "ivector-plda-scoring --normalize-length=true --num-utts=ark:counts"
        f" plda ark:voices ark:{test}.ark trials.JOB scores.JOB"
    )


def read_scores(clips):
    parts = [np.loadtxt(f"scores.{job}", usecols=2) for job in JOBS]
    return np.concatenate(parts).reshape(clips, -1)
