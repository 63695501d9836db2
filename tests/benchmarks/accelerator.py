"""Calls, transfers and padding with an accelerator's batching: `accelerator.py [JOB...]`.

It runs on whatever device JAX finds, a CPU too, with the sizes for a device of 60 GB. Each job
enrols 1,000 voices and scores 10,000 clips, and its scores are set beside those of CPU batching.
"""

import sys
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile
from harness import SPEECH, header, row

sys.path.append(str(Path(__file__).parent.parent))
import fewvox
from fewvox.execution.batching import AcceleratorBatching, Batching
from fewvox.execution.context import changed
from traffic import counting

VOICES, CLIPS, MEMORY = 1_000, 10_000, 60 * 10**9


def talk():
    """Voices of 3 to 9 s and tests of 1 to 4 s, cut at random from the `read` background."""
    files = fewvox.read_clips(SPEECH / "read/background.csv")
    rng = np.random.default_rng(0)
    files = [file for file in files if soundfile.info(file.path).duration > 9.5]

    def cut(number, shortest, longest):
        file, seconds = files[number % len(files)], rng.uniform(shortest, longest)
        start = file.start + rng.uniform(0, 9.5 - seconds)
        return replace(file, speaker=f"{number:05}", start=start, end=start + seconds)

    return [cut(n, 3, 9) for n in range(VOICES)], [cut(n, 1, 4) for n in range(CLIPS)]


def words(texts):
    """Two takes for each voice, from `words`, relabelled so that there are that many texts."""
    files = fewvox.read_clips(SPEECH / "words/enrol.csv")

    def take(place, voice):
        labels = {"speaker": f"{voice // texts:05}", "text": str(voice % texts)}
        return replace(files[place % len(files)], **labels)

    return [take(n, n // 2) for n in range(2 * VOICES)], [take(n, n) for n in range(CLIPS)]


JOBS = {
    "gmm-ubm": ("gmm-ubm", talk, None),
    "hmvqm": ("hmvqm", lambda: words(1), None),
    "hmvqm, ten texts": ("hmvqm", lambda: words(10), None),
    "gmm-ubm, 50,000 trials": ("gmm-ubm", talk, 50_000),
}


def run(recipe, enrolment, test, pairs):
    recogniser = fewvox.Recogniser.train(recipe, fewvox.Corpus(enrolment))
    return recogniser.score(test) if pairs is None else recogniser.score_pairs(test, *pairs)


def measure(title, name, make, trials):
    recipe, (enrolment, tests) = fewvox.load_recipe(name), make()
    pairs = trials and np.random.default_rng(0).integers([[CLIPS], [VOICES]], size=(2, trials))
    with changed(batching=Batching()):
        expected = run(recipe, enrolment, fewvox.Corpus(tests), pairs)
    with changed(batching=AcceleratorBatching.of(MEMORY)):
        with counting() as traffic:
            scores = run(recipe, enrolment, test := fewvox.Corpus(tests), pairs)
        scored = np.isfinite(scores)
        meetings = scored.sum(1) if pairs is None else np.bincount(pairs[0], scored, CLIPS)
        for band in fewvox.Band:
            chosen = [i for i, facts in enumerate(test.facts) if facts and facts.band == band]
            clips = test.subset(chosen).extract(recipe.features, band)
            traffic.real["score"] += meetings[chosen] @ [len(clip.frames[0]) for clip in clips]
    padding = [1 - traffic.real[m] / traffic.computed[m] for m in ("extract", "enrol", "score")]
    sent, fetched = (
        f"{len(arrays)}, {sum(size for _, size in arrays) / 2**20:.0f}"
        for arrays in (traffic.sent, traffic.fetched)
    )
    assert (scored == np.isfinite(expected)).all()
    gap = np.median(np.abs(scores[scored] - expected[scored])) / expected[scored].std()
    row(
        title,
        traffic.calls,
        len(traffic.programs),
        sent,
        fetched,
        *(f"{100 * x:.0f}" for x in padding),
        f"{gap:.0e}",
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", fewvox.FewvoxWarning)
    header(
        *["Job", "Calls", "Programs", "Arrays sent, MiB", "Arrays fetched, MiB"],
        *["Padding %: features", "enrolment", "scoring", "Difference"],
    )
    for title, job in JOBS.items():
        if title in sys.argv[1:] or not sys.argv[1:]:
            measure(title, *job)
