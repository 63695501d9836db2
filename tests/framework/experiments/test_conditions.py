import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import soxr
from scipy import signal

import fewvox
from fewvox import InputError
from fewvox.experiments import caveats, runs
from fewvox.experiments.conditions import Condition, narrowband_clips, read_sounds, under_condition
from fewvox.experiments.protocol import Protocol
from fewvox.pipeline.features import scheduling
from fewvox.synthetic import speech_clips

RATE = 16_000
EVERY = {"test.condition": ["clean", "noise", "room", "telephone", "opus"]}
ENERGY = {"detector": "energy"}


def degraded(clip, name, seed=0, rate=RATE, rooms=None, noises=None):
    return Condition(name, read_sounds([name], rooms, noises), seed).degraded(clip, rate)


def decibels(samples, reference):
    return 10 * np.log10(np.var(samples) / np.var(reference))


def test_noise_is_10_db_down_and_follows_the_seed_and_the_samples_alone(test):
    clip = test[0]
    noise = degraded(clip, "noise") - clip.samples
    assert decibels(noise, clip.samples) == pytest.approx(-10, abs=0.01)
    assert np.array_equal(degraded(replace(clip, id="x"), "noise"), degraded(clip, "noise"))
    for other, seed in (clip, 1), (test[1], 0):
        assert abs(np.corrcoef(noise, degraded(other, "noise", seed) - other.samples)[0, 1]) < 0.3


def test_recorded_noises_and_rooms_are_used(test):
    clip, hum = test[0], np.sin(2 * np.pi * 440 * np.arange(RATE) / RATE)
    hz, power = signal.periodogram(degraded(clip, "noise", noises=(hum, RATE)) - clip.samples, RATE)
    assert power[abs(hz - 440) < 20].sum() > 0.99 * power.sum()
    echo = np.zeros(1000)
    echo[[0, 800]] = 0.8, 0.6
    expected = signal.lfilter(echo, 1, clip.samples)
    np.testing.assert_allclose(degraded(clip, "room", rooms=(echo, RATE)), expected, atol=1e-5)


def test_opus_keeps_the_length_and_most_of_the_waveform(test):
    samples, coded = test[0].samples, degraded(test[0], "opus")
    likeness = signal.correlate(coded / np.linalg.norm(coded), samples / np.linalg.norm(samples))
    assert len(coded) == len(samples)
    assert 0.8 < likeness.max() < 0.99


def test_the_telephone_is_narrowband_and_noise_does_not_widen_a_narrowband_clip(enrol, test):
    narrow = soxr.resample(soxr.resample(test[0].samples, RATE, 8000), 8000, RATE)
    clips = [replace(test[0], samples=narrow), test[1]]
    whole = Protocol.read([fewvox.load_recipe("vq", ENERGY)], enrol, clips)
    for name, expected in ("noise", [True, False]), ("telephone", [True, True]):
        condition = Condition(name, read_sounds([], None, None), 0)
        changed = pickle.loads(
            pickle.dumps(under_condition(whole, condition, narrowband_clips(whole)).test)
        )
        assert [facts.narrowband for facts in changed.facts] == expected


def test_a_degraded_corpus_is_not_held_in_memory(enrol, test, monkeypatch):
    monkeypatch.setattr(scheduling, "MOST_CHUNKS_KEPT", 0)  # As in a large job.
    whole = Protocol.read([fewvox.load_recipe("vq", ENERGY)], enrol, test)
    condition = Condition("noise", read_sounds([], None, None), 0)
    degraded(test[0], "noise")  # Imports what it needs.
    tracemalloc.start()
    changed = under_condition(whole, condition, ())
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert all(changed.test.facts)
    assert held < sum(clip.samples.nbytes for clip in test) / 5


def test_each_recipe_enrols_once_and_scores_as_it_would_alone_on_those_clips(
    enrol, test, monkeypatch
):
    trained, train = [], fewvox.Recogniser.train

    def counted(recipe, *arguments, **options):
        trained.append(recipe.name)
        return train(recipe, *arguments, **options)

    monkeypatch.setattr(runs.Recogniser, "train", counted)
    small = fewvox.load_recipe("vq", {"name": "small", "model.codewords": 2})
    table = fewvox.compare(["vq", small], enrol, test, vary=EVERY, settings=ENERGY, seed=3)
    assert trained == ["vq", "small"]
    assert len({result.rankings.scores.tobytes() for result in table}) == 10
    by_label = {result.label: result.rankings.scores for result in table}
    for name, clips in {
        "clean": test,
        "room": [replace(clip, samples=degraded(clip, "room", seed=3)) for clip in test],
    }.items():
        alone = fewvox.evaluate(small, enrol, clips[::-1], settings=ENERGY, seed=3).rankings.scores
        np.testing.assert_allclose(by_label[f"small, test.condition={name}"], alone[::-1], 1e-5)


def test_a_trial_list_gets_the_same_scores_and_a_silent_clip_stays_unscored(enrol, test, tmp_path):
    clips = [*test[:4], replace(test[4], samples=np.zeros(RATE))]
    (tmp_path / "trials").write_text(
        "".join(f"{int(c.speaker == test[0].speaker)} {test[0].speaker} {c.id}\n" for c in clips)
    )
    job = {"vary": {"test.condition": ["noise"], "test.seconds": [1]}, "settings": ENERGY}
    with pytest.warns(fewvox.FewvoxWarning):
        (listed,), (whole,) = (
            fewvox.sweep("vq", enrol, clips, trials=trials, **job)
            for trials in (tmp_path / "trials", None)
        )
    np.testing.assert_allclose(listed.trials.scores, whole.rankings.scores[:, 0], rtol=1e-4)
    assert len(listed.unscored) == 1


@pytest.mark.filterwarnings("ignore:the same audio")
def test_a_condition_does_not_hide_that_the_background_heard_a_test_clip(enrol, test):
    others = [*speech_clips(range(20, 24), 2, seconds=1.5), replace(test[0], speaker="other")]
    job = {"settings": ENERGY | {"scorers": ["t-norm"]}, "background": others}
    (result,) = fewvox.sweep("vq", enrol, test, vary="test.condition=noise", **job)
    assert result.caveats == [caveats.HEARD]


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ({"vary": ["test.condition=clean,nosie"]}, "did you mean 'noise'"),
        ({"vary": ["condition=noise"]}, "did you mean 'test.condition'"),
        ({"vary": ["test.condition=noise"], "rooms": "rooms"}, "--rooms has no effect"),
        ({"noises": "noises"}, "--noises has no effect"),
        ({"vary": ["test.condition=room"], "rooms": (np.zeros(RATE), RATE)}, "is silent"),
        ({"vary": ["model.codewords=2,4"]}, "gmm-fixed: .* put its name before"),
        ({"target_prior": 1}, "between 0 and 1"),
    ],
)
def test_a_wrong_request_is_refused_before_any_speech_is_read(job, message):
    with pytest.raises(InputError, match=message):
        fewvox.compare(["vq", "gmm-fixed"], "nowhere", "nowhere", **job)
