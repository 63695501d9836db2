"""The accelerator's code path, run on CPU devices and set against the CPU's own."""

import os
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

import modern
from fewvox import Clip, Corpus, EnergyDetector, Recogniser, load_recipe
from fewvox.execution import batching
from fewvox.execution.batching import AcceleratorBatching, Batching
from fewvox.execution.context import changed
from fewvox.execution.devices import current_devices
from fewvox.pipeline.features import decoding
from fewvox.synthetic import speech_clips, word_clips
from fewvox_plugins.detectors.neural import NeuralDetector
from traffic import counting

ENROLMENT, OTHERS = speech_clips(9, 2, seconds=1.5), speech_clips(range(20, 26), 2, seconds=1.5)
TESTS = [replace(c, end=0.6 + n / 8) for n, c in enumerate(speech_clips(9, [2], seconds=1.6))]
NARROW = replace(TESTS[0], samples=soxr.resample(TESTS[0].samples, 16000, 8000), sample_rate=8000)
JOBS = {
    "gmm-ubm": lambda: (
        load_recipe("gmm-ubm", ["model.mixtures=8", 'scorers=["z-norm", "t-norm"]']),
        *(ENROLMENT, [*TESTS, NARROW, *speech_clips(1, seconds=11)]),
    ),
    "hmvqm": lambda: (
        load_recipe("hmvqm", ["model.global_codewords=16"]),
        *(word_clips(9, 2), word_clips(9, [2])),
    ),
    "transforms": lambda: (
        modern.recipe(transforms=["pool", "whiten"], model="anchored"),
        *(ENROLMENT, TESTS),
    ),
    "network": lambda: (modern.recipe(feature="random-network"), ENROLMENT, TESTS),
    "packed": lambda: (modern.recipe(feature="packed-spectrum"), ENROLMENT, TESTS),
}


def small_accelerator(**changes):
    """So small that a job takes several chunks, calls and steps."""
    sizes = AcceleratorBatching.of(2**29, current_devices().mesh.size)
    return replace(sizes, **{"chunk_clips": 16, "step_floats": 2**16, "decoders": 0} | changes)


def scores_of(name, sizes):
    """The whole matrix, then a trial list."""
    recipe, enrolment, tests = JOBS[name]()
    pairs = np.random.default_rng(0).integers([[len(tests)], [9]], size=(2, 40))
    with changed(batching=sizes):
        recogniser = Recogniser.train(recipe, Corpus(enrolment), background=Corpus(OTHERS))
        corpus = Corpus(tests)
        return np.r_[recogniser.score(corpus).ravel(), recogniser.score_pairs(corpus, *pairs)]


def assert_same(found, expected):
    np.testing.assert_allclose(found, expected, atol=2e-3 * expected.std())


@pytest.mark.parametrize("name", JOBS)
def test_it_gives_the_scores_of_the_cpu(name, monkeypatch):
    monkeypatch.setattr(batching, "SMALL_JOB_FRAMES", 0 if name == "hmvqm" else 2**16)
    assert_same(scores_of(name, small_accelerator()), scores_of(name, Batching()))


SHARDED = """
import sys, numpy, test_accelerator as here
assert here.current_devices().mesh.size == 4
numpy.savez(sys.argv[1], *(here.scores_of(n, here.small_accelerator()) for n in sys.argv[2:]))
"""


def test_it_gives_them_sharded_over_four_devices(tmp_path):
    names, folder = ["gmm-ubm", "transforms"], Path(__file__).parent
    path = os.pathsep.join(map(str, [folder, folder.parents[1]]))
    forced = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "4", "PYTHONPATH": path}
    subprocess.run(
        [sys.executable, "-c", SHARDED, tmp_path / "x.npz", *names], env=forced, check=True
    )
    for name, found in zip(names, np.load(tmp_path / "x.npz").values(), strict=True):
        assert_same(found, scores_of(name, Batching()))


@pytest.mark.parametrize("stay", [True, False])
def test_frames_stay_on_the_device(stay):
    recipe = modern.recipe(transforms=["whiten"], model="anchored")
    with changed(batching=small_accelerator(on_device=stay)), counting() as traffic:
        Recogniser.train(recipe, Corpus(ENROLMENT)).score(Corpus(TESTS))
    width = Corpus(TESTS[:1]).utterances(recipe.features, False)[0].frames[0].shape[1]
    for arrays in (traffic.sent, traffic.fetched):
        assert any(shape[2:] == (width,) for shape, _ in arrays) != stay


def test_voices_and_the_cohort_are_sent_once():
    recipe, *_ = JOBS["gmm-ubm"]()
    with changed(batching=small_accelerator()):
        recogniser = Recogniser.train(recipe, Corpus(ENROLMENT), background=Corpus(OTHERS))
        voice, counts = recogniser.voices[0].states[0].shape, []
        for _ in range(2):
            with counting() as traffic:
                recogniser.score(Corpus(TESTS * 4))
            counts.append(sum(shape[1:] == voice for shape, _ in traffic.sent))
    # The voices and the cohort's, and the voices again to meet the cohort's clips.
    assert counts == [3, 0]


@pytest.mark.parametrize("detector", [EnergyDetector(), NeuralDetector()])
def test_processes_decode_what_threads_do(tmp_path, monkeypatch, detector):
    monkeypatch.chdir(tmp_path)
    for number, clip in enumerate([*TESTS, replace(TESTS[0], samples=np.zeros(9000))]):
        soundfile.write(f"{number}.flac", clip.samples, clip.sample_rate)
    Path("text.flac").write_text("not audio")
    clips = [Clip(path.stem, path.name) for path in sorted(tmp_path.iterdir())]
    expected, found = Corpus(clips, detector), Corpus(clips, detector)
    expected.analyse()
    monkeypatch.setattr(decoding, "WORTH_PROCESSES_SECONDS", 0)
    monkeypatch.setattr(decoding, "TASK_CLIPS", 3)
    monkeypatch.setattr(decoding, "load_audio", None)
    with changed(batching=small_accelerator(decoders=2)):
        found.analyse()
    assert (found.facts, found.problems) == (expected.facts, expected.problems)
    assert list(map(type, found.problems.values())) == list(map(type, expected.problems.values()))
    assert len(found.problems) == 2


def test_the_next_chunk_is_decoded_while_this_one_is_worked_on():
    corpus, ready = Corpus(TESTS[:3]), [threading.Event() for _ in range(3)]

    def place(part):
        return TESTS.index(part.clips[0])

    with changed(batching=small_accelerator(chunk_clips=1)):
        overlapped = corpus.map(
            lambda part: ready[min(place(part) + 1, 2)].wait(60),
            ahead=lambda part: ready[place(part)].set(),
        )
        assert [result for _, result in overlapped] == [True] * 3


def test_quarter_octaves_waste_under_a_fifth():
    assert all(0.8 < count / batching.quarter_octave(count) <= 1 for count in range(1, 5000))
