import numpy as np
import pandas as pd
import pytest
import sympy as sp
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import pellucid
from pellucid import RangeWarning, taylor
from pellucid.checks import Concern
from pellucid.formulas.taylor.jets import differentiated, taylor_series
from pellucid.formulas.taylor.monomials import up_to
from pellucid.formulas.taylor.series import PowerSeries
from pellucid.network.graph import Graph

BOX = {"x0": (-1, 1), "x1": (-1, 1)}


class Gated(nn.Module):
    def __init__(self, activation):
        super().__init__()
        torch.manual_seed(0)
        self.left, self.right, self.last, self.activation = (
            nn.Linear(2, 4),
            nn.Linear(2, 4),
            nn.Linear(6, 1),
            activation,
        )

    def forward(self, x):
        return self.last(torch.cat([self.activation(self.left(x)) * torch.tanh(self.right(x)), x], 1))


def test_coefficients_are_sympys():
    net = nn.Sequential(nn.Linear(2, 1), nn.Tanh(), nn.Linear(1, 1)).double()
    for parameter, value in zip(net.parameters(), [[[0.5, -1.5]], [0.25], [[2.0]], [1.0]], strict=True):
        parameter.data = torch.tensor(value).double()
    a, b = sp.symbols("a b")
    law = 2 * sp.tanh(a / 2 - 3 * b / 2 + sp.Rational(1, 4)) + 1
    found = taylor(net, BOX, at=[0.3, -0.2], order=5)
    assert found.centre == {"x0": 0.3, "x1": -0.2}
    for i, j in up_to(5, [0, 1], 2):
        expected = law.diff(a, i).diff(b, j).subs({a: 0.3, b: -0.2}) / sp.factorial(i) / sp.factorial(j)
        assert found.coefficients[i, j] == pytest.approx(float(expected), rel=1e-10)


@pytest.mark.parametrize("activation", [nn.Sigmoid(), nn.GELU(), nn.SiLU(), nn.Softplus(), nn.Mish()])
def test_jets_agree_with_repeated_differentiation(activation):
    model = pellucid.load(Gated(activation), x_scale=([1, 2], [3, 0.5]), y_scale=(5, 2))
    assert isinstance(model.members[0].network, Graph)
    point, terms = np.array([0.4, 1.7]), up_to(4, [0, 1], 2)
    expected = differentiated(model.members[0].network, point, terms)[:, 0]
    np.testing.assert_allclose(list(taylor_series(model, point, 4).coefficients.values()), expected, atol=1e-11)


def test_a_module_that_is_no_graph():
    class Odd(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = nn.Linear(2, 1)

        def forward(self, x):
            return torch.cumprod(x, 1)[:, 1:] + 0 * self.layer(x)

    model = pellucid.load(Odd(), y_log=True)
    assert not isinstance(model.members[0].network, Graph)
    found = taylor(model, BOX, at=[0, 0], order=4)
    assert found.coefficients == pytest.approx({(2, 2): 0.5, (1, 1): 1, (0, 0): 1})


@given(st.lists(st.floats(-3, 3), min_size=12, max_size=12))
def test_a_series_is_the_same_around_any_centre(numbers):
    series = PowerSeries(dict(zip(up_to(3, [0, 1], 2), numbers, strict=False)), np.array([1.0, -2.0]))
    x = np.random.default_rng(0).normal(size=(10, 2))
    np.testing.assert_allclose(series.around(np.array(numbers[-2:]))(x), series(x), atol=1e-9)


def test_the_region_holds_and_is_not_much_too_small(network, rng):
    x = rng.uniform(-2, 2, (800, 2))
    net = network(x, np.sin(2 * x[:, 0]) * np.cos(x[:, 1]), units=150)
    found, tolerance = taylor(net, x, at=[0.5, 0.2], order=3), 0.01 * net.predict(x).std()
    low, high = np.array(list(found.ranges.values())).T
    inside = rng.uniform(low, high, (5000, 2))
    assert np.abs(found.predict(inside) - net.predict(inside)).max() < 1.05 * tolerance
    wider = [0.5, 0.2] + 1.5 * (inside - [0.5, 0.2])
    with pytest.warns(RangeWarning):
        assert np.abs(found.predict(wider) - net.predict(wider)).max() > tolerance
    assert not found.ended


def test_a_relu_network_gives_its_piece_or_the_curve_through_its_pieces(parabola):
    net, x, _ = parabola
    assert taylor(net, x, at=9, order=1).coefficients[1,] == pytest.approx(pellucid.linear_piece(net, 9).slopes[0])
    for order in (2, None):
        found = taylor(net, x, at=9, order=order)
        assert found.coefficients == pytest.approx({(2,): 0.5, (1,): 7, (0,): 23.5}, rel=1e-3)
        assert any("smooth fit" in check for check in found.checks)


def test_the_point_goes_by_name_and_is_checked(newton):
    net, x, _ = newton
    frame = pd.DataFrame(x, columns=["m", "a"])
    for at in ({"a": 5, "m": 7}, pd.Series({"a": 5, "m": 7}), pd.DataFrame({"a": [5], "m": [7]}), [7, 5]):
        assert taylor(net, frame, at=at, order=1).centre == {"m": 7, "a": 5}
    checks = taylor(net, frame, at=[70, 5], order=1).checks
    assert any(isinstance(check, Concern) and "outside the rows in 'm'" in check for check in checks)
