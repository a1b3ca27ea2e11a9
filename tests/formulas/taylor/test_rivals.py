import numpy as np
import pandas as pd
import pytest

from pellucid import PellucidError, fit_form, taylor
from pellucid.checks import Concern

EINSTEIN = "(u + v)/(1 + u*v)"


@pytest.fixture
def velocities(network, rng):
    def found(fastest):
        table = pd.DataFrame(rng.uniform(-fastest, fastest, (1000, 2)), columns=["u", "v"])
        y = table.eval(EINSTEIN).to_numpy() + 2e-3 * fastest * rng.normal(size=1000)
        return taylor(network(table, y), table, y)

    return found


def test_slow_rows_cannot_tell_galileo_from_einstein(velocities):
    found = velocities(0.001)
    assert found.coefficients == pytest.approx({(1, 0): 1, (0, 1): 1}, rel=1e-3)
    for law in (EINSTEIN, "u + v", np.add, lambda u, v: (u + v) / (1 + u * v)):
        assert found.versus(law).preferred is None
    assert "cannot tell the two laws apart" in repr(found.versus(EINSTEIN))
    far = found.extrapolate([0.5, 0.5]).table.iloc[0]
    assert far["doubt"] > abs(far["formula"] - 0.8)


def test_fast_rows_show_the_correction(velocities):
    found = velocities(0.2)
    assert found.coefficients == pytest.approx({(2, 1): -1, (1, 2): -1, (1, 0): 1, (0, 1): 1}, rel=0.05)
    assert found.versus("u + v").preferred == "polynomial"
    assert found.versus(EINSTEIN).preferred != "polynomial"


def test_a_fitted_law_can_win(network, rng):
    x = rng.uniform(0, 4, (500, 1))
    y = 2 * np.exp(-x[:, 0]) + 0.01 * rng.normal(size=500)
    assert taylor(network(x, y), x, y, order=2).versus(fit_form("A*exp(-k*x0)", x, y)).preferred == "other"


def test_formula_and_network_side_by_side(parabola):
    net, x, law = parabola
    far = np.array([[10.0], [50], [100]])
    result = taylor(net, x).extrapolate(far)
    np.testing.assert_allclose(result.table["formula"], law(far), rtol=1e-3)
    np.testing.assert_allclose(result.table["network"], net.predict(far))
    assert result.table["outside"].tolist() == [False, True, True]
    assert (np.abs(result.table["formula"] - law(far)) < result.table["doubt"]).all()
    assert "better guide" in repr(result)
    assert isinstance(taylor(net, x, order=1).extrapolate(far).checks[0], Concern)


def test_the_doubt_is_the_standard_error_of_the_next_orders(network, rng):
    x = rng.uniform(0, 1, (300, 1))
    y = 1 + 2 * x[:, 0] + 0.05 * rng.normal(size=300)
    found = taylor(network(x, y, units=4), x, y)
    covariance = np.linalg.inv(np.vander(x[:, 0], 4).T @ np.vander(x[:, 0], 4)) * found.score.rmse**2
    expected = 2 * np.sqrt(np.array([125, 25, 5, 1]) @ covariance @ [125, 25, 5, 1])
    assert found.extrapolate([5]).table["doubt"].item() == pytest.approx(expected)


@pytest.mark.parametrize(("law", "message"), [("k*x0", "fit_form"), ("log(-x0)", "not finite"), (3, "formula text")])
def test_bad_rivals(newton, law, message):
    with pytest.raises(PellucidError, match=message):
        taylor(*newton).versus(law)
