import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest
import soundfile

import fewvox
from fewvox.synthetic import word_clips
from toy_network import save_toy

distributed = pytest.importorskip("distributed")

PLUGIN = """
import os
import numpy as np
import fewvox

class Mean(fewvox.Model):
    traceable = False
    trap: str = ""
    greedy: bool = False

    def enrol(self, background, takes, key):
        return takes.values.mean(0)

    def score(self, background, voice, frames):
        if self.greedy:
            os.kill(os.getpid(), 9)
        if self.trap:
            try:
                os.remove(self.trap)
            except FileNotFoundError:
                pass
            else:
                os.kill(os.getpid(), 9)
        return -np.sum((frames.values.mean(0) - voice) ** 2)

@fewvox.hookimpl
def fewvox_models():
    return {"mean": Mean}
"""


@pytest.fixture
def cluster(tmp_path, retries):
    """A real scheduler and two worker processes, all on loopback."""
    contact = tmp_path / "scheduler.json"
    shared = ["--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", contact]
    shared += ["--dashboard-address", "127.0.0.1:0"]
    commands = [["scheduler", "--port", "0"], *[["worker", "--nthreads", "1", "--no-nanny"]] * 2]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    environment = os.environ | {
        "FEWVOX_NETWORK": str(save_toy(tmp_path / "there.onnx")),
        "DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": str(retries),
    }
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "dask", *command, *shared], cwd=os.sep, env=environment, **quiet
        )
        for command in commands
    ]
    try:
        with distributed.Client(scheduler_file=str(contact), timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
        yield json.loads(contact.read_text())["address"], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture
def recordings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder, takes in [("enrol", 2), ("test", [2, 3])]:
        for clip in word_clips(4, takes):
            path = tmp_path / folder / f"{clip.id}.wav"
            path.parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(path, clip.samples, clip.sample_rate)
    return "enrol", "test"


@pytest.mark.parametrize("retries", [1])
def test_a_cluster_gives_the_local_results_even_when_a_worker_is_killed(
    cluster, recordings, tmp_path
):
    address, workers = cluster
    (tmp_path / "mean.py").write_text(PLUGIN)
    registry, trap = fewvox.Registry.load(["mean.py"]), tmp_path / "trap"
    ubm = fewvox.load_recipe("gmm-ubm", ["model.mixtures=8", 'scorers=["s-norm"]'], registry)
    mean = fewvox.load_recipe("vq", {"model": "mean", "model.trap": str(trap)}, registry)

    def run():
        swept = fewvox.sweep(ubm, *recordings, vary={"model.relevance": [4, 16]})
        return [r.rankings.scores for r in (*swept, *fewvox.compare([ubm, mean], *recordings))]

    local = run()
    trap.touch()
    with fewvox.running(dask=address):
        np.testing.assert_allclose(run(), local, atol=1e-4)
        with pytest.raises(fewvox.InputError, match="holds no speech"):
            fewvox.evaluate(mean, {"a": (np.zeros(8000), 8000), "b": "enrol"}, {"b": "test"})
    assert sorted(worker.poll() or 0 for worker in workers) == [-9, 0]


# With a retry, two tasks could each kill one worker, and then wait for a third.
@pytest.mark.parametrize("retries", [0])
def test_a_worker_with_another_network_or_too_little_memory_is_named(
    cluster, recordings, tmp_path, monkeypatch
):
    address, _ = cluster
    (tmp_path / "mean.py").write_text(PLUGIN)
    registry = fewvox.Registry.load(["mean.py"])
    monkeypatch.setenv("FEWVOX_NETWORK", str(save_toy(tmp_path / "here.onnx", seed=1)))
    neural = fewvox.load_recipe("vq", {"feature": "network", "model": "cosine"})
    greedy = fewvox.load_recipe("vq", {"model": "mean", "model.greedy": True}, registry)
    with fewvox.running(dask=address):
        with pytest.raises(fewvox.InputError, match=r"worker on .* another network file"):
            fewvox.evaluate(neural, *recordings)
        with pytest.raises(fewvox.FewvoxError, match="lack of memory"):
            fewvox.evaluate(greedy, *recordings)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_an_address_where_no_scheduler_listens_is_named(monkeypatch):
    monkeypatch.setattr("fewvox.execution.cluster.CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(fewvox.InputError, match=address), fewvox.running(dask=address):
            pass
