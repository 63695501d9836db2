import os
import subprocess
import sys
import time

import jax
import numpy as np
import pytest

import fewvox
from fewvox.core import caches
from fewvox.execution import toolchain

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


def test_a_flipped_bit_costs_one_compilation(package, run, tmp_path):
    package(promise=True, offset=1)
    run(2)
    executable = max((tmp_path / "cache/fewvox/compiled").iterdir(), key=lambda f: f.stat().st_size)
    data = bytearray(executable.read_bytes())
    data[len(data) // 2] ^= 1
    executable.write_bytes(data)
    assert run(2) == ["traced", "compiled", "21"]
    assert run(2) == ["21"]


def test_the_shortcut_follows_the_source_and_not_its_dates(package, run):
    package(promise=True, offset=1)
    run(2)
    package(promise=True, offset=1)
    assert run(2) == ["21"]


def test_two_makes_of_processor_share_no_executable(tmp_path, monkeypatch):
    def toolchain_on(vendor, speed):
        (tmp_path / "cpuinfo").write_text(
            f"vendor_id\t: {vendor}\ncpu MHz\t: {speed}\nflags\t: avx\n"
        )
        return toolchain.toolchain()

    monkeypatch.setattr(toolchain, "CPU_INFO", tmp_path / "cpuinfo")
    monkeypatch.setattr(toolchain, "processor", toolchain.processor.__wrapped__)
    assert toolchain_on("AuthenticAMD", 1) == toolchain_on("AuthenticAMD", 2)
    assert toolchain_on("AuthenticAMD", 1) != toolchain_on("GenuineIntel", 1)


def test_a_cache_keeps_what_was_used_lately_and_fits(tmp_path):
    for days in (1, 2, 3, 40, 50):
        (path := tmp_path / str(days)).write_bytes(bytes(100))
        os.utime(path, (time.time() - days * 24 * 3600,) * 2)
    caches.read_and_keep(tmp_path / "50")
    caches.prune(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"1", "2", "3", "50"}
    caches.prune(tmp_path, most_bytes=250)
    assert {path.name for path in tmp_path.iterdir()} == {"1", "50"}


def test_a_program_that_calls_back_into_python_still_runs():
    seen = []

    def noisy(values):
        jax.debug.callback(seen.append, values)
        return values + 1

    assert fewvox.compiled(noisy)(np.float32(1)) == 2
    jax.effects_barrier()
    assert seen == [1]


LINEAR_ALGEBRA = """
FEWVOX_SELF_CONTAINED = True
import jax

def solved(factor, values):
    matrices = factor * jax.numpy.eye(48) + jax.numpy.zeros((512, 1, 1)) * values
    return jax.numpy.linalg.inv(matrices)[0, 0, 0]
"""
ON_THREADS = """
import numpy, mine, fewvox
from fewvox.core.parallel import on_threads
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
