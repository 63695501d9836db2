"""The optional interfaces, through the whole pipeline, against the same sums done by hand."""

from dataclasses import replace
from itertools import islice

import equinox as eqx
import jax
import numpy as np
import pytest
import soxr

import fewvox
import modern
from fewvox import Background, Clip, Corpus, Gallery, InputError, PluginError, Recogniser
from fewvox.audio import load_audio
from fewvox.pipeline.features import extraction
from fewvox.pipeline.training import crops
from fewvox.synthetic import speech_clips
from fewvox.testing import assert_conforms
from traffic import counting

ENROLMENT, TESTS = speech_clips(4, 2, seconds=1), speech_clips(4, [2], seconds=1)
OTHERS = speech_clips(range(20, 26), 2, seconds=1)


def scores_of(recipe, tests=TESTS, background=OTHERS):
    return Recogniser.train(recipe, Corpus(ENROLMENT), background=background).score(Corpus(tests))


def frames_of(recipe, clips):
    return [frames.astype(float) for _, frames in fewvox.extract_features(recipe, clips)]


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


@pytest.mark.parametrize("part", modern.PARTS)
def test_each_part_conforms(part):
    assert_conforms(part)


def test_weights_are_loaded_and_sent_once_and_an_embedding_is_not_padded():
    extraction._loaded.cache_clear()
    modern.LOADS.clear()
    with counting() as traffic:
        scores = [
            scores_of(modern.recipe(feature="random-network", detector="energy")) for _ in range(2)
        ]
    assert len(modern.LOADS) == 1
    assert (96, 65) not in [shape for shape, _ in traffic.sent]
    assert {shape[1] for shape, _ in traffic.sent if shape[2:] == (48,)} == {1, 8}
    feature, audio = modern.RandomNetwork(), dict(load_audio(ENROLMENT + TESTS, 16_000))
    samples = (audio[index].resampled(8000).samples for index in range(len(audio)))
    vectors = np.array([feature.extract(x, len(x), feature.load()).values[0] for x in samples])
    expected = unit(vectors[8:]) @ unit(vectors[:8].reshape(4, 2, -1).mean(1)).T
    np.testing.assert_allclose(scores[1], expected, atol=1e-5)


def test_weights_are_arguments_so_a_new_file_changes_the_frames():
    class Scaled(modern.RandomNetwork):
        def fingerprint(self):
            return str(file)

        def load(self):
            return np.float32(file)

        def extract(self, samples, length, scale):
            return fewvox.Frames(samples[None, 999:1003] * scale, np.ones(1, bool))

    found = []
    for file in (1, 3):  # noqa: B007
        found.append(Corpus(TESTS[:1]).utterances([Scaled()], False)[0].frames[0])
    np.testing.assert_allclose(found[1], 3 * found[0], rtol=1e-6)


@pytest.mark.parametrize("precision", ["default", "highest"])
def test_a_plugin_is_traced_with_the_precision_that_it_chose(precision):
    class Chooser(modern.Anchored):
        matmul_precision = precision

        def enrol(self, background, takes, key):
            seen.append(jax.config.jax_default_matmul_precision)
            return takes.mean()

    seen, registry = [], fewvox.Registry.load([Chooser])
    Recogniser.train(fewvox.load_recipe("chooser", registry=registry), Corpus(ENROLMENT))
    assert set(seen) == {precision}


def test_transforms_are_fitted_and_applied_in_order():
    recipe = modern.recipe(transforms=["pool", "whiten"])
    others, takes, tests = (
        np.array([np.r_[x.mean(0), np.sqrt(x.var(0) + 1e-6)] for x in frames_of(recipe, clips)])
        for clips in (OTHERS, ENROLMENT, TESTS)
    )
    takes, tests = ((x - others.mean(0)) / np.sqrt(others.var(0) + 1e-3) for x in (takes, tests))
    expected = unit(tests) @ unit(takes.reshape(4, 2, -1).mean(1)).T
    np.testing.assert_allclose(scores_of(recipe), expected, atol=1e-4)
    embedded = dict(fewvox.extract_embeddings(recipe, TESTS, background=OTHERS))
    np.testing.assert_allclose([embedded[clip.id] for clip in TESTS], unit(tests), atol=1e-4)


def test_a_state_is_trained_again_only_if_something_before_it_changes():
    background = Background(Corpus(OTHERS))
    base = modern.recipe(transforms=["whiten", "pool", "whiten"], model="anchored")
    counts = []
    for change in [{}, {"model": "cosine"}, {"transforms.2.floor": 1}, {"transforms.0.floor": 1}]:
        background.model_states(base.with_settings(change), False)
        counts.append(len(background.states))
    assert counts == [2, 2, 3, 5]


