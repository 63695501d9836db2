from math import exp

import pytest

from fewvox_plugins.mixture_rules import Fixed, Linear, Nonlinear


def test_the_fixed_and_linear_rules_give_the_papers_numbers():
    assert Fixed().mixtures(3.0) == 27
    assert [Linear().mixtures(t) for t in (0, 17, 25, 153, 1000)] == [4, 10, 13, 59, 364]
    assert Linear(slope=-1.0).mixtures(100) == 1


@pytest.mark.parametrize(("a", "b"), [(0, -0.008), (0, -0.02), (0, -0.04), (0.004, -0.02)])
def test_the_nonlinear_rule_is_equations_3_and_6_and_meets_its_ends(a, b):
    c = 59 / 49 * (exp(a * 16) - 10 * exp(b * 16)) - 10 / 49 * (exp(a * 153) - 59 * exp(b * 153))
    d = (exp(a * 16) - exp(a * 153) + 59 * exp(b * 153) - 10 * exp(b * 16)) / 49
    rule = Nonlinear(a=a, b=b)
    for t in range(20, 150, 7):
        assert rule.mixtures(t) == int((exp(a * t) - c) / (exp(b * t) - d))
    assert [rule.mixtures(t) for t in (1, 16, 153, 900)] == [10, 10, 59, 59]


@pytest.mark.parametrize(("a", "b"), [(0.0, 0.0), (0.02, 0.004)])
def test_a_pole_between_the_ends_is_refused(a, b):
    with pytest.raises(ValueError, match="pole"):
        Nonlinear(a=a, b=b)
