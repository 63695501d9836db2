"""Results from generated scores, for testing what reads them."""

import numpy as np

from fewvox.experiments.results import Result
from fewvox.experiments.scored import Rankings, Trials

AWKWARD_NAMES = ["<b>", "=1+1", "$x$", r"$\frac$", "[red]a|b", "_José Ñ", "\x1b[2Jx"]


def made_up_result(recipe="one", separation=2.0, speakers=20, clips=15, seed=0, **fields):
    names = speakers if isinstance(speakers, list) else [f"s{n}" for n in range(speakers)]
    truth = np.repeat(np.arange(len(names)), clips)
    noise = np.random.default_rng(seed).normal(size=(len(truth), len(names)))
    scores = (noise + separation * np.eye(len(names))[truth]).astype(np.float32)
    return result_from(scores, truth, names, recipe, **fields)


def result_from(scores, truth, names, recipe="one", **fields):
    clips = [f"{names[speaker]}/{n}.wav" for n, speaker in enumerate(truth)]
    rankings = Rankings(names, clips, np.asarray(scores, dtype=np.float32), np.asarray(truth))
    fields = {"parameters_per_voice": 625, "seconds": {"enrol": 1.0, "score": 0.5}} | fields
    return Result(recipe, Trials.pooled(rankings), rankings, **fields)
