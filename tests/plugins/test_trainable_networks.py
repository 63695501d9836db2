import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from safetensors.numpy import load_file

import fewvox
from fewvox.synthetic import speech_clips
from fewvox_plugins.networks.ecapa import Ecapa
from fewvox_plugins.networks.layers import BatchNorm, Convolution
from fewvox_plugins.networks.xvector import XVector
from toy_network import save_campplus


def millions(network):
    module, _ = eqx.filter_eval_shape(eqx.nn.make_with_state(network.build), jax.random.key(0))
    return round(sum(getattr(leaf, "size", 0) for leaf in jax.tree.leaves(module)) / 1e6, 1)


def test_the_baselines_have_the_parameters_that_their_papers_give():
    class OnTheirFeatures(XVector):
        filters = 24

    assert (millions(Ecapa()), millions(Ecapa(channels=1024))) == (6.2, 14.7)
    assert millions(OnTheirFeatures()) == 4.2


@pytest.mark.parametrize(
    ("taps", "dilation", "outputs"), [((5,), 1, 9), ((3,), 3, 2), ((3, 3), 1, 9), ((2, 2), 1, 2)]
)
def test_a_convolution_and_its_gradient_are_xlas(taps, dilation, outputs):
    layer = Convolution(4, outputs, jax.random.key(0), taps, dilation)
    clips = np.float32(np.random.default_rng(0).normal(size=(3, *[11, 6][: len(taps)], 4)))

    def theirs(layer, clips):
        axes, kernel = "HW"[: len(taps)], layer.kernel.reshape(*taps, 4, outputs)
        numbers, spread = (f"N{axes}C", f"{axes}IO", f"N{axes}C"), (dilation,) * len(taps)
        ones = (1,) * len(taps)
        found = jax.lax.conv_general_dilated(clips, kernel, ones, "SAME", None, spread, numbers)
        return jnp.sin(found + layer.bias).sum()

    def ours(layer, clips):
        return jnp.sin(jax.vmap(layer)(clips)).sum()

    found = [jax.jit(jax.value_and_grad(each, (0, 1)))(layer, clips) for each in (ours, theirs)]
    for one, other in zip(*map(jax.tree.leaves, found), strict=True):
        np.testing.assert_allclose(one, other, atol=2e-4)


def test_batch_normalisation_keeps_the_statistics_of_the_batches_that_it_has_seen():
    norm, state = eqx.nn.make_with_state(BatchNorm)(3)
    batches = np.float32(np.random.default_rng(0).normal([1, 2, 3], [1, 2, 4], (2, 8, 50, 3)))
    for batch in batches:
        normalised, state = jax.vmap(norm, (0, None), (0, None), "batch")(batch, state)
    np.testing.assert_allclose(normalised.std((0, 1)), 1, atol=1e-4)
    expected = (batches[0, 0] - batches.mean((0, 1, 2))) / np.sqrt(batches.var((1, 2)).mean(0))
    found, _ = eqx.nn.inference_mode(norm)(batches[0, 0], state)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_fine_tuning_changes_the_last_block_of_cam_plus_plus_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("FEWVOX_NETWORK", str(save_campplus(tmp_path / "network.onnx")))
    settings = ["detector=energy", "training.batch=4", "training.seconds=0.5"]
    clips, valid = speech_clips(2, seconds=1), speech_clips([8, 9], seconds=1.5)
    run = fewvox.train("campplus", clips, output=tmp_path, steps=2, valid=valid, settings=settings)
    before, after = (fewvox.load_recipe(each).features[0] for each in ("campplus", run.recipe))
    old, new = before.load().campplus, after.load().campplus
    assert eqx.tree_equal((old.head, old.blocks[:2]), (new.head, new.blocks[:2]))
    saved = load_file(tmp_path / "weights-2.safetensors")["module.campplus.projection.weight"]
    np.testing.assert_array_equal(new.projection.weight, saved)
    assert 0 < np.abs(saved - old.projection.weight).max() < 1e-3
    assert before.fingerprint() != after.fingerprint()