def test_a_network_that_is_trained_by_minibatch_serves_a_gallery_from_its_file(tmp_path):
    recipe = modern.recipe(transforms=["trained", "pool"], model="anchored", scorers=["t-norm"])
    fewvox.train_background(recipe, OTHERS, output=tmp_path / "trained")
    Gallery(tmp_path / "g").enrol(ENROLMENT, recipe=recipe, background=tmp_path / "trained")
    answers = Gallery(tmp_path / "g", modern.REGISTRY).identify(TESTS, closed_set=True)
    expected = scores_of(recipe).max(1)
    np.testing.assert_allclose([answer.score for answer in answers], expected, rtol=0.02)


def stream_of(augmentation=None, seed=0, clips=OTHERS):
    class Keeps(fewvox.Transform):
        def fit_batches(self, batches, key):
            kept.append(batches)

        def apply(self, state, frames):
            return frames

    kept = []
    table = {"feature": "mfcc", "transforms": ["keeps"], "model": "cosine"}
    recipe = fewvox.Recipe.from_table(
        table | {"augmentation": augmentation}, fewvox.Registry.load([Keeps])
    )
    Background(Corpus(clips), seed=seed).model_states(recipe, False)
    return kept[0]


def test_a_stream_repeats_and_resumes_and_follows_the_seed():
    augmentation = {"speeds": [0.9, 1.1], "copies": 3}
    batches = stream_of(augmentation)
    first = list(islice(batches.stream(8, 0.4), 4))
    assert eqx.tree_equal(
        list(islice(stream_of(augmentation).stream(8, 0.4, start=2), 2)), first[2:]
    )
    assert not eqx.tree_equal(first[0], first[1])
    assert not eqx.tree_equal(first[0], next(stream_of(augmentation, seed=1).stream(8, 0.4)))
    assert {batch.frames.mask.shape for batch in first} == {(8, 40)}
    assert batches.speakers == 12
    assert all(batch.frames.count.all() and batch.speakers.max() < 12 for batch in first)


def test_a_crop_is_its_speakers_and_only_the_crop_is_decoded(monkeypatch):
    decoded, decode = [], crops.decode_audio
    monkeypatch.setattr(crops, "decode_audio", lambda c, rate: decoded.append(c) or decode(c, rate))
    batch = stream_of()._batch(24, 0.5, 0)
    names = sorted({clip.speaker for clip in OTHERS})
    assert [names[label] for label in batch.speakers] == [clip.speaker for clip in decoded[:24]]
    np.testing.assert_allclose([clip.end - clip.start for clip in decoded], 0.5)


def test_crops_without_speech_are_drawn_again():
    hush = np.zeros(32_000, "f")
    sparse = [replace(c, samples=np.r_[hush, c.samples, hush]) for c in OTHERS[:4]]
    assert next(stream_of(clips=sparse).stream(16, 0.5)).frames.count.all()


def test_a_model_with_no_embedding_says_so_and_voice_has_one():
    with pytest.raises(InputError, match="the vq model has no embedding"):
        next(fewvox.extract_embeddings("vq", TESTS))
    with pytest.raises(InputError, match="several embeddings; name one"):
        next(fewvox.extract_embeddings("voice-neural", TESTS))
    recipe = fewvox.load_recipe("voice")
    vectors = [
        vector for _, vector in fewvox.extract_embeddings(recipe, TESTS, branch="supervector")
    ]
    enrolled = Recogniser.train(recipe, Corpus(TESTS)).voices
    np.testing.assert_allclose(
        vectors, [voice.states[0].direction for voice in enrolled], atol=1e-5
    )


def test_scorers_get_each_clips_and_each_voices_qualities(tmp_path):
    def noisy(clip, snr_db):
        samples = np.pad(clip.samples, 8000)
        noise = np.random.default_rng(0).normal(size=len(samples)) * clip.samples.std()
        return replace(clip, samples=samples + noise * 10 ** (-snr_db / 20))

    tests = [noisy(TESTS[0], snr_db) for snr_db in (15, 30)]
    plain, aware = (modern.recipe(scorers=chain) for chain in ([], ["noise-aware"]))
    added = scores_of(aware, tests) - scores_of(plain, tests)
    np.testing.assert_allclose(added, [[15] * 4, [30] * 4], atol=3)
    narrow = [
        replace(c, samples=soxr.resample(c.samples, 16000, 8000), sample_rate=8000)
        for c in ENROLMENT[:2]
    ]
    Gallery(tmp_path / "g").enrol(narrow + ENROLMENT[2:], recipe=aware)
    [answer] = Gallery(tmp_path / "g", modern.REGISTRY).identify(narrow[:1], closed_set=True, top=4)
    assert [candidate.score > 1000 for candidate in answer.candidates] == [
        True,
        False,
        False,
        False,
    ]


