"""The network's front end and embeddings against kaldi-native-fbank and sherpa-onnx."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import kaldi_native_fbank as knf
import numpy as np
import onnx
import onnxruntime
import pytest
import sherpa_onnx
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

import fewvox
from fewvox_plugins.features.network import SpeakerNetwork
from fewvox_plugins.models.cosine import Cosine
from fewvox_plugins.networks import rewriting, running
from fewvox_plugins.networks.filter_banks import filter_banks
from modelling import enrol, score
from sounds import vowels
from toy_network import run_toy, save_toy


@pytest.fixture(scope="module")
def campplus(shared):
    return shared / "models/campplus.onnx"


@pytest.fixture(scope="module")
def speech(shared):
    """A word, and read speech that ends within, at and just past the network's 2 s segments."""
    read = soundfile.read(shared / "speech/read/background/103.flac", dtype="float32")[0]
    word = shared / "speech/words/background/03401e93/left-0.flac"
    lengths = (24_000, 32_240, 32_560, 96_000)
    return [soundfile.read(word, dtype="float32")[0], *(read[-length:] for length in lengths)]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty folder for rewritten networks, in a process that has loaded none."""
    monkeypatch.setattr(running.platformdirs, "user_cache_path", lambda name: tmp_path / "cache")
    running._load.cache_clear()
    return tmp_path / "cache/networks"


def kaldi_banks(samples, rate=16000, taper="povey", like_sherpa=False):
    options = knf.FbankOptions()
    options.frame_opts.samp_freq, options.frame_opts.window_type = rate, taper
    options.frame_opts.dither, options.frame_opts.snip_edges = 0, not like_sherpa
    options.mel_opts.num_bins, options.mel_opts.high_freq = 80, -400 if like_sherpa else 0
    analyser = knf.OnlineFbank(options)
    analyser.accept_waveform(rate, samples.tolist())
    analyser.input_finished()
    return np.array([analyser.get_frame(index) for index in range(analyser.num_frames_ready)])


def embed(feature, samples):
    return feature.extract(samples, len(samples)).values[0]


def cosine(one, other):
    return np.dot(one, other) / np.linalg.norm(one) / np.linalg.norm(other)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(
    length=st.sampled_from([400, 559, 560, 16_239, 16_240, 16_400]) | st.integers(400, 40_000),
    front=st.sampled_from([(16000, "povey", 1), (16000, "hamming", 32768), (8000, "povey", 1)]),
)
def test_filter_banks_match_kaldi(length, front):
    rate, taper, scale = front
    samples = scale * (vowels(5, rate=rate)[:length] + np.float32(0.01))
    samples[2000:3000] = 0
    expected = kaldi_banks(samples, rate, taper)
    np.testing.assert_allclose(filter_banks(samples, rate, taper), expected, atol=0.02)


@pytest.mark.parametrize("seconds", [2, 6])
def test_embeddings_match_sherpa_onnx(campplus, speech, monkeypatch, seconds):
    # Whole segments, since the onnxruntime inside it pads a partial one with zeros.
    samples = speech[-1][: 16000 * seconds]
    config = sherpa_onnx.SpeakerEmbeddingExtractorConfig(model=str(campplus))
    peer = sherpa_onnx.SpeakerEmbeddingExtractor(config)
    stream = peer.create_stream()
    stream.accept_waveform(16000, samples)
    stream.input_finished()
    expected, feature = peer.compute(stream), SpeakerNetwork(str(campplus), int8=False)
    # Its filters are not those of training: they stop at 7600 Hz and mirror the ends of the clip.
    monkeypatch.setattr(running, "filter_banks", lambda *args: kaldi_banks(*args, True))
    assert cosine(embed(feature, samples), expected) > 0.99999


def test_rewritten_pooling_is_exact_on_partial_segments(campplus):
    model = onnx.load(campplus)
    for node in model.graph.node:
        for attribute in node.attribute:
            if attribute.name == "count_include_pad":  # There are no pads, so this means the same.
                attribute.i = 0
    files = model.SerializeToString(), rewriting.rewrite(campplus, int8=False)
    original, pooled = map(onnxruntime.InferenceSession, files)
    for frames in (20, 199, 200, 201, 530):
        banks = {"x": np.random.default_rng(frames).standard_normal((1, frames, 80), np.float32)}
        np.testing.assert_allclose(pooled.run(None, banks), original.run(None, banks), atol=1e-3)


def test_int8_agrees_with_the_file_and_is_kept_for_later(campplus, speech, cache, monkeypatch):
    exact, fast = SpeakerNetwork(str(campplus), int8=False), SpeakerNetwork(str(campplus))
    embeddings = [embed(fast, samples) for samples in speech]
    for samples, embedding in zip(speech, embeddings, strict=True):
        assert 0.995 < cosine(embedding, embed(exact, samples)) < 0.99999

    [kept] = cache.glob("*int8*")
    whole = kept.read_bytes()
    flipped = bytearray(whole)
    flipped[len(whole) // 2] ^= 64
    for damaged in (whole[:1000], flipped):
        kept.write_bytes(damaged)
        running._load.cache_clear()
        np.testing.assert_array_equal(embed(fast, speech[0]), embeddings[0])
        assert kept.read_bytes() == whole

    running._load.cache_clear()
    monkeypatch.delattr(rewriting, "rewrite")
    np.testing.assert_array_equal(embed(fast, speech[0]), embeddings[0])


def test_int8_products_cannot_overflow_in_pairs(campplus):
    tensors = onnx.load_from_string(rewriting.rewrite(campplus, int8=True)).graph.initializer
    arrays = [onnx.numpy_helper.to_array(tensor) for tensor in tensors]
    matrices = [array.astype(int) for array in arrays if array.dtype == np.int8 and array.ndim]
    assert len(matrices) == 12 + 24 + 16 + 3
    assert all(255 * np.abs(matrix[::2] + matrix[1::2]).max() < 2**15 for matrix in matrices)


@pytest.mark.parametrize("fault", ["disagrees", "does not load"])
def test_a_faulty_rewrite_is_not_used(tmp_path, cache, monkeypatch, fault):
    other = save_toy(tmp_path / "other.onnx", seed=1).read_bytes()
    monkeypatch.setattr(rewriting, "rewrite", lambda *args: other if fault == "disagrees" else b"?")
    feature, banks = SpeakerNetwork(str(save_toy(tmp_path / "toy.onnx"))), kaldi_banks(vowels())
    assert cosine(embed(feature, vowels()), run_toy(banks - banks.mean(0))) > 0.99999
    assert not cache.exists()


def test_a_cache_that_cannot_be_written_changes_nothing(tmp_path, cache, monkeypatch):
    cache.parent.write_text("a file is in the way")
    monkeypatch.setattr(rewriting, "rewrite", lambda path, int8: path.read_bytes())
    assert np.isfinite(embed(SpeakerNetwork(str(save_toy(tmp_path / "toy.onnx"))), vowels())).all()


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
    banks = kaldi_banks(samples * scale, rate, taper)
    expected = run_toy(banks - banks.mean(0))
    assert feature.sample_rate == rate
    np.testing.assert_allclose(
        embed(feature, samples), 2 * expected / np.linalg.norm(expected), atol=2e-4
    )


@pytest.mark.parametrize("length", [1, 400, 700])
def test_the_shortest_clips_have_an_embedding(campplus, length):
    assert np.isfinite(embed(SpeakerNetwork(str(campplus)), vowels()[2000:][:length])).all()


def test_threads_and_copies_share_one_session_and_agree(campplus, speech):
    feature = SpeakerNetwork(str(campplus))
    running._load.cache_clear()
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda x: embed(pickle.loads(pickle.dumps(feature)), x), speech))
    np.testing.assert_array_equal(found, [embed(feature, samples) for samples in speech])
    assert running._load.cache_info().misses == 1


def test_a_long_clip_gives_an_embedding_for_each_piece(tmp_path):
    soundfile.write(tmp_path / "long.wav", vowels(24), 16000)
    file = {"network.feature.file": str(save_toy(tmp_path / "toy.onnx"))}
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
def test_a_neural_recipe_is_the_plain_one_plus_the_network(name):
    plain, neural = (fewvox.load_recipe(recipe).table for recipe in (name, f"{name}-neural"))
    assert neural["branches"].pop("network")["model"] == {"name": "cosine"}
    for part in ("text_dependent", "background", "augmentation", "branches"):
        assert neural[part] == plain[part]


def test_fusion_beats_each_side_on_digits(shared, campplus, monkeypatch):
    monkeypatch.setenv("FEWVOX_NETWORK", str(campplus))
    digits = shared / "speech/digits"
    corpora = [fewvox.Corpus(fewvox.read_clips(digits / part)) for part in ("enrol", "test")]

    def errors(settings=None):
        recogniser = fewvox.Recogniser.train(
            fewvox.load_recipe("voice-neural", settings), corpora[0]
        )
        named = np.take(recogniser.speakers, recogniser.score(corpora[1]).argmax(1))
        return np.sum(named != [clip.speaker for clip in corpora[1].clips])

    assert errors() < min(errors({"scorers.fusion.weights": side}) for side in ([1, 0], [0, 1]))
