import sys
from typing import NamedTuple

import equinox as eqx
import jax
import numpy as np
import pytest

from fewvox import InputError, PluginError
from fewvox.core.state import DTYPES, dump_state, load_state
from fewvox.kernels import Mixture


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


def test_a_function_cannot_be_saved():
    with pytest.raises(PluginError, match="cannot save a function"):
        dump_state({"activation": lambda x: x})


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
