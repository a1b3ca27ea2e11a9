import numpy as np
import pytest
import sympy as sp

import pellucid

KINKS = (sp.Min, sp.Max, sp.Abs, sp.Piecewise)
LAWS = {
    "capped": lambda x: np.minimum(0.7 * x**2, 30),
    "threshold": lambda x: 2.2 * np.maximum(x - 3.6, 0),
    "jump": lambda x: np.where(x < 6.2, 1.3 * x, 14 - 0.3 * x),
}


@pytest.mark.parametrize("name", LAWS)
def test_a_regime_is_stated_as_one_and_holds_beyond_the_rows(rng, name):
    x, wider = rng.uniform(1, 10, 200), np.array([0.9, 2, 5, 8, 10.4])
    law = pellucid.formula(None, x, LAWS[name](x) + 0.03 * rng.normal(size=200), effort=0.25)
    assert law.sympy().has(*KINKS)
    assert len(law.constants) <= 4
    np.testing.assert_allclose(law.predict(wider), LAWS[name](wider), atol=0.06)


def test_a_smooth_law_gains_no_kink_and_smooth_allows_none(rng):
    x, noise = rng.uniform(1, 10, 200), 0.03 * rng.normal(size=200)
    assert not pellucid.formula(None, x, 9 * np.tanh(x / 3) + noise, effort=0.25).sympy().has(*KINKS)
    assert not pellucid.formula(None, x, LAWS["capped"](x) + noise, smooth=True, effort=0.2).sympy().has(*KINKS)
