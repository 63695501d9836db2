import json
import sys
from functools import partial
from itertools import product
from typing import NamedTuple, get_type_hints

import equinox as eqx
import jax
import numpy as np
import pytest
import safetensors.numpy

from fewvox import InputError, PluginError, compiled, stored_as
from fewvox.core.state import DTYPES, dump_state, load_state
from fewvox.core.tags import tag_of
from fewvox.kernels import Mixture
from fewvox.registry.registry import installed


def test_a_pytree_comes_back_whole():
    tree = {
        "layer": eqx.nn.Linear(3, 2, key=jax.random.key(0)),
        "mixture": Mixture(
            np.zeros(2, "f"), np.arange(6, dtype="f").reshape(3, 2).T, np.ones(0, "f")
        ),
        "rest": [None, (np.array(True), np.array(3, "i"), "text", 1.5)],
    }
    assert eqx.tree_equal(load_state(dump_state(tree)), jax.device_get(tree), typematch=True)


def test_half_precision_is_used_only_where_it_fits():
    large = np.random.default_rng(0).normal(size=5000).astype("f")
    tree = [large, large[:10], large * 1e20]
    halved = load_state(dump_state(tree, half=True))
    np.testing.assert_array_equal(halved[0], large.astype(np.float16).astype("f"), strict=True)
    assert eqx.tree_equal(halved[1:], tree[1:])


def test_a_function_needs_a_tag_to_be_saved():
    with pytest.raises(PluginError, match=r"cannot save the function <lambda>.*stored_as"):
        dump_state({"activation": lambda x: x})


KEY = jax.random.key(0)
LAYERS = {
    "mlp": lambda: (eqx.nn.MLP(4, 2, 8, 2, jax.nn.gelu, key=KEY), [(4,)]),
    "lambda": lambda: (eqx.nn.Lambda(partial(jax.nn.leaky_relu, negative_slope=0.3)), [(4,)]),
    "convolution": lambda: (eqx.nn.Conv1d(4, 2, 3, padding="SAME", key=KEY), [(4, 9)]),
    "pooling": lambda: (eqx.nn.MaxPool1d(2, 2), [(4, 8)]),
    "recurrent": lambda: (eqx.nn.GRUCell(4, 3, key=KEY), [(4,), (3,)]),
    "attention": lambda: (eqx.nn.MultiheadAttention(2, 4, key=KEY), [(5, 4)] * 3),
    "norm": lambda: (eqx.nn.GroupNorm(2, 4), [(4, 5)]),
    "weight norm": lambda: (eqx.nn.WeightNorm(eqx.nn.Linear(4, 2, key=KEY)), [(4,)]),
}


@pytest.mark.parametrize("name", LAYERS)
def test_an_equinox_layer_computes_the_same_once_saved_and_compiled(name):
    layer, shapes = LAYERS[name]()
    inputs = [np.random.default_rng(0).normal(size=shape).astype("f") for shape in shapes]
    found = compiled(lambda layer, inputs: layer(*inputs))(load_state(dump_state(layer)), inputs)
    np.testing.assert_allclose(found, layer(*inputs), atol=1e-6)


def test_batch_norm_keeps_its_running_statistics():
    layer, state = eqx.nn.make_with_state(eqx.nn.BatchNorm)(3, "batch", mode="batch")
    batch = np.random.default_rng(0).normal(5, 2, (16, 3)).astype("f")
    state = jax.vmap(layer, (0, None), (0, None), axis_name="batch")(batch, state)[1]
    trained = eqx.nn.inference_mode(layer), state
    loaded = load_state(dump_state(trained))
    found = compiled(lambda layer, state, x: layer(x, state)[0])(*loaded, batch[0])
    np.testing.assert_allclose(found, trained[0](batch[0], state)[0], atol=1e-6)
    assert np.abs(found).max() < 3


def test_a_tagged_class_can_move_and_gain_a_field():
    def define(module, tag=None, **options):
        class Point(NamedTuple):
            x: int
            if options:
                y: int = 7

        Point.__module__, Point.__qualname__ = module, "Point"
        return stored_as(tag, **options)(Point) if tag else Point

    files = dump_state(define("old")(1)), dump_state(define("middle", "tests.point")(1))
    newest = define("new", "tests.point", formerly="old:Point")
    assert [(type(point), point) for point in map(load_state, files)] == [(newest, (1, 7))] * 2
    with pytest.raises(PluginError, match="share the tag"):
        stored_as("tests.point")(Mixture)


@pytest.mark.parametrize("name", ["os.system", "os:system", "jax.numpy.load", "builtins:eval"])
def test_a_file_cannot_name_a_function_that_has_no_tag(name):
    structure = np.frombuffer(json.dumps({"function": name}).encode(), np.uint8)
    with pytest.raises(PluginError, match="missing or changed"):
        load_state(safetensors.numpy.save({"structure": structure}))


@pytest.mark.parametrize("name", ["this:s", "subprocess:Popen", "builtins:tuple"])
def test_loading_imports_and_builds_nothing_but_known_containers(name):
    class Disguised(NamedTuple):
        args: str

    Disguised.__module__, Disguised.__qualname__ = name.split(":")
    with pytest.raises(PluginError, match="missing or changed"):
        load_state(dump_state(Disguised("true")))
    assert "this" not in sys.modules


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_type_that_saves_also_loads(dtype):
    array = np.arange(6).reshape(2, 3).astype(dtype)
    np.testing.assert_array_equal(load_state(dump_state(array, half=True)), array, strict=True)


@pytest.mark.parametrize("dtype", ["int4", "complex128", "U3", "key"])
def test_a_type_that_would_not_load_is_not_saved(dtype):
    with pytest.raises(PluginError, match="cannot save an array of"):
        dump_state(jax.random.key(0) if dtype == "key" else np.ones(3, dtype))


def test_no_flipped_bit_changes_what_is_loaded():
    tree = {"means": np.arange(6, dtype="f").reshape(2, 3), "count": np.array(3, "i"), "name": "a"}
    data, noticed = dump_state(tree), 0
    for bit in range(8 * len(data)):
        flipped = bytearray(data)
        flipped[bit // 8] ^= 1 << bit % 8
        try:
            assert eqx.tree_equal(load_state(bytes(flipped)), tree, typematch=True)
        except InputError:
            noticed += 1
    assert noticed > 7 * len(data)


def test_damage_is_named():
    with pytest.raises(InputError, match="damaged"):
        load_state(dump_state([np.ones(100)])[:-5])


def test_every_built_in_state_has_a_tag():
    """The classes that built-in parts declare as their backgrounds, voices and scorers' states."""
    registry, classes = installed(), set()
    for kind, methods in {"model": ["fit_background", "enrol"], "scorer": ["fit"]}.items():
        for name, method in product(registry.names(kind), methods):
            classes |= set(
                held_by(get_type_hints(getattr(registry.get(kind, name), method))["return"])
            )
    assert len(classes) > 8
    assert [kind for kind in classes if not tag_of(kind)] == []


def held_by(hint):
    if isinstance(hint, type) and hasattr(hint, "_fields"):
        yield hint
        for field in get_type_hints(hint).values():
            yield from held_by(field)
