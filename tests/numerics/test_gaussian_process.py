import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from sklearn import gaussian_process

from pellucid.numerics.gaussian_process import GaussianProcess, Matern


@pytest.fixture
def table(rng):
    x = rng.normal(size=(60, 3))
    return x, np.sin(2 * x[:, 0]) + 0.1 * rng.normal(size=60), rng.uniform(0.5, 2, 60)


def test_predictions_and_left_out_residuals_match_refits_by_scikit_learn(table):
    (x, y, weights), kernel = table, Matern(np.array([1, 0.5, 0.2]), 0.05)

    def refit(rows):
        theirs = gaussian_process.kernels.Matern(1 / kernel.scales, "fixed", nu=1.5)
        return gaussian_process.GaussianProcessRegressor(theirs, alpha=0.05 / weights[rows]).fit(x[rows], y[rows])

    process, units = GaussianProcess(kernel, x, y, weights), np.maximum(np.arange(60) - 4, 0)
    assert_allclose(process.predict(x + 0.3), refit(slice(None)).predict(x + 0.3))
    for out in (units == 0, units == 7):
        assert_allclose(process.left_out(units)[out], y[out] - refit(~out).predict(x[out]))


def test_the_slopes_of_the_likelihood_match_differences(table):
    def deviance(logs):
        return Matern(np.exp(logs[:-1]), np.exp(logs[-1])).deviance(*table)

    logs = np.array([0, -1, -2, -3.0])
    assert_allclose(deviance(logs)[1], approx_fprime(logs, lambda each: deviance(each)[0]), rtol=1e-4)


def test_an_idle_input_gets_a_long_scale(table):
    scales = Matern.likeliest(*table).scales
    assert scales[0] > 5 * scales[1:].max()
