"""CAM++ in JAX, against onnxruntime on the same file."""

import os
import subprocess
import sys
from types import SimpleNamespace

import equinox as eqx
import jax
import numpy as np
import onnx
import onnxruntime
import pytest
import soundfile

import fewvox
from embedding import cosine, embed, kaldi_banks
from fewvox.execution import toolchain
from fewvox_plugins.features.network import SpeakerNetwork
from sounds import vowels
from toy_network import save_campplus

FRAMES = [28, 29, 98, 199, 200, 201, 202, 203, 400, 401, 403, 777, 997]
"""From 0.3 s to 10 s, and around the ends of the segments, which are 200 frames long."""


@pytest.fixture(scope="module")
def pretrained(shared):
    return SpeakerNetwork(str(shared / "models/campplus.onnx"), "float32")


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    path = tmp_path_factory.mktemp("campplus") / "toy.onnx"
    return SpeakerNetwork(str(save_campplus(path, "wespeaker")), "float32")


@pytest.fixture(scope="module")
def speech(shared):
    files = sorted((shared / "speech/read/test").glob("*.flac"))
    return soundfile.read(files[0], 30 * 16000, dtype="float32")[0]


def clips_of(samples, frames):
    """With that many frames each, and from 0 to 159 samples more."""
    return [
        samples[999 * n :][: 240 + 160 * count + n * 53 % 160] for n, count in enumerate(frames)
    ]


def by_onnxruntime(feature, clips, scale=1, taper="povey"):
    session = onnxruntime.InferenceSession(feature.file)
    [given] = session.get_inputs()
    banks = (kaldi_banks(scale * clip, taper=taper) for clip in clips)
    return np.array([session.run(None, {given.name: each[None]})[0][0] for each in banks])


def each_padded(feature, clips, length):
    """`extract` under `vmap`, as a trainer calls it."""
    samples = np.array([np.pad(clip, (0, length - len(clip))) for clip in clips])
    extract = jax.vmap(lambda *arguments: feature.extract(*arguments), (0, 0, None))
    lengths = np.array([len(clip) for clip in clips])
    return jax.jit(extract)(samples, lengths, feature.load()).values[:, 0]


def test_packed_clips_match_onnxruntime(pretrained, speech):
    clips = clips_of(speech, FRAMES)
    found = embed(pretrained, clips)
    assert cosine(found, by_onnxruntime(pretrained, clips)).min() > 0.9999999
    np.testing.assert_allclose(np.linalg.norm(found, axis=1) * 16000, list(map(len, clips)), 1e-5)


def test_whole_padded_clips_of_up_to_30_s_match_onnxruntime(pretrained, speech):
    clips = [speech, speech[:4800], speech[: 16000 * 17]]
    assert len(speech) == 30 * 16000
    found = each_padded(pretrained, clips, len(speech))
    assert cosine(found, by_onnxruntime(pretrained, clips)).min() > 0.9999999


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_an_embedding_does_not_depend_on_its_row(pretrained, speech, precision):
    feature = SpeakerNetwork(pretrained.file, precision)
    clips = [*clips_of(speech, FRAMES), *(speech[5000:][:n] for n in (1, 400, 700, 3500))]
    together = embed(feature, clips)
    noise = [np.float32(np.random.default_rng(0).normal(size=n)) for n in (4321, 150_000, 160_000)]
    among_noise = embed(feature, [*noise, *clips[::-1]])[:2:-1]
    assert cosine(among_noise, together).min() > 0.9999999
    if precision == "float32":
        alone = [embed(feature, [clips[index]])[0] for index in (0, 5, -1)]
        assert cosine(alone, together[[0, 5, -1]]).min() > 0.9999999
    else:
        assert 0.9995 < cosine(together, embed(pretrained, clips))[: len(FRAMES)].min() < 0.999999


@pytest.mark.parametrize("path", ["cpu", "default"])
def test_a_wespeaker_file_matches_on_the_cpu_s_path_and_an_accelerator_s(toy, monkeypatch, path):
    """The file has other sizes, unfolded normalisations, a variance offset and a mean."""
    jax.clear_caches()
    monkeypatch.setattr(jax.lax, "platform_dependent", lambda *a, **paths: paths[path](*a))
    clips = clips_of(vowels(8), [28, 201, 403, 530])
    starts = np.cumsum([0, *(toy.footprint(len(clip)) for clip in clips)])
    row = np.zeros(starts[-1], "f")
    for start, clip in zip(starts, clips, strict=False):
        row[start : start + len(clip)] = clip
    places = np.r_[starts[:-1], 0], np.r_[list(map(len, clips)), 0]
    found = jax.jit(lambda *arguments: toy.extract_packed(*arguments))(row, *places, toy.load())
    jax.clear_caches()
    assert cosine(found[:-1], by_onnxruntime(toy, clips, 32768, "hamming")).min() > 0.9999999


