import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from pellucid.numerics.error_model import EVEN, ErrorModel, Observations, likeliest

MEAN = np.geomspace(1, 300, 400)


def chosen(y):
    return likeliest(Observations(y, np.ones(len(y))), MEAN, len(y) - 2)


@pytest.mark.parametrize("power", [0, 0.5, 1])
def test_the_growth_of_the_noise_is_found(rng, power):
    found = chosen(MEAN + 0.1 * MEAN**power * rng.normal(size=400))
    assert (found.errors.power, found.errors.heavy, found.slips.sum()) == (power, False, 0)


def test_one_negative_row_leaves_the_noise_proportional(rng):
    y = MEAN * (1 + 0.3 * rng.normal(size=400))
    y[7] = -0.05
    assert chosen(y).errors.power == 1


def test_heavy_tails_are_told_from_slips(rng):
    assert chosen(MEAN + rng.standard_t(3, 400)).errors.heavy
    y = MEAN + rng.normal(size=400)
    y[[5, 200, 333]] *= [100, 10, -1]
    found = chosen(y)
    assert np.flatnonzero(found.slips).tolist() == [5, 200, 333]
    assert found.errors == EVEN


@given(st.sampled_from([0.5, 1.0]), st.floats(1e-3, 10), st.floats(-1e6, 1e6))
def test_the_steadied_scale_has_an_inverse(power, floor, value):
    errors = ErrorModel(power, floor)
    assert errors.restored(errors.steadied(np.array([value])))[0] == pytest.approx(value, rel=1e-9, abs=1e-9)


def test_reweighting_censored_rows_reaches_the_likeliest_level(rng):
    y = rng.normal(1, 1, 300)
    below = y < 0.8
    rows, level = Observations(np.maximum(y, 0.8), np.ones(300), -below.astype(np.int8)), 2.0
    for _ in range(30):
        step = EVEN.working(rows, np.full(300, level), np.zeros(300, bool))
        level = np.average(step.targets, weights=step.weights)

    def nats(at):
        return -stats.norm.logpdf(y[~below], *at).sum() - below.sum() * stats.norm.logcdf(0.8, *at)

    assert level == pytest.approx(optimize.minimize(nats, [1, 1], method="Nelder-Mead").x[0], abs=0.01)
