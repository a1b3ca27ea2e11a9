import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Lasso, LinearRegression
from sklearn.neighbors import KNeighborsRegressor

import pellucid
from pellucid.numerics.scores import rms


def test_suggested_runs_cut_a_networks_real_error_more_than_random_ones(rng):
    def truth(x):
        return np.sin(2 * x[:, 0]) + x[:, 0] * x[:, 1]

    def fitted(x):
        y = truth(x) + 0.02 * rng.normal(size=len(x))
        return pellucid.fit(x, y, hidden=[6], weight_decay=0.001), y

    new, ratios = rng.uniform(-1.5, 1.5, (1000, 2)), []
    for _ in range(6):
        x = rng.uniform(-1.5, 1.5, (25, 2))
        model, y = fitted(x)
        added = pellucid.smoother(model, x, y).suggest(10).to_numpy(), rng.uniform(-1.5, 1.5, (10, 2))
        chosen, random = (rms(fitted(np.r_[x, runs])[0].predict(new) - truth(new)) for runs in added)
        ratios.append(chosen / random)
    assert np.exp(np.log(ratios).mean()) < 0.85


def test_a_line_is_best_measured_at_its_two_ends(rng):
    x = np.linspace(0, 1, 20)[:, None]
    y = x[:, 0] + 0.1 * rng.normal(size=20)
    assert sorted(pellucid.smoother(LinearRegression().fit(x, y), x, y).suggest(4)["x0"]) == [0, 0, 1, 1]


@pytest.mark.parametrize(
    "model",
    [
        KernelRidge(0.1, kernel="rbf"),
        GaussianProcessRegressor(RBF() + WhiteKernel(0.1), optimizer=None),
        KNeighborsRegressor(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_regressors_covariance_holds_its_variances(rng, model):
    x, y, new = rng.normal(size=(30, 2)), rng.normal(size=30), rng.normal(size=(20, 2))
    kernels = pellucid.smoother(model.fit(x, y), x, y).kernels
    assert_allclose(kernels.covariance(new).diagonal(), kernels.variance(new), atol=1e-9)
    assert np.linalg.eigvalsh(kernels.covariance(new)).min() > -1e-9


@pytest.mark.parametrize(("rows", "tolerance"), [(30, 1e-4), (150, 0.6)])
def test_the_covariance_by_retraining_is_near_the_exact_one(rng, rows, tolerance):
    x, y, new = rng.normal(size=(rows, 1)), rng.normal(size=rows), rng.normal(size=(5, 1))
    found, exact = (
        pellucid.smoother(each.fit(x, y), x, y).kernels.covariance(new) for each in (Lasso(1e-9), LinearRegression())
    )
    assert rms(found - exact) < tolerance * rms(exact)


@pytest.fixture(scope="module")
def trials():
    rng = np.random.default_rng(0)
    metal = rng.choice(["tin", "zinc", "lead"], 80, p=[0.6, 0.34, 0.06])
    X = pd.DataFrame({"speed": rng.uniform(1, 5, 80), "metal": metal, "load": rng.choice([10, 20, 40], 80)})
    y = pd.DataFrame({"wear": X.speed * X.load / 40 + (metal == "lead"), "heat": np.sqrt(X.speed)})
    y += 0.05 * rng.normal(size=y.shape)
    return pellucid.smoother(pellucid.fit(X, y, hidden=[3]), X, y)


def test_runs_come_back_as_rows_of_the_users_table(trials):
    for found in (trials, trials["wear"]):
        runs = found.suggest(8)
        assert (list(runs.columns), list(runs.index)) == (["speed", "metal", "load"], list(range(1, 9)))
        assert "lead" in set(runs.metal) <= {"tin", "zinc", "lead"}
        assert set(runs.load) <= {10, 20, 40}
        assert not found.outside(runs).any()
        assert runs[:3].equals(found.suggest(3))


@pytest.mark.parametrize("metal", ["tin", "lead"])
def test_inputs_can_be_fixed_or_limited(trials, metal):
    runs = trials["wear"].suggest(5, at={"metal": metal, "Speed": (2, 3), "load": 25})
    assert (set(runs.metal), set(runs.load)) == ({metal}, {25})
    assert runs.speed.between(2, 3).all()


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"count": 0}, "whole number"), ({"count": 2.5}, "whole number"), ({"at": [1]}, "not a dict"),
        ({"at": {"sped": 1}}, "Did you mean 'speed'"), ({"at": {"metal": "gold"}}, "Use one of"),
        ({"at": {"metal": ("tin", "zinc")}}, "one of its labels"), ({"at": {"load": (3, 1)}}, "low, high"),
        ({"at": {"load": "heavy"}}, "a number"), ({"at": {"load": None}}, "a number"), ({"seed": -1}, "seed"),
    ],
)  # fmt: skip
def test_bad_requests_name_the_remedy(trials, options, remedy):
    with pytest.raises(pellucid.PellucidError, match=remedy):
        trials.suggest(**{"count": 2} | options)
