import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from fewvox.kernels import invert_positive_definite, row_by_row, solve_positive_definite

SIZE = 37
"""It is halved unevenly."""
invert, solve = jax.jit(invert_positive_definite), jax.jit(solve_positive_definite)
quickly = settings(max_examples=20, deadline=None, derandomize=True)


def positive_definite(seed, decades):
    """Two matrices whose rows' scales span so many decades, and those scales."""
    random = np.random.default_rng(seed)
    roots, scales = random.normal(size=(2, SIZE, 50)), 10 ** random.uniform(0, decades, SIZE)
    return roots @ roots.mT * np.outer(scales, scales), scales


@quickly
@given(seed=st.integers(0, 999), decades=st.integers(0, 4))
def test_inverses_match_float64_at_any_scale(seed, decades):
    matrices, scales = positive_definite(seed, decades)
    errors = invert(np.float32(matrices)) - np.linalg.inv(matrices)
    assert abs(errors * np.outer(scales, scales)).max() < 1e-4


@quickly
@given(seed=st.integers(0, 999), decades=st.integers(0, 4))
def test_solutions_match_float64_at_any_scale(seed, decades):
    [matrix, _], scales = positive_definite(seed, decades)
    solution = np.random.default_rng(seed).normal(size=SIZE) / scales
    errors = solve(np.float32(matrix), np.float32(matrix @ solution)) - solution
    assert abs(errors * scales).max() < 2e-3


def test_zero_is_solved_by_zero():
    assert not solve(np.eye(SIZE, dtype="f"), np.zeros(SIZE, "f")).any()


def test_row_by_row_maps_only_the_arguments_that_are_batched():
    function = row_by_row(lambda pair, shared: {"dot": jnp.dot(pair[0] + pair[1], shared)})
    rows, shared = np.arange(6.0).reshape(3, 2), np.array([1.0, 10.0])
    found = jax.vmap(function, ((0, None), None))((rows, shared), shared)
    np.testing.assert_allclose(found["dot"], (rows + shared) @ shared)
