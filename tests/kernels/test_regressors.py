import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Lasso, LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut, LeaveOneOut, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import pellucid
from pellucid import LocalRegression

LINEAR = {
    "line": LinearRegression(),
    "ridge": Ridge(3.0, fit_intercept=False),
    "polynomial": make_pipeline(PolynomialFeatures(3), Ridge(0.1)),
    "splines": make_pipeline(SplineTransformer(), LinearRegression()),
    "radial basis": make_pipeline(Nystroem(n_components=8, random_state=0), Ridge(0.1)),
    "kernel ridge": KernelRidge(0.3, kernel="rbf"),
    "process": GaussianProcessRegressor(RBF() + WhiteKernel(0.1), optimizer=None, normalize_y=True),
    "neighbours": make_pipeline(StandardScaler(), KNeighborsRegressor(4, weights="distance")),
    "Nadaraya-Watson": LocalRegression(0, 0.4),
    "local linear": LocalRegression(1, 0.6),
}


@pytest.fixture
def table(rng):
    x = rng.normal(size=(40, 2))
    return x, np.sin(x[:, 0]) + x[:, 1] + 0.1 * rng.normal(size=40), rng.normal(size=(5, 2))


@pytest.mark.parametrize("name", LINEAR)
def test_closed_forms_match_real_refits(table, name):
    x, y, new = table
    model = clone(LINEAR[name]).fit(x, y)
    found = pellucid.smoother(model, x, y)
    moved = clone(model).fit(x, y + (np.arange(40) == 7)).predict(new) - model.predict(new)
    assert found.method == "closed form"
    assert_allclose(found.kernel(new)[:, 7], moved, atol=1e-6)
    assert_allclose(found.leverage, found.matrix().diagonal(), atol=1e-9)
    assert np.isfinite(found.interval(new)).all()


@pytest.mark.parametrize("model", [Ridge(5.0), KernelRidge(2.0, kernel="rbf"), LocalRegression(1, 0.7)], ids=str)
def test_weights_count_as_the_model_counted_them(table, rng, model):
    x, y, new = table
    weights = rng.uniform(1, 9, 40)
    found = pellucid.smoother(model.fit(x, y, sample_weight=weights), x, y, sample_weight=weights)
    assert found.method == "closed form"
    assert_allclose(found.kernel(new) @ y, model.predict(new), atol=1e-8)


@pytest.mark.parametrize("kind", [DecisionTreeRegressor, RandomForestRegressor, ExtraTreesRegressor])
def test_trees_are_weighted_means_of_their_rows(table, kind):
    x, y, new = table
    model = kind(random_state=0, **({} if kind is DecisionTreeRegressor else {"n_estimators": 8})).fit(x, y)
    found = pellucid.smoother(model, x, y)
    assert found.method == "closed form"
    assert_allclose(found.kernel(new) @ y, model.predict(new))
    assert found.loo.rmse > 0.2  # though the residuals may all be zero


@pytest.mark.parametrize("name", ["polynomial", "kernel ridge"])
def test_leaving_out_matches_real_refits(table, name):
    x, y, _ = table
    model, groups = clone(LINEAR[name]).fit(x, y), np.arange(40) % 3
    truth = y - cross_val_predict(model, x, y, cv=LeaveOneOut())
    assert_allclose(pellucid.smoother(model, x, y).loo_residuals, truth, atol=1e-7)
    truth = y - cross_val_predict(model, x, y, groups=groups, cv=LeaveOneGroupOut())
    assert_allclose(pellucid.smoother(model, x, y, groups=groups).loo_residuals, truth, atol=1e-5)


def test_any_regressor_or_training_function_can_be_perturbed(table):
    x, y, new = table
    frame, exact = pd.DataFrame(x, columns=["a", "b"]), pellucid.smoother(LinearRegression().fit(x, y), x, y)
    searched = GridSearchCV(Lasso(tol=1e-12), {"alpha": [1e-9]}, cv=2).fit(frame, y)
    own = pellucid.smoother(None, x, y, train=lambda a, b: LinearRegression().fit(a, b).predict, n_jobs=2)
    for found in (pellucid.smoother(searched, frame[["b", "a"]], y), own):
        assert (found.method, found.rows) == ("perturb", "training")
        assert_allclose(found.kernel(new), exact.kernel(new), atol=1e-6)
        assert found.dof == pytest.approx(3)


