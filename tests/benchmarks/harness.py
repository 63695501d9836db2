"""What the speed benchmarks share: the speech sets, timed processes and Markdown rows."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

SHARED = Path(os.environ["FEWVOX_TEST_DATA"]).resolve()
SPEECH = SHARED / "speech"
FEWVOX = [sys.executable, "-m", "fewvox_cli"]
CORES = len(os.sched_getaffinity(0))
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("FEWVOX_NETWORK", str(SHARED / "models/campplus.onnx"))


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: str

    @property
    def answer(self):
        return json.loads(self.output.splitlines()[-1])


def timed_process(*command, **environment):
    """The wall time and peak memory of one whole process."""
    start = time.perf_counter()
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, text=True, env=os.environ | environment
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1) or (process.returncode and "verify" not in command):
        raise SystemExit(f"failed: {command}")
    return Run(time.perf_counter() - start, usage.ru_maxrss / 1024, output)


def seconds_of(function, repeats=3):
    """The median wall time of a call, and its last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return sorted(times)[repeats // 2], result


@contextmanager
def empty_cache():
    """Processes started within the block begin with no compiled programs."""
    before = dict(os.environ)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        try:
            yield
        finally:
            os.environ.clear()
            os.environ.update(before)


def header(*titles):
    print()
    row(*titles)
    row(*["---"] * len(titles))


def row(*cells):
    shown = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(shown)} |", flush=True)


def run_chosen(*benchmarks):
    """Runs the benchmarks named on the command line, or all."""
    for benchmark in benchmarks:
        if benchmark.__name__ in sys.argv[1:] or not sys.argv[1:]:
            benchmark()
