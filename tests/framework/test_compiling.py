import os
import subprocess
import sys

import numpy as np
import pytest

import fewvox

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="moves the cache by XDG_CACHE_HOME")

PACKAGE = """
FEWVOX_SELF_CONTAINED = {promise}

def scaled(factor, values):
    print("traced")
    return {{"result": {offset} + factor * values}}
"""
RUN = """
import sys, jax, numpy, mine, fewvox
jax.monitoring.register_event_duration_secs_listener(
    lambda event, *_, **__: event.endswith("backend_compile_duration") and print("compiled")
)
print(fewvox.compiled(mine.scaled, int(sys.argv[1]))(numpy.int32(10))["result"])
"""


@pytest.fixture
def package(tmp_path):
    (tmp_path / "mine").mkdir()
    return lambda **fields: (tmp_path / "mine/__init__.py").write_text(PACKAGE.format(**fields))


@pytest.fixture
def run(tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("JAX")}
    environment |= {"XDG_CACHE_HOME": str(tmp_path / "cache"), "JAX_PLATFORMS": "cpu"}

    def run(factor):
        command = [sys.executable, "-B", "-c", RUN, str(factor)]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    return run


def test_a_later_run_skips_only_the_work_that_is_sure_to_be_the_same(package, run, tmp_path):
    package(promise=True, offset=1)
    assert run(2) == ["traced", "compiled", "21"]
    assert run(2) == ["21"]
    assert run(3) == ["traced", "compiled", "31"]
    package(promise=True, offset=5)
    assert run(2) == ["traced", "compiled", "25"]

    package(promise=False, offset=5)
    assert run(2) == run(2) == ["traced", "25"]
    for stored in (tmp_path / "cache/fewvox/compiled").iterdir():
        stored.write_bytes(stored.read_bytes()[:100])
    assert run(2) == ["traced", "compiled", "25"]


LINEAR_ALGEBRA = """
FEWVOX_SELF_CONTAINED = True
import jax

def solved(factor, values):
    matrices = factor * jax.numpy.eye(48) + jax.numpy.zeros((512, 1, 1)) * values
    return jax.numpy.linalg.inv(matrices)[0, 0, 0]
"""
ON_THREADS = """
import numpy, mine, fewvox
from fewvox.runtime import on_threads
solve = lambda n: float(fewvox.compiled(mine.solved, 4)(numpy.float32(n)))
assert set(on_threads(solve, range(30))) == {0.25}
"""


@pytest.mark.parametrize("cache", ["XDG_CACHE_HOME", "JAX_COMPILATION_CACHE_DIR"])
def test_linear_algebra_runs_on_threads_and_again_from_the_cache(tmp_path, cache):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/__init__.py").write_text(LINEAR_ALGEBRA)
    environment = os.environ | {cache: str(tmp_path / "cache")}
    for _ in range(2):
        command = [sys.executable, "-c", ON_THREADS]
        assert subprocess.call(command, cwd=tmp_path, env=environment, timeout=300) == 0


def test_programs_that_differ_only_in_an_unused_argument_are_kept_apart():
    doubled = fewvox.compiled(lambda unused, values: 2 * values)
    assert [doubled(np.zeros(size, "f"), np.float32(4)) for size in (3, 5)] == [8, 8]


def test_programs_that_differ_only_in_a_large_constant_are_kept_apart():
    def weighed(seed, values):
        return values * np.random.default_rng(seed).random(5000, np.float32)

    for seed in (1, 2):
        ones = np.ones(5000, np.float32)
        np.testing.assert_array_equal(fewvox.compiled(weighed, seed)(ones), weighed(seed, ones))
