"""The networks' front end, other architectures than CAM++, and the neural recipes."""

import pickle

import jax
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

import fewvox
from embedding import cosine, embed, kaldi_banks
from fewvox.pipeline.training.keys import cohort_key
from fewvox_plugins.features.network import SpeakerNetwork
from fewvox_plugins.models.cosine import Cosine
from fewvox_plugins.networks.front_end import FEWEST_FRAMES, FrontEnd
from modelling import enrol, score
from sounds import vowels
from toy_network import run_toy, save_toy

analyse = jax.jit(FrontEnd.__call__)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(
    length=st.sampled_from([400, 559, 560, 16_239, 16_240, 16_400]) | st.integers(400, 40_000),
    front=st.sampled_from([(16000, "povey", 1), (16000, "hamming", 32768), (8000, "povey", 1)]),
)
def test_filter_banks_match_kaldi(length, front):
    """The clip follows another in its row. One of under 20 frames is repeated."""
    rate, taper, scale = front
    samples = vowels(5, rate=rate)[:length] + np.float32(0.01)
    samples[2000:3000] = 0
    row = np.r_[vowels(1, rate=rate), samples, np.zeros(45_000 - length, "f")]
    banks, layout = analyse(FrontEnd(*front), row, np.r_[0, rate], np.r_[rate - 800, length])
    expected = kaldi_banks(scale * samples, rate, taper)
    expected = np.resize(expected, (max(len(expected), FEWEST_FRAMES), 80))
    assert layout.counts[1] == len(expected)
    np.testing.assert_allclose(np.asarray(banks)[100:][: len(expected)], expected, atol=0.02)
    assert not np.asarray(banks)[100 + len(expected) :].any()


@pytest.mark.parametrize(
    ("metadata", "rate", "taper", "scale"),
    [
        ({"framework": "3d-speaker", "normalize_samples": "1"}, 16000, "povey", 1),
        ({"framework": "3d-speaker", "normalize_samples": "0"}, 8000, "povey", 32768),
        ({"framework": "wespeaker", "normalize_samples": "0"}, 16000, "hamming", 32768),
        ({"framework": "wespeaker"}, 16000, "hamming", 32768),
    ],
)
def test_the_front_end_follows_the_metadata(tmp_path, metadata, rate, taper, scale):
    feature = SpeakerNetwork(str(save_toy(tmp_path / "toy.onnx", sample_rate=rate, **metadata)))
    # So quiet that the floor under the logarithm shows the scale.
    samples = vowels(2, rate=rate) / 300
    expected = run_toy(kaldi_banks(samples * scale, rate, taper))
    assert feature.sample_rate == rate
    np.testing.assert_allclose(
        embed(feature, [samples])[0], 2 * expected / np.linalg.norm(expected), atol=2e-4
    )


def test_a_feature_that_has_run_can_be_sent_to_a_worker(tmp_path):
    feature, clips = SpeakerNetwork(str(save_toy(tmp_path / "toy.onnx"))), [vowels(), vowels(3)]
    expected = embed(feature, clips)
    np.testing.assert_array_equal(embed(pickle.loads(pickle.dumps(feature)), clips), expected)


def test_a_long_clip_gives_an_embedding_for_each_piece(tmp_path):
    soundfile.write(tmp_path / "long.wav", vowels(24), 16000)
    file = {"network.feature.file": str(save_toy(tmp_path / "toy.onnx")), "detector": "energy"}
    [(_, frames)] = fewvox.extract_features(
        "voice-neural", tmp_path / "long.wav", branch="network", settings=file
    )
    np.testing.assert_allclose(np.linalg.norm(frames, axis=1), [8, 8, 8], rtol=0.01)


def test_cosine_compares_the_sums_of_the_embeddings():
    first, second, clip = (
        np.random.default_rng(count).normal(size=(count, 12)) for count in (1, 3, 2)
    )
    voice = enrol(Cosine(), None, [first, second])
    expected = cosine(first.sum(0) + second.sum(0), clip.sum(0))
    assert score(Cosine(), None, voice, clip) == pytest.approx(expected, abs=1e-6)
    assert score(Cosine(), None, voice, np.zeros((1, 12))) == 0


@pytest.mark.parametrize("name", ["phrase", "voice"])
def test_a_neural_recipe_is_the_plain_one_with_the_pretrained_network(name):
    plain, neural = (fewvox.load_recipe(recipe).table for recipe in (name, f"{name}-neural"))
    assert neural["branches"].pop("network")["model"] == {"name": "cosine"}
    plain["branches"].pop("network", None)
    for part in ("text_dependent", "background", "augmentation", "branches"):
        assert neural[part] == plain[part]


def test_fusion_beats_each_side_on_digits(shared, monkeypatch):
    monkeypatch.setenv("FEWVOX_NETWORK", str(shared / "models/campplus.onnx"))
    digits = shared / "speech/digits"
    corpora = [fewvox.Corpus(fewvox.read_clips(digits / part)) for part in ("enrol", "test")]

    def errors(settings=None):
        recogniser = fewvox.Recogniser.train(
            fewvox.load_recipe("voice-neural", settings), corpora[0]
        )
        named = np.take(recogniser.speakers, recogniser.score(corpora[1]).argmax(1))
        return np.sum(named != [clip.speaker for clip in corpora[1].clips])

    assert errors() < min(errors({"scorers.fusion.weights": side}) for side in ([1, 0], [0, 1]))


@pytest.mark.parametrize(("int8", "precision"), [(True, "auto"), (False, "float32")])
def test_the_released_setting_int8_still_loads(tmp_path, int8, precision):
    wanted = fewvox.load_recipe("voice-neural", {"feature.precision": precision})
    written = wanted.to_toml().replace(f'precision = "{precision}"', f"int8 = {str(int8).lower()}")
    assert "int8" in written
    (tmp_path / "voice-neural.toml").write_text(written)
    assert fewvox.load_recipe(tmp_path / "voice-neural.toml").table == wanted.table
    assert fewvox.load_recipe("voice-neural", {"feature.int8": int8}).table == wanted.table

    key = cohort_key(wanted, fewvox.Band.WIDE)
    stored, other = (
        str(key).replace(f'"precision": "{precision}"', f'"int8": {str(each).lower()}')
        for each in (int8, not int8)
    )
    assert key.is_met_by(stored)
    assert not key.is_met_by(other)
