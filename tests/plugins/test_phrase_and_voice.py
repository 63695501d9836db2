"""The two recipes with the background that ships, on real speech."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soxr

import fewvox_plugins
from fewvox import Background, Corpus, Recogniser, load_recipe, read_clips
from fewvox.audio import decode_audio
from fewvox.synthetic import speech_clips

RATE = 16_000


@pytest.fixture(
    scope="module",
    params=[
        ("phrase", "words/enrol.csv", "words/test.csv", 0.025),
        ("voice", "read/enrol-10s.csv", "read/test-2s.csv", 0.06),
    ],
    ids=lambda job: job[0],
)
def job(request, shared):
    name, enrol, test, most_errors = request.param
    enrolment, tests = (
        [c for c in read_clips(shared / "speech" / path) if c.text in (None, "yes", "no", "up")]
        for path in (enrol, test)
    )
    return Recogniser.train(load_recipe(name), Corpus(enrolment)), tests, most_errors


def altered(clips, change, rate=RATE):
    whole = {"path": None, "start": 0.0, "end": None, "sample_rate": rate}
    return Corpus(replace(c, samples=change(decode_audio(c, RATE)), **whole) for c in clips)


def error_rate(recogniser, corpus):
    named = np.array(recogniser.speakers)[recogniser.score(corpus).argmax(1)]
    return np.mean(named != [clip.speaker for clip in corpus.clips])


@pytest.mark.parametrize("name", ["phrase", "voice"])
def test_one_small_file_serves_both_bands(name):
    recipe = load_recipe(name)
    assert recipe.registry.get("background", recipe.background).stat().st_size < 5_000_000
    for telephone in False, True:
        *learnt, network = Background.shipped_with(recipe).model_states(recipe, telephone)
        assert all(learnt)
        assert network is None


def test_all_the_shipped_weights_are_under_12_mb():
    files = list(Path(fewvox_plugins.__file__).parent.rglob("*.safetensors"))
    assert len(files) == 4
    assert sum(file.stat().st_size for file in files) < 12e6


def test_accuracy_holds(job):
    recogniser, tests, most_errors = job
    assert error_rate(recogniser, Corpus(tests)) < most_errors


def test_telephone_clips_are_recognised_unasked(job):
    recogniser, tests, _ = job
    narrow = altered(tests[::8], lambda samples: soxr.resample(samples, RATE, 8000), 8000)
    assert error_rate(recogniser, narrow) < 0.25


@pytest.mark.parametrize(
    "change",
    [lambda x: x * 20, lambda x: x / 20, lambda x: x + 0.2, lambda x: np.pad(x, RATE)],
    ids=["louder", "quieter", "offset", "silence"],
)
def test_level_offset_and_silence_leave_the_scores_alone(job, change):
    recogniser, tests, _ = job
    before, after = (recogniser.score(altered(tests[::30], f)) for f in (np.copy, change))
    np.testing.assert_allclose(after, before, atol=0.01)


def test_a_score_does_not_depend_on_who_else_is_enrolled(shared):
    enrolment, tests = (read_clips(shared / "speech/digits" / part) for part in ("enrol", "test"))
    alone = [clip for clip in enrolment if clip.speaker == "george"]
    among, only = (
        Recogniser.train(load_recipe("voice"), Corpus(clips)).score(Corpus(tests[::10]))[:, 0]
        for clips in (enrolment, alone)
    )
    np.testing.assert_allclose(only, among, atol=1e-5)


def test_the_fusion_follows_the_band_of_the_trial_and_not_of_one_take():
    takes, test = speech_clips(1, 3, seconds=2), speech_clips(1, [5], seconds=2)
    narrow = altered([takes[0], *test], lambda samples: soxr.resample(samples, RATE, 8000), 8000)
    recipe = load_recipe("voice", ["detector=energy", "scorers.fusion.telephone_gains=[0,0]"])
    recogniser = Recogniser.train(recipe, Corpus([narrow.clips[0], *takes[1:]]))
    wide, on_telephone = recogniser.score(Corpus([*test, narrow.clips[1]]))[:, 0]
    assert wide > 0.1
    assert on_telephone == 0
