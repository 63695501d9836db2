import os
import subprocess
import sys

import jax
import numpy as np
import pytest

import fewvox
from fewvox.core.pytrees import freeze
from fewvox.execution.batching import AcceleratorBatching
from fewvox.execution.compiled import Compiled, computing
from fewvox.execution.context import changed
from fewvox.registry.registry import installed
from fewvox.synthetic import speech_clips
from networks import UNTRAINED
from toy_network import save_campplus

JOB = """
import sys, numpy, fewvox
from fewvox.execution import executables
from fewvox.execution.devices import current_devices
from fewvox.synthetic import word_clips

def scores():
    sizes = ["dhmm.model.symbols=16", "gmm-ubm.model.mixtures=16", 'scorers=["s-norm"]']
    enrol, test = fewvox.Corpus(word_clips(5, 2)), fewvox.Corpus(word_clips(5, [2]))
    recipes = fewvox.load_recipes(["dhmm", "gmm-ubm"], sizes)
    return [fewvox.Recogniser.train(recipe, enrol).score(test) for recipe in recipes]

if __name__ == "__main__":
    assert len(current_devices().shard(numpy.ones(6)).addressable_shards) == 3
    serialize = executables.serialize
    executables.serialize = lambda executable: print("compiled") or serialize(executable)
    numpy.save(sys.argv[1], scores())
"""


def test_sharding_over_three_devices_gives_the_same_scores_and_again_from_the_cache(tmp_path):
    forced = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "3"}
    here = {"__name__": "job"}
    exec(JOB, here)
    for _ in range(2):
        command = [sys.executable, "-c", JOB, tmp_path / "scores.npy"]
        compiled = subprocess.check_output(command, env=forced)
        np.testing.assert_allclose(np.load(tmp_path / "scores.npy"), here["scores"](), atol=5e-3)
    assert not compiled


@pytest.mark.parametrize(("kind", "extra"), [("gpu", "cuda"), ("tpu", "tpu")])
def test_a_missing_device_says_what_it_needs(kind, extra):
    if jax.default_backend() == kind:
        pytest.skip(f"this machine has a {kind}")
    needs = pytest.raises(fewvox.InputError, match=rf"no {kind} can be used.*fewvox\[{extra}\]")
    with needs, fewvox.running(device=kind):
        pass


@pytest.mark.parametrize("name", sorted({*installed().names("recipe")} - set(UNTRAINED)))
def test_every_program_of_a_recipe_lowers_for_cuda_and_tpu(name, monkeypatch, tmp_path):
    """Each call has an accelerator's shapes. It is exported, and noise stands in for its result."""
    monkeypatch.setenv("FEWVOX_NETWORK", str(save_campplus(tmp_path / "network.onnx")))
    lowered, random = set(), np.random.default_rng(0)

    @computing()
    def export(function, *arguments):
        exporter = jax.export.export(function.jitted, platforms=["cuda", "tpu"])
        exported = exporter(*freeze(arguments))
        lowered.update(
            getattr(f, "__name__", "") for f in (function._function, *function._settings)
        )
        results = [random.uniform(1, 2, r.shape).astype(r.dtype) for r in exported.out_avals]
        return exported.out_tree.unflatten(jax.device_put(results))

    monkeypatch.setattr(Compiled, "__call__", export)
    clips = fewvox.Corpus(speech_clips(2, 2, seconds=0.7))
    with changed(batching=AcceleratorBatching.of(2**34)):
        recogniser = fewvox.Recogniser.train(fewvox.load_recipe(name), clips)
        recogniser.score(clips)
        recogniser.score_pairs(clips, np.arange(2), np.arange(2))
    assert {"_extract_rows", "_gather", "_enrol_rows", "_score_rows", "_score_pairs"} <= lowered


@pytest.mark.parametrize("name", installed().names("scorer"))
def test_every_scorer_lowers_for_cuda_and_tpu(name):
    scorer, values, valid = installed().get("scorer", name)(), np.ones((2, 60, 60)), np.eye(60) < 1
    cohort = fewvox.CohortScores(values, valid)
    scores = fewvox.Scores(values, valid, np.ones(60), np.ones(60), cohort, cohort)
    fit_and_apply = jax.jit(lambda scores: scorer.apply(scorer.fit(scores, ~valid), scores).values)
    exported = jax.export.export(fit_and_apply, platforms=["cuda", "tpu"])(scores)
    assert exported.out_avals[0].shape[1:] == (60, 60)


VOICE = """
import sys, numpy, fewvox
from fewvox.synthetic import speech_clips

def scores():
    small = ["model.sounds=2", "augmentation.speeds=[1]", 'scorers=["calibration"]']
    enrol, test = (fewvox.Corpus(speech_clips(3, [take], seconds=1)) for take in (0, 1))
    shipped = fewvox.Recogniser.train(fewvox.load_recipe("voice"), enrol)
    others = speech_clips(range(20, 26), 2, seconds=1)
    learnt = fewvox.Recogniser.train(fewvox.load_recipe("voice", small), enrol, background=others)
    return [shipped.score(test), learnt.score(test)]

if __name__ == "__main__":
    numpy.save(sys.argv[1], scores())
"""


def test_the_caller_s_jax_settings_change_no_score(tmp_path):
    strict = {"JAX_NUMPY_RANK_PROMOTION": "raise", "JAX_NUMPY_DTYPE_PROMOTION": "strict"}
    environment = os.environ | strict | {"JAX_ENABLE_X64": "1"}
    subprocess.run([sys.executable, "-c", VOICE, tmp_path / "x.npy"], env=environment, check=True)
    here = {"__name__": "job"}
    exec(VOICE, here)
    np.testing.assert_array_equal(np.load(tmp_path / "x.npy"), here["scores"]())


FORK = """
import os, signal, warnings, fewvox
from fewvox.synthetic import speech_clips

recipe, clips = fewvox.load_recipe("vq"), speech_clips(2, seconds=1)

def work():
    fewvox.Recogniser.train(recipe, fewvox.Corpus(clips))

def in_a_child():
    if not os.fork():
        signal.alarm(200)
        try:
            print(work() or "worked", flush=True)
        except fewvox.FewvoxError as error:
            print(error, flush=True)
        os._exit(0)
    os.wait()

in_a_child()
work()
in_a_child()
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_works_before_any_use_and_says_why_not_after():
    printed = subprocess.run([sys.executable, "-c", FORK], capture_output=True, text=True)
    before, after = printed.stdout.splitlines()
    assert before == "worked"
    assert "forked after fewvox had been used" in after
    assert "spawn" in after
