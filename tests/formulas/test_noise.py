"""The search under noise that is not even and normal, and with inputs in other units or far from zero."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import pellucid
from pellucid.checks import has


def test_a_power_law_keeps_its_exponents_in_proportional_noise(rng):
    X = pd.DataFrame(rng.uniform(1, 6, (300, 2)), columns=["a", "b"])
    truth = 3.1 * X.a**0.62 * X.b**1.77
    law = pellucid.formula(None, X, (truth * np.exp(0.08 * rng.normal(size=300))).rename("y"))
    lower, upper = law.interval(X, kind="mean")
    assert np.abs(law.predict(X) / truth - 1).max() < 0.05
    assert np.mean((lower <= truth) & (truth <= upper)) > 0.7
    assert has(law.checks, "proportional noise")
    assert law.interval(X)[0].min() > 0


def test_a_noise_free_law_with_a_long_tail_is_exact(rng):
    x = rng.uniform(0.05, 1, (300, 2))
    y = np.exp(3 / x[:, 0]) * x[:, 1]
    np.testing.assert_allclose(pellucid.formula(None, x, y).predict(x), y, rtol=1e-6)


def test_slips_are_left_out_of_the_fit_but_not_of_the_worst_error(rng):
    x = np.linspace(1, 5, 60)
    y = 2 * x + 1 + 0.02 * rng.normal(size=60)
    y[[9, 40]] += [3, -5]
    law = pellucid.formula(None, x, y)
    np.testing.assert_allclose(law.predict(x), 2 * x + 1, atol=0.03)
    assert any("9 and 40" in check for check in law.checks if has([check], "slips"))
    assert any(f"is {np.abs(law.predict(x) - y).max():.3g}, in row 40" in check for check in law.checks)


@pytest.mark.parametrize(("origin", "period"), [(0, 0.013), (1.8e9, 43_200)])
def test_a_wave_of_many_cycles_is_found_from_any_origin(rng, origin, period):
    t = rng.uniform(0, 22 * period, 400)
    truth = 7 + 3 * np.sin(2 * np.pi * t / period + 1)
    law = pellucid.formula(None, t + origin, truth + 0.05 * rng.normal(size=400), effort=0.2)
    assert np.abs(law.predict(t + origin) - truth).max() < 0.05
    assert len(law.constants) <= 4


def test_growth_in_calendar_years_is_an_exponential(rng):
    year = rng.uniform(1960, 2000, 70)
    truth = 3 * np.exp(0.09 * (year - 1960))
    law = pellucid.formula(None, year, truth * (1 + 0.02 * rng.normal(size=70)), effort=0.25)
    assert "exp" in str(law)
    np.testing.assert_allclose(law.predict(year), truth, rtol=0.03)


def test_an_inputs_unit_does_not_change_the_predictions(rng):
    x = rng.uniform(0.5, 6, (60, 2))
    y = 4.3 * x[:, 0] / (1.7 + x[:, 0]) * x[:, 1] + 0.03 * rng.normal(size=60)
    first, second = (
        pellucid.formula(None, x * unit, y, effort=0.25).predict(x * unit) for unit in ([1, 1], [1e4, 2.54e-3])
    )
    np.testing.assert_allclose(first, second, atol=0.02)


def test_units_that_call_for_a_tiny_constant_do_not_make_an_approximation_unreadable(rng):
    x = rng.uniform(1, 9, (100, 2))
    y = 3e-22 * x[:, 0] * (1 + 1e-3 * special.j0(x[:, 1] * x[:, 0]))
    assert pellucid.formula(None, x, y, effort=0.05).score.r2 > 0.999
