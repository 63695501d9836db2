"""Pytrees whose leaves are not all arrays, such as an Equinox module with an activation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import equinox as eqx
import jax
import numpy as np

ARRAYS: Any = np.ndarray, np.generic, jax.Array


@jax.tree_util.register_static
@dataclass(frozen=True)
class _Static:
    value: Any
    kind: type  # Or else 1, 1.0 and True would share a compiled program.


def freeze(tree: Any) -> Any:
    """The tree as JAX's transformations take it. Functions and strings move into its structure,
    and so do the numbers and flags within a module. A tree of arrays is returned itself."""
    if all(isinstance(leaf, ARRAYS) for leaf in jax.tree.leaves(tree)):
        return tree

    def static(leaf: Any) -> Any:
        return leaf if isinstance(leaf, ARRAYS) else _Static(leaf, type(leaf))

    def of_node(node: Any) -> Any:
        return node if isinstance(node, int | float) else jax.tree.map(static, node)

    return jax.tree.map(of_node, tree, is_leaf=lambda node: isinstance(node, eqx.Module))


def thaw(tree: Any) -> Any:
    """The inverse of `freeze`."""
    return jax.tree.map(
        lambda node: node.value if isinstance(node, _Static) else node,
        tree,
        is_leaf=lambda node: isinstance(node, _Static),
    )


def filtered(transformation: Callable[..., Any], function: Callable[..., Any]) -> Any:
    """`jax.jit` or `jax.vmap` of a function that takes and returns such trees."""
    transformed = transformation(lambda frozen: freeze(function(*thaw(frozen))))
    return lambda *arguments: thaw(transformed(freeze(arguments)))


def map_arrays(function: Callable[..., Any], *trees: Any) -> Any:
    """`jax.tree.map` over the arrays. Other leaves are taken from the first tree."""
    return jax.tree.map(
        lambda *leaves: function(*leaves) if isinstance(leaves[0], ARRAYS) else leaves[0], *trees
    )


def count_floats(tree: Any) -> int:
    """How many floating-point numbers its arrays hold."""
    return sum(leaf.size for leaf in jax.tree.leaves(tree) if eqx.is_inexact_array(leaf))


def leading_size(tree: Any) -> int:
    """The length of the axis along which a tree's arrays are stacked."""
    return next(len(leaf) for leaf in jax.tree.leaves(tree) if isinstance(leaf, ARRAYS))


def stack(trees: Sequence[Any], size: int) -> Any:
    """Trees of one shape along a new leading axis. The first is repeated to fill `size`."""
    return map_arrays(lambda *leaves: np.stack(leaves), *trees, *[trees[0]] * (size - len(trees)))


def unstack(tree: Any, count: int) -> list[Any]:
    """A tree for each of the first `count` entries along the leading axis."""
    leaves, structure = jax.tree.flatten(tree)
    return [
        jax.tree.unflatten(structure, [x[row] if isinstance(x, ARRAYS) else x for x in leaves])
        for row in range(count)
    ]
