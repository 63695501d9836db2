"""Whole jobs, files to answers, beside the peers: `jobs.py [RECIPE...]`.

Every run is a new process. "Job" is its time after imports. A second run has the compiled programs
of the first, and nothing else. Each figure but the first run is the median of three.
"""

import sys
from functools import cache
from pathlib import Path

from harness import FEWVOX, SPEECH, empty_cache, header, row, timed_process

UNEVEN, TEN = ("read/enrol-uneven", "read/test-2s"), ("read/enrol-10s", "read/test-2s")
WORDS = ("words/enrol", "words/test")
JOBS = [
    ("gmm-fixed", UNEVEN, "Kaldi"),
    ("gmm-fixed", UNEVEN, "scikit-learn"),
    ("gmm-linear", UNEVEN, "scikit-learn, linear rule"),
    ("dhmm", WORDS, "hmmlearn"),
    ("hmvqm", WORDS, "hmmlearn"),
    ("voice", TEN, "sherpa-onnx"),
    ("phrase", WORDS, "sherpa-onnx"),
    ("campplus", TEN, "sherpa-onnx"),
    ("campplus", WORDS, "sherpa-onnx"),
    ("voice-neural", TEN, "sherpa-onnx"),
    ("phrase-neural", WORDS, "sherpa-onnx"),
]
THROUGH_THE_API = """
import json, sys, time, fewvox_plugins
from fewvox import evaluate
start = time.perf_counter()
result = evaluate(*sys.argv[1:])
print(json.dumps({"seconds": time.perf_counter() - start, "error_rate": result.error_rate}))
"""


def paths(data):
    return [SPEECH / f"{name}.csv" for name in data]


@cache
def ours(recipe, data):
    enrol, test = paths(data)
    command = [*FEWVOX, "evaluate", recipe, "--enrol", enrol, "--test", test, "--json"]
    with empty_cache():
        first = timed_process(*command)
        whole = sorted(timed_process(*command) for _ in range(3))[1]
        return first, whole, job_of(sys.executable, "-c", THROUGH_THE_API, recipe, enrol, test)[1]


@cache
def theirs(peer, data):
    script = Path(__file__).with_name("peers.py")
    return job_of(sys.executable, script, peer, *paths(data), OMP_NUM_THREADS="1")


def job_of(*command, **environment):
    runs = [timed_process(*command, **environment) for _ in range(3)]
    return sorted(runs)[1], sorted((run.answer for run in runs), key=lambda a: a["seconds"])[1]


if __name__ == "__main__":
    header(
        *["Recipe", "Job, s", "Error, %", "Peer", "Its job, s", "Its error, %", "Speed-up"],
        *["Process, s", "Peer's process, s", "First run, s", "Peak, MiB"],
    )
    for recipe, data, peer in JOBS:
        if recipe in sys.argv[1:] or not sys.argv[1:]:
            (first, whole, job), (process, rival) = ours(recipe, data), theirs(peer, data)
            row(
                *[f"`{recipe}`", job["seconds"], 100 * job["error_rate"]],
                *[peer, rival["seconds"], 100 * rival["error_rate"]],
                f"{rival['seconds'] / job['seconds']:.1f}×",
                *[whole.seconds, "–" if peer == "Kaldi" else process.seconds, first.seconds],
                round(max(first.megabytes, whole.megabytes)),
            )
