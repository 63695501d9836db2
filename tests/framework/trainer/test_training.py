import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import filelock
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from safetensors.numpy import load_file

import fewvox
import networks
from fewvox.interfaces.network import initial_weights
from fewvox.synthetic import speech_clips
from fewvox.trainer.step import steps_at_once
from networks import Small, small_recipe, train_small


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train_small(tmp_path_factory.mktemp("runs") / "small")


@pytest.fixture
def copy(run, tmp_path):
    return shutil.copytree(run.recipe.parent, tmp_path / "copy")


def weights_of(run):
    return load_file(run.recipe.with_name(f"weights-{run.steps}.safetensors"))


def trained(path, *settings):
    return fewvox.load_recipe(path, settings, fewvox.Registry.load([Small]))


class Stop:
    """A progress bar that interrupts training after so many steps."""

    def __init__(self, steps):
        self.left = steps

    def add_task(self, description, total):
        return description

    def advance(self, task, advance=1):
        self.left -= advance * (task == "training")
        if self.left <= 0:
            raise KeyboardInterrupt

    def remove_task(self, task):
        pass


def test_training_lowers_the_error_on_speakers_that_it_never_heard(run, copy):
    longer = train_small(copy, steps=120)
    assert [point.step for point in run.eers] == list(range(0, 31, 3))
    assert longer.eers[-1].value < 0.7 * longer.eers[0].value
    assert (longer.speakers, longer.held_out) == (12, 6)
    enrol, test = (speech_clips(range(60, 68), takes, seconds=2) for takes in ([0, 1], [2, 3]))
    assert fewvox.evaluate(trained(longer.recipe), enrol, test).error_rate < 0.5
    assert (copy / "weights-30.safetensors").exists()


def test_an_interrupted_run_resumes_to_the_same_weights_in_any_order_of_clips(run, tmp_path):
    with pytest.raises(KeyboardInterrupt), fewvox.running(progress=Stop(14)):
        train_small(tmp_path)
    assert not (tmp_path / "recipe.toml").exists()
    with fewvox.running(progress=(counter := Stop(100))):
        resumed = train_small(tmp_path, source=speech_clips(12, 2, seconds=1.5)[::-1])
    np.testing.assert_equal(weights_of(resumed), weights_of(run))
    assert (resumed.losses, resumed.eers, counter.left) == (run.losses, run.eers, 70)


def test_another_scorer_reuses_the_weights(run, copy, monkeypatch):
    monkeypatch.setattr("fewvox.trainer.loop.take_steps", pytest.fail)
    again = train_small(copy, 'scorers=["t-norm"]')
    assert len(trained(again.recipe).scorers) == 1
    np.testing.assert_equal(weights_of(again), weights_of(run))


@pytest.mark.parametrize(
    ("settings", "options", "cause"),
    [
        (["training.margin=0.3"], {}, "differs in its training.margin"),
        (["feature.width=8"], {}, "differs in its network"),
        ([], {"seed": 1}, "differs in its seed"),
        ([], {"source": speech_clips(12, seconds=1)}, "differs in its speech"),
        ([], {"noises": speech_clips(1, seconds=1)}, "differs in its rooms and noises"),
        ([], {"steps": 10}, "already taken 30 steps"),
    ],
)
def test_a_folder_is_not_resumed_by_another_run(copy, settings, options, cause):
    before = (copy / "checkpoint.safetensors").read_bytes()
    with pytest.raises(fewvox.InputError, match=cause):
        train_small(copy, *settings, **options)
    assert (copy / "checkpoint.safetensors").read_bytes() == before


def test_fine_tuning_starts_from_the_weights_and_leaves_frozen_parts(run, tmp_path):
    first = run.recipe.with_name("weights-30.safetensors")
    settings = f"feature.weights={first}", 'training.frozen=["hidden", "norm"]'
    tuned = train_small(tmp_path, *settings, steps=10)
    before, after = weights_of(run), weights_of(tuned)
    moved = {name for name in before if not np.array_equal(before[name], after[name])}
    assert moved == {"module.output.layers.0.weight", "module.output.layers.0.bias"}
    assert tuned.eers[0].value == run.eers[-1].value


def test_a_plugin_replaces_the_loss_and_gets_each_speakers_crops_together(tmp_path):
    class Counting(Small):
        def loss(self, embeddings, speakers, centres, margin):
            return jnp.sum(speakers[::2] == speakers[1::2]) + margin + 0 * embeddings.sum()

    settings = "training.crops_per_speaker=2", "training.margin=0.5"
    losses = train_small(tmp_path, *settings, network=Counting, steps=8).losses
    assert [point.value for point in losses] == [8.125, 8.375, *[8.5] * 6]