def test_rows_that_a_regressor_never_saw_are_noticed(table):
    x, y, _ = table
    model = DecisionTreeRegressor().fit(x[:20], y[:20])
    found = pellucid.smoother(model, x[20:], y[20:])
    assert (found.rows, found.rests_on_rows) == ("unknown", False)
    assert_allclose(found.loo_residuals, y[20:] - model.predict(x[20:]))


def test_influence_is_the_textbook_one_for_a_line(table):
    x, y, _ = table
    x, y = x[:30], x[:30, 1] + y[:30] / 10 + 2 * (np.arange(30) == 5)
    found = pellucid.smoother(LinearRegression().fit(x, y), x, y)
    design = np.c_[np.ones(30), x]
    hat = design @ np.linalg.pinv(design)
    residuals, slack = y - hat @ y, 1 - hat.diagonal()
    variance = residuals @ residuals / 27
    influence = found.influence()
    assert_allclose(influence["cook"], residuals**2 * (1 - slack) / (3 * variance * slack**2), rtol=1e-6)
    external = np.sqrt((27 * variance - residuals**2 / slack) / 26)
    assert_allclose(influence["studentised"], residuals / external / np.sqrt(slack), rtol=1e-6)
    assert influence.index[influence["outlier"]].tolist() == [5]
    assert_allclose(found.degrees_of_freedom(), 3)
    assert found.gcv == pytest.approx(np.sqrt(np.mean(residuals**2)) / 0.9)


def test_the_shape_of_a_kernel_is_its_window(rng):
    x = rng.uniform(-1, 1, (2000, 2)) * [1, 50]
    y = x[:, 0] ** 2 + 0.05 * rng.normal(size=2000)
    found = pellucid.smoother(LocalRegression(0, 0.3).fit(x, y), x, y)
    shape = found.shape([[0, 0]]).iloc[0]
    assert_allclose(shape[["width in x0", "width in x1"]], 0.3 * x.std(0) / np.sqrt(2), rtol=0.15)
    assert (shape["negative share"], shape["elongation"]) == pytest.approx((0, 1), abs=0.25)
    bias, variance = found.bias_variance([[0, 0]]).iloc[0]
    assert bias == pytest.approx((0.3 * x[:, 0].std()) ** 2, rel=0.4)
    assert variance == pytest.approx(found.noise([[0, 0]])[0] ** 2 / shape["effective rows"], rel=0.3)


def test_out_of_range_is_judged_on_all_inputs_jointly(rng):
    x = rng.normal(size=(1500, 1)) + 0.1 * rng.normal(size=(1500, 2))
    found = pellucid.smoother(LinearRegression().fit(x[:500], x[:500, 0]), x[:500], x[:500, 0])
    assert found.outside([[1, 1], [1, -1], [9, 9], [np.nan, 0]]).tolist() == [False, True, True, True]
    assert found.outside(x[500:]).mean() < 0.03


def test_refits_and_predictions_get_the_users_own_dtypes_and_labels(rng):
    X = pd.DataFrame(
        {
            "metal": pd.Categorical(rng.choice(["steel", "brass"], 30), ["steel", "brass", "lead"], ordered=True),
            "finish": rng.choice([" Rough  cut", "smooth", "Smooth"], 30),
            "cylinders": pd.Categorical(rng.choice([4, 6], 30)),
            "on": rng.random(30) < 0.5,
            "count": rng.integers(9, size=30),
            "a": rng.normal(size=30).astype("f"),
        }
    )
    seen = []

    def train(table, y):
        seen.append(table)
        return lambda rows: seen.append(rows) or np.full(len(rows), y.mean())

    pellucid.smoother(None, X, rng.normal(size=30), train=train).interval(X[:5].assign(count=20))
    pd.testing.assert_frame_equal(seen[0], X)
    assert all(table.dtypes.equals(X.dtypes) and set(table["finish"]) <= set(X["finish"]) for table in seen)
    assert any((table["count"] == 20).all() for table in seen)
