from dataclasses import replace

import jax
import numpy as np
import pytest
import soxr

import fewvox
import modelling
from fewvox import Clip, Corpus, FewvoxWarning, InputError, Recogniser, load_recipe
from fewvox.execution.batching import Batching
from fewvox.execution.context import changed
from fewvox.pipeline.features import decoding
from fewvox.registry.registry import Offer
from fewvox.synthetic import speech_clips, word_clips
from fewvox_plugins.models.gmm_ubm import GmmUbm
from traffic import counting

WORDS = word_clips(5, 2), word_clips(5, [2])
SPEECH = speech_clips(5, 1, seconds=4), speech_clips(5, [1, 2], seconds=1.5)
JOBS = {"hmvqm": WORDS, "gmm-ubm": SPEECH, "gmm-linear": SPEECH}
SMALL = {"gmm-ubm": ["model.mixtures=16"], "hmvqm": ["model.global_codewords=16"]}
each_recipe = pytest.mark.parametrize("name", JOBS)
SILENCE = Clip("hush", samples=np.zeros(8000, "f"), sample_rate=16000)


def train(name, clips=None, *settings, **options):
    recipe = load_recipe(name, [*SMALL.get(name, ()), *settings])
    return Recogniser.train(recipe, Corpus(clips or JOBS[name][0]), **options)


def named(recogniser, scores):
    return [recogniser.speakers[best] for best in scores.argmax(1)]


def by_telephone(clip):
    return replace(clip, samples=soxr.resample(clip.samples, 16000, 8000), sample_rate=8000)


@each_recipe
def test_batched_scores_equal_one_voice_and_one_clip_at_a_time(name):
    recogniser, tests = train(name), Corpus(JOBS[name][1][:4])
    scores, (branch,) = recogniser.score(tests), recogniser.recipe.branches
    (background,) = recogniser.background.model_states(recogniser.recipe, False)
    for row, clip in zip(scores, tests.utterances([branch.feature], False), strict=True):
        voices = [voice.states[0] for voice in recogniser.voices if voice.text == clip.text]
        expected = [modelling.score(branch.model, background, v, clip.frames[0]) for v in voices]
        np.testing.assert_allclose(row, expected, rtol=1e-4, atol=1e-4)


@each_recipe
def test_scores_depend_on_neither_batch_nor_order(name):
    enrolment, tests = JOBS[name]
    scores = train(name).score(Corpus(tests))
    crowd = [*speech_clips(1, seconds=12), *tests[::-1]]
    shuffled = train(name, enrolment[::-1])
    np.testing.assert_allclose(shuffled.score(Corpus(crowd))[:0:-1], scores, rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(shuffled.score(Corpus(tests[:1])), scores[:1], rtol=1e-5, atol=1e-5)


@each_recipe
def test_a_trial_list_gets_the_scores_of_the_full_matrix(name):
    recogniser, tests = train(name), Corpus(JOBS[name][1])
    clips, speakers = np.random.default_rng(0).integers([[len(tests) - 1], [5]], size=(2, 20))
    expected = recogniser.score(tests)[clips, speakers]
    found = recogniser.score_pairs(tests, clips, speakers)
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)
    with pytest.raises(IndexError):
        recogniser.score_pairs(tests, clips, speakers + 5)


def test_small_chunks_and_no_kept_frames_change_nothing():
    expected = train("gmm-ubm").score(Corpus(SPEECH[1]))
    with changed(batching=Batching(chunk_seconds=5, kept_bytes=0)):
        np.testing.assert_allclose(train("gmm-ubm").score(Corpus(SPEECH[1])), expected, atol=1e-5)


def test_a_clip_with_no_text_gets_each_speakers_best_and_an_unknown_text_nothing():
    recogniser, clip = train("hmvqm"), WORDS[1][0]
    texts = [None, "unheard", *dict.fromkeys(take.text for take in WORDS[0])]
    untexted, unknown, *each = recogniser.score(Corpus(replace(clip, text=t) for t in texts))
    np.testing.assert_allclose(untexted, np.max(each, 0), rtol=1e-5)
    assert np.isneginf(unknown).all()


def test_a_clip_without_speech_is_reported_and_the_rest_are_scored():
    tests = Corpus([SILENCE, SPEECH[1][0]])
    scores = train("gmm-linear").score(tests)
    assert np.isfinite(scores).tolist() == [[False] * 5, [True] * 5]
    assert "no speech" in tests.problems[0]


def test_a_silent_take_is_left_out_aloud_unless_it_is_the_only_one():
    with pytest.warns(FewvoxWarning, match="hush"):
        train("gmm-linear", [*SPEECH[0], replace(SILENCE, speaker=SPEECH[0][0].speaker)])
    with pytest.raises(InputError, match="hush"):
        train("gmm-linear", [*SPEECH[0], replace(SILENCE, speaker="mute")])