def test_the_gradient_is_that_of_finite_differences(toy):
    """With respect to every weight and the samples, in a row that is partly padding."""
    rng, length = np.random.default_rng(0), 9000
    noisy = vowels(1)[:length] + np.float32(rng.normal(0, 0.01, length))
    point, probe = (np.pad(noisy, (0, 3000)), toy.load()), rng.normal(size=16)

    @jax.jit
    @jax.value_and_grad
    def measure(point):
        return toy.extract(point[0], length, point[1]).values[0] @ probe

    def moved(part, slope, gain):
        """After a step along one part's gradient that should add `gain`."""
        step = gain / sum(np.square(leaf).sum() for leaf in jax.tree.leaves(slope))
        new = jax.tree.map(lambda old, leaf: old + np.float32(step) * leaf, point[part], slope)
        return measure(eqx.tree_at(lambda both: both[part], point, new))[0]

    for part, slope in enumerate(jax.device_get(measure(point)[1])):
        assert all(np.abs(leaf).max() > 0 for leaf in jax.tree.leaves(slope))
        assert moved(part, slope, 1e-4) - moved(part, slope, -1e-4) == pytest.approx(2e-4, rel=0.05)


SHARDED = """
import sys, numpy
sys.modules["onnxruntime"] = None
from embedding import embed
from fewvox.execution.devices import current_devices
from fewvox_plugins.features.network import SpeakerNetwork
assert current_devices().mesh.size == 2
numpy.save(sys.argv[2], embed(SpeakerNetwork(sys.argv[1], "float32"), numpy.load(sys.argv[2])))
"""


def test_it_is_sharded_over_devices_and_needs_no_onnxruntime(toy, tmp_path):
    clips = np.array([vowels(9)[999 * n :][:120_000] for n in range(5)])
    np.save(tmp_path / "io.npy", clips)
    devices = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
    environment = os.environ | devices | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.check_call(
        [sys.executable, "-c", SHARDED, toy.file, tmp_path / "io.npy"], env=environment
    )
    expected = by_onnxruntime(toy, clips, 32768, "hamming")
    assert cosine(np.load(tmp_path / "io.npy"), expected).min() > 0.9999999


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_the_pretrained_network_lowers_for_cuda_and_tpu(pretrained, precision):
    feature = SpeakerNetwork(pretrained.file, precision)
    extract = jax.vmap(lambda *arguments: feature.extract_packed(*arguments), (0, 0, 0, None))
    rows = np.zeros((8, 652_800), "f"), *np.zeros((2, 8, 96), "i")
    exported = jax.export.export(jax.jit(extract), platforms=["cuda", "tpu"])(*rows, feature.load())
    text = exported.mlir_module()
    assert ("bf16" in text) == (precision == "bfloat16")
    assert "winograd" not in text


@pytest.mark.parametrize(
    ("platform", "detail", "expected"),
    [
        ("cpu", "avx2 avx512f", False),
        ("cpu", "avx512f avx512_bf16", True),
        ("gpu", "7.5", False),
        ("gpu", "10.0", True),
        ("gpu", "gfx906", False),
        ("tpu", "", True),
    ],
)
def test_bfloat16_is_the_default_only_where_the_device_has_it(
    toy, monkeypatch, platform, detail, expected
):
    device = SimpleNamespace(platform=platform, compute_capability=detail)
    monkeypatch.setattr(toolchain, "current_devices", lambda: SimpleNamespace(first=device))
    monkeypatch.setattr(toolchain, "processor", lambda: [f"flags\t: {detail}\n"])
    feature = SpeakerNetwork(toy.file)
    trace = jax.make_jaxpr(lambda weights: feature.extract(np.zeros(4000, "f"), 4000, weights))
    assert ("bf16" in str(trace(feature.load()))) == expected


def nodes_of(model, kind):
    return [node for node in model.graph.node if node.op_type == kind]


def other_activation(model):
    nodes_of(model, "Relu")[12].op_type = "Tanh"


def other_segments(model):
    for attribute in nodes_of(model, "AveragePool")[1].attribute:
        attribute.ints[:] = [50] * len(attribute.ints)


def other_shape(model):
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    weights[nodes_of(model, "Conv")[1].input[1]].dims[1] = 2


def short_weights(model):
    model.graph.initializer[1].raw_data = b"\0" * 8


def one_more_layer(model):
    last = model.graph.node[-1].output[0]
    model.graph.node.append(onnx.helper.make_node("Relu", [last], ["more"]))
    model.graph.output[0].name = "more"


def altered(toy, change, path):
    change(model := onnx.load(toy.file))
    onnx.save(model, path)
    return SpeakerNetwork(str(path))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (other_activation, r"it has Tanh 'Relu\d+' in place of Relu"),
        (other_segments, r"AveragePool .* has kernel_shape \[50\] in place of \[100\]"),
        (other_shape, r"Conv .* has weights of shape \[4, 2, 3, 3\] in place of \[4, 4, 3, 3\]"),
        (short_weights, "the weights of Conv .* are damaged"),
        (one_more_layer, "it goes on after the embedding, with Relu 'more'"),
    ],
)
def test_a_file_that_does_not_match_says_where(toy, tmp_path, monkeypatch, change, cause):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(fewvox.InputError, match=rf"x\.onnx: does not match CAM\+\+, since {cause}"):
        embed(altered(toy, change, tmp_path / "x.onnx"), [vowels()])


def test_with_the_extra_such_a_file_runs_as_written(toy, tmp_path):
    feature, clips = altered(toy, other_activation, tmp_path / "x.onnx"), [vowels()]
    with pytest.warns(fewvox.FewvoxWarning, match="does not match .* runs on onnxruntime"):
        found = embed(feature, clips)
    assert cosine(found, by_onnxruntime(feature, clips, 32768, "hamming")) > 0.99999
    assert cosine(found, by_onnxruntime(toy, clips, 32768, "hamming")) < 0.9999