def test_three_devices_have_the_losses_of_one(tmp_path):
    """Adam magnifies rounding where a gradient is nearly zero, so the weights are not compared."""
    job = """
import sys, jax, networks
assert jax.device_count() == 3
run = networks.train_small(sys.argv[1], "training.batch=12", steps=3)
print([point.value for point in run.losses])
"""
    forced = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "3"}
    forced["PYTHONPATH"] = str(Path(networks.__file__).parent)
    sharded = subprocess.check_output(
        [sys.executable, "-c", job, tmp_path], env=os.environ | forced
    )
    alone = train_small(tmp_path / "alone", "training.batch=12", steps=3)
    assert json.loads(sharded) == pytest.approx([point.value for point in alone.losses], rel=2e-3)


def test_a_folder_moves_whole_and_a_gallery_finds_it_from_anywhere(copy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gallery = fewvox.Gallery(tmp_path / "gallery", fewvox.Registry.load([Small]))
    gallery.enrol(speech_clips(3, 2, seconds=2), recipe="copy/recipe.toml")
    monkeypatch.chdir(copy)
    again = fewvox.Gallery(tmp_path / "gallery", fewvox.Registry.load([Small]))
    assert again.identify(speech_clips([1], [0], seconds=2), closed_set=True)[0].speaker


def test_weights_that_do_not_fit_are_named(copy):
    clips = speech_clips(2, seconds=1)
    for recipe, cause in [
        (small_recipe(), "has no weights yet; run fewvox train"),
        (trained(copy / "recipe.toml", "feature.width=8"), r"hidden.weight is \(48, 80\)"),
        (trained(copy / "recipe.toml", f"feature.weights={copy}/recipe.toml"), "not a file of"),
        (trained(copy / "recipe.toml", "feature.weights=gone"), "gone: no such file"),
    ]:
        with pytest.raises(fewvox.InputError, match=cause):
            list(fewvox.extract_embeddings(recipe, clips))


def test_bad_input_is_refused_before_training(tmp_path):
    clips = speech_clips(3, seconds=1)
    for settings, options, cause in [
        (["training.batches=3"], {}, "training.batches is not a setting"),
        (["training.augmentation.copies=-1"], {}, "training.augmentation.copies"),
        (['training.frozen=["hiden"]'], {}, "no part 'hiden'; did you mean 'hidden'"),
        ([], {"steps": 0}, "training.steps"),
        ([], {"source": clips[:1]}, "at least two speakers"),
        ([], {"source": [replace(clips[0], speaker=None)]}, "has no speaker"),
        ([], {"valid": speech_clips([50], seconds=2)}, "validation needs two speakers"),
        ([], {"rooms": [replace(clips[0], samples=np.zeros(99))]}, "is silent"),
    ]:
        with pytest.raises(fewvox.InputError, match=cause):
            train_small(tmp_path, *settings, **{"source": clips} | options)
    with pytest.raises(fewvox.InputError, match="no network to train"):
        fewvox.train("vq", clips, output=tmp_path)
    with filelock.FileLock(tmp_path / ".lock"), pytest.raises(fewvox.InputError, match="another"):
        train_small(tmp_path)
    (tmp_path / "recipe.toml").write_text("mine")
    with pytest.raises(fewvox.InputError, match="would be overwritten"):
        train_small(tmp_path)


def test_validation_speakers_are_kept_out_of_training(tmp_path):
    clips = speech_clips(21, seconds=1.2)
    held = train_small(tmp_path / "held", source=clips, valid=None, steps=1)
    assert (held.speakers, held.held_out) == (19, 2)
    valid = [clips[0], replace(clips[1], speaker="another name")]
    with pytest.warns(fewvox.FewvoxWarning, match="2 speakers are left out"):
        assert train_small(tmp_path / "given", source=clips, valid=valid, steps=1).speakers == 19


def test_the_report_has_the_curves(run, tmp_path):
    for name in ("page.html", "run.json", "run.csv", "run.tex"):
        fewvox.save_report(run, tmp_path / name)
    assert (tmp_path / "page.html").read_text().count("<figure>") == 2
    assert (
        json.loads((tmp_path / "run.json").read_text())["eers"][-1]["value"] == run.eers[-1].value
    )
    assert (tmp_path / "run.csv").read_text().splitlines()[1] == f"0,,{run.eers[0].value}"
    assert f"{100 * run.eers[-1].value:.2f}" in (tmp_path / "run.tex").read_text()


def test_a_convolution_is_never_differentiated_within_a_loop():
    class Convolving(Small):
        def front_end(self, samples, length):
            return super().front_end(jnp.convolve(samples, jnp.ones(3), "same"), length)

    for network, expected in (Small(), 8), (Convolving(), 1):
        assert steps_at_once(network, initial_weights(network, jax.random.key(0))) == expected