def test_narrowband_on_either_side_puts_both_sides_in_the_telephone_band():
    enrolment, tests = (speech_clips(5, takes, seconds=4) for takes in (2, [2]))
    narrow_enrolment, narrow_tests = (
        [by_telephone(c) for c in side] for side in (enrolment, tests)
    )
    both = train("gmm-linear", narrow_enrolment).score(Corpus(narrow_tests))
    for sides in [(enrolment, narrow_tests), (narrow_enrolment, tests)]:
        scores = train("gmm-linear", sides[0]).score(Corpus(sides[1]))
        assert np.corrcoef(scores.ravel(), both.ravel())[0, 1] > 0.95
    mixed = train("gmm-linear", narrow_enrolment[:4] + enrolment[4:])
    assert [voice.telephone for voice in mixed.voices] == [True, True, False, False, False]
    assert named(mixed, mixed.score(Corpus(tests))) == [clip.speaker for clip in tests]


def test_after_one_clip_in_each_bucket_no_length_or_batch_compiles():
    recogniser, compilations = train("gmm-linear"), []
    for seconds in (0.5, 1.5, 3, 6):
        recogniser.score(Corpus(speech_clips(1, seconds=seconds)))

    def count(event, *_, **__):
        compilations.extend([event] * event.endswith("backend_compile_duration"))

    jax.monitoring.register_event_duration_secs_listener(count)
    try:
        for clips, seconds in [(1, 0.9), (3, 1.3), (40, 1.7), (2, 7.1), (1, 35)]:
            recogniser.score(Corpus(speech_clips(1, seconds=seconds) * clips))
        assert not compilations
        jax.jit(lambda x: x + 1)(0)
        assert compilations
    finally:
        jax.monitoring.unregister_event_duration_listener(count)


def test_a_saved_background_gives_the_same_scores_and_refuses_other_settings(tmp_path):
    others, path = speech_clips(range(20, 30), 2, seconds=2), tmp_path / "background"
    chain = 'scorers=[{name = "as-norm", top = 5}, {name = "calibration"}]'
    fewvox.train_background(load_recipe("gmm-ubm", [*SMALL["gmm-ubm"], chain]), others, output=path)
    tests = Corpus(SPEECH[1])
    learnt, loaded = (train("gmm-ubm", None, chain, background=b) for b in (others, path))
    scores = loaded.score(tests)
    np.testing.assert_allclose(scores, learnt.score(tests), atol=1e-5)
    targets = np.equal.outer([clip.speaker for clip in SPEECH[1]], loaded.speakers)
    assert scores[targets].mean() > 0 > scores[~targets].mean()
    train("gmm-ubm", None, "model.relevance=4", background=path)
    with pytest.raises(InputError, match="holds no gmm-ubm model with these settings"):
        train("gmm-ubm", None, "model.mixtures=8", background=path)


def test_recipes_that_share_a_feature_decode_once(monkeypatch):
    decoded, load_audio = [], decoding.load_audio
    monkeypatch.setattr(
        decoding,
        "load_audio",
        lambda clips, *how: decoded.extend(clips) or load_audio(clips, *how),
    )
    enrolment, tests = Corpus(SPEECH[0]), Corpus(SPEECH[1])
    for name in ("gmm-linear", "gmm-nonlinear"):
        Recogniser.train(load_recipe(name), enrolment).score(tests)
    assert len(decoded) == len(enrolment) + len(tests)


class Newer(GmmUbm):
    """The same model in a later release, with one more setting."""

    novelty: int = 1
    background_settings = (*GmmUbm.background_settings, "novelty")


def test_a_new_setting_at_its_default_orphans_no_background():
    others = speech_clips(range(20, 24), 2, seconds=2)
    older = load_recipe("gmm-ubm", [*SMALL["gmm-ubm"], 'scorers=["t-norm"]'])
    background, registry = fewvox.train_background(older, others), fewvox.Registry.load()
    registry.offers["model"]["gmm-ubm"] = [Offer(Newer, "later")]
    newer = fewvox.Recipe.from_table(older.table, registry)
    assert newer.table["model"]["novelty"] == 1
    found, expected = (
        Recogniser.train(recipe, Corpus(SPEECH[0]), background=background).score(Corpus(SPEECH[1]))
        for recipe in (newer, older)
    )
    np.testing.assert_array_equal(found, expected)
    # Nor is a state that was trained off the default taken for the default's.
    for change in ({"model.novelty": 2}, {"model.mixtures": GmmUbm().mixtures}):
        with pytest.raises(InputError, match="holds no gmm-ubm model"):
            background.model_states(newer.with_settings(change), False)


def test_a_sparse_trial_list_is_never_made_dense():
    """Blocks of 64 scores, against 40 voices, through a chain that needs the cohort."""
    enrolment = [replace(c, speaker=f"{c.speaker} {n}") for c in SPEECH[0] for n in range(8)]
    others, tests = speech_clips(range(20, 24), 2, seconds=2), Corpus(SPEECH[1])
    recogniser = train("gmm-ubm", enrolment, 'scorers=["z-norm", "t-norm"]', background=others)
    expected = recogniser.score(tests)
    for seed in range(3):
        clips, speakers = np.random.default_rng(seed).integers([[len(tests)], [40]], size=(2, 45))
        with changed(batching=Batching(chain_scores=64)), counting() as traffic:
            found = recogniser.score_pairs(tests, clips, speakers)
        np.testing.assert_allclose(found, expected[clips, speakers], rtol=1e-3, atol=1e-3)
        assert {shape for shape, _ in traffic.sent if shape[:2] == (1, 4)} >= {(1, 4, 16)}
        assert not any(
            shape[-1:] in [(40,), (64,)] and shape[:1] == (1,) for shape, _ in traffic.sent
        )