class FirstHalf(fewvox.Detector):
    def detect(self, samples, sample_rate):
        return [[0, len(samples) / sample_rate / 2]]


HALVES = fewvox.Registry.load([FirstHalf])


def test_spans_are_in_the_time_of_the_recording():
    samples = np.r_[np.zeros(16_000), TESTS[0].samples, np.zeros(32_000), TESTS[1].samples]
    [(_, audio)] = load_audio([Clip("two", samples=samples, sample_rate=16_000)], 16_000)
    starts, ends = audio.spans.T
    assert ((starts > 0.99) & (ends < 2.21) | (starts > 4.19) & (ends < 5.41)).all()
    assert starts[0] < 1.3
    assert ends[-1] > 5.1
    assert (ends - starts).sum() == pytest.approx(audio.speech_seconds)


def test_the_energy_detector_as_a_plugin_finds_what_the_pipeline_does():
    class Same(fewvox.EnergyDetector):
        pass

    usual, through_plugin = Corpus(TESTS), Corpus(TESTS, Same())
    features = modern.recipe().features
    assert eqx.tree_equal(
        *(corpus.utterances(features, False) for corpus in (usual, through_plugin))
    )


def test_a_recipes_detector_decides_what_is_heard_in_a_gallery(tmp_path):
    recipe = fewvox.load_recipe("voice", {"detector": "first-half"}, HALVES)
    gallery = Gallery(tmp_path / "g")
    gallery.enrol(ENROLMENT, recipe=recipe)
    gallery.enrol(speech_clips([7], seconds=2))
    assert [speaker.speech_seconds for speaker in gallery.speakers()] == pytest.approx(
        [1.2] * 4 + [1.1], abs=0.02
    )
    first, *others = (clip.samples for clip in speech_clips(3, [3], seconds=2))
    clips = [replace(TESTS[0], samples=np.r_[first, other[-24_000:]]) for other in others]
    answers = Gallery(tmp_path / "g", HALVES).identify(clips, closed_set=True)
    assert answers[0].score == pytest.approx(answers[1].score, abs=0.01)
    assert [answer.speech_seconds for answer in answers] == pytest.approx([1.85] * 2, abs=0.02)


def test_recipes_with_different_detectors_share_nothing_that_they_should_not():
    usual = fewvox.load_recipe("gmm-ubm", {"model.mixtures": 8}, HALVES)
    recipes = [usual, usual.with_settings({"detector": "first-half"}), usual]
    alone = [fewvox.evaluate(r, ENROLMENT, TESTS, background=OTHERS).trials.scores for r in recipes]
    assert not np.allclose(alone[0], alone[1])
    compared = fewvox.compare(recipes, ENROLMENT, TESTS, background=OTHERS)
    np.testing.assert_array_equal([result.trials.scores for result in compared], alone)
    swept = fewvox.sweep(
        usual, ENROLMENT, TESTS, vary=["detector=energy,first-half"], background=OTHERS
    )
    np.testing.assert_array_equal([result.trials.scores for result in swept], alone[:2])
    enrolment, tests, others = Corpus(ENROLMENT), Corpus(TESTS), Background(Corpus(OTHERS))
    recognisers = [Recogniser.train(r, enrolment, background=others) for r in recipes]
    np.testing.assert_array_equal([each.score(tests).ravel() for each in recognisers], alone)


def test_a_detector_can_say_why_there_is_no_speech_and_cannot_change_the_audio():
    class Music(fewvox.Detector):
        def detect(self, samples, sample_rate):
            raise fewvox.NoSpeechError.only("music")

    class Vandal(fewvox.Detector):
        def detect(self, samples, sample_rate):
            samples /= 2

    (corpus := Corpus(TESTS[:1], Music())).analyse()
    assert corpus.problems[0].endswith("holds no speech, only music")
    with pytest.raises(PluginError, match=r"Vandal\.detect failed: .*read-only"):
        Corpus(TESTS, Vandal()).analyse()


def test_a_timeline_hears_only_what_the_detector_calls_speech(tmp_path):
    class Muted(modern.Loudness):
        def detect(self, samples, sample_rate):
            return [] if muted else super().detect(samples, sample_rate)

    muted, gallery = False, Gallery(tmp_path / "g")
    recipe = fewvox.load_recipe("voice", {"detector": "muted"}, fewvox.Registry.load([Muted]))
    gallery.enrol(ENROLMENT, recipe=recipe)
    talk = replace(TESTS[0], samples=np.r_[np.zeros(16_000), speech_clips(1, [3])[0].samples])
    turns = list(gallery.timeline(talk, closed_set=True))
    assert (turns[0].start, turns[-1].end) == pytest.approx((1.1, 4.1), abs=0.2)
    muted = True
    assert not list(gallery.timeline(talk, closed_set=True))
