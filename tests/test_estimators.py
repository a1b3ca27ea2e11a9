import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import pellucid
from pellucid import FormulaRegressor, NetworkRegressor, PellucidError
from pellucid.expressions.parser import parse
from pellucid.expressions.printing import text
from pellucid.formulas.form import Form

SMALL = {
    "network": NetworkRegressor([3], weight_decay=0.01),
    "polynomial": FormulaRegressor(method="polynomial", order=2, hidden=[3]),
    "form": FormulaRegressor("a*u*v + b"),
}
each_estimator = pytest.mark.parametrize("estimator", SMALL.values(), ids=SMALL)


def generated(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(1, 2, (rows, 3)), columns=["idle", "u", "v"])
    return X, (3.3 * X.u * X.v + 1.4 + rng.normal(0, 0.1, rows)).rename("w")


@pytest.mark.parametrize(
    "estimator",
    [NetworkRegressor([1], weight_decay=0.1), FormulaRegressor(method="polynomial", order=1, hidden=[1])],
    ids=["network", "formula"],
)
@pytest.mark.filterwarnings("ignore::pellucid.RangeWarning")
def test_scikit_learns_checks(estimator):
    results = check_estimator(estimator, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 50


@each_estimator
def test_intervals_cover_new_rows_and_survive_pickling(estimator):
    X, y = generated(1000, seed=1)
    lower, upper = estimator.fit(*generated(150)).predict_interval(X, level=0.9)
    assert np.mean((lower < y) & (y < upper)) == pytest.approx(0.9, abs=0.06)
    assert_allclose(pickle.loads(pickle.dumps(estimator)).predict_interval(X, level=0.9), (lower, upper))


@each_estimator
def test_several_outputs_from_polars(estimator):
    polars = pytest.importorskip("polars")
    X, y = generated(60)
    X, both = polars.DataFrame(X.to_dict("list")), polars.DataFrame({"w": y.tolist(), "minus": (-y).tolist()})
    assert estimator.fit(X, both).score(X, both) > 0.98
    assert estimator.predict_interval(X)[0].shape == (60, 2)
    assert list(getattr(estimator, "formula_", None) or estimator.model_.outputs) == ["w", "minus"]


@each_estimator
def test_rows_of_weight_zero_do_not_count(estimator):
    X, y = generated(80)
    spoiled = estimator.fit(X, y.where(y.index < 60, -30), sample_weight=y.index < 60).predict(X[:60])
    assert_allclose(spoiled, estimator.fit(X[:60], y[:60]).predict(X[:60]))


def test_the_search_finds_the_law_whatever_the_order_of_the_rows():
    X, y = generated(100)
    estimator = FormulaRegressor(hidden=[3], effort=0.05)
    found = estimator.fit(X, y).formula_
    assert found.used_inputs == ("u", "v")
    assert_allclose(sorted(found.constants.value), [1.4, 3.3], rtol=0.1)
    assert found.kernel().index.equals(X.index)
    assert_array_equal(found.predict(X), estimator.fit(X[::-1], y[::-1]).predict(X))


@pytest.mark.parametrize("noise", [0, 0.001])
def test_an_evident_law_leaves_the_network_until_it_is_asked_for(noise):
    X, _ = generated(250)
    y = (3.3 * X.u / X.v + np.random.default_rng(1).normal(0, noise, len(X))).rename("w")
    estimator = pickle.loads(pickle.dumps(FormulaRegressor().fit(X, y)))
    assert text(estimator.formula_.expression) == "c0*u/v"
    assert estimator.score(X, y) > 0.9999
    assert "model_" not in vars(estimator)


@pytest.mark.parametrize("law", ["-3*u**2/(4*pi*v)", "0.023*u**0.8*v**0.4", "idle**3/sqrt(v)", "v*abs(idle)", "u"])
def test_power_laws_of_any_sign(law):
    X = generated(50)[0] - [1.5, 0, 0]
    y = Form(parse(law), {}).values(X.to_numpy(), list(X))
    assert str(FormulaRegressor().fit(X, y).formula_) == f"y = {law}"


def test_the_late_network_is_that_of_the_last_fit():
    X, _ = generated(20)
    estimator = FormulaRegressor()
    assert not hasattr(estimator, "model_")
    for y in (X.u * X.v, -X.u):
        assert pellucid.load(estimator.fit(X, y)) is estimator.model_
        assert_allclose(estimator.model_.predict(X), y, atol=0.1)


def test_an_outlier_is_left_out_of_an_evident_law():
    X, _ = generated(250)
    y = 3.3 * X.u / X.v + np.random.default_rng(1).normal(0, 0.001, len(X)) + 0.2 * (X.index == 7)
    law = FormulaRegressor().fit(X, y).formula_
    assert law.constants.value.tolist() == pytest.approx([3.3], abs=3e-4)
    assert any("leaves out 1 row far from the formula: 7." in check for check in law.checks)


def test_groups_do_not_make_the_order_of_the_rows_count():
    X, y = generated(60)
    groups, estimator = X.index // 4, NetworkRegressor([2])
    forwards = estimator.fit(X, y, groups=groups).predict(X)
    assert_array_equal(forwards, estimator.fit(X[::-1], y[::-1], groups=groups[::-1]).predict(X))


@pytest.mark.parametrize("options", [{"device": "tpu"}, {"n_jobs": 0}, {"hidden": [0]}, {"functions": 3}])
def test_bad_options_are_refused_even_where_no_network_is_needed(options):
    X, _ = generated(20)
    estimator = FormulaRegressor(**options)
    with pytest.raises(PellucidError, match=next(iter(options))):
        estimator.fit(X, X.u * X.v)
    with pytest.raises(NotFittedError):
        estimator.predict(X)


def test_repeated_rows_leave_the_network_at_the_minimum_of_its_own_cost():
    X, y = (pd.concat([part, part[:30], part[:10]]) for part in generated(60))
    estimator = NetworkRegressor([2], weight_decay=0.5).fit(X, y)
    assert pellucid.load(estimator) is estimator.model_
    assert estimator.smoother_.method == "hessian"
    assert estimator.smoother_.dof == pytest.approx(pellucid.smoother(estimator, X, y).dof)


def test_pipelines_cross_validation_and_grid_search():
    X, y = generated(80)
    pipeline = make_pipeline(StandardScaler(), NetworkRegressor([2]))
    search = GridSearchCV(pipeline, {"networkregressor__weight_decay": [1e3, 1e-2]}, cv=2).fit(X, y)
    assert search.best_params_ == {"networkregressor__weight_decay": 1e-2}
    assert cross_val_score(SMALL["form"], X, y, cv=3).min() > 0.98


def test_an_unknown_method_is_refused():
    with pytest.raises(PellucidError, match="search, polynomial"):
        FormulaRegressor(method="taylor").fit(*generated(20))


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (["tin", "lead", "zinc"], {}),
        ([7, 8, 9], {"by": "metal", "inputs": ["u"]}),
        (range(30), {"by": "metal"}),
        (["tin", "lead", "zinc"], {"form": "k[metal]*u**2"}),
    ],
)
def test_constants_differ_by_label(labels, options):
    X, _ = generated(240)
    scales = dict(zip(labels, np.random.default_rng(1).uniform(1, 9, len(labels)), strict=True))
    X["metal"] = np.resize(labels, len(X))
    y = X.metal.map(scales) * X.u**2 + np.random.default_rng(2).normal(0, 0.01, len(X))
    estimator = FormulaRegressor(**options).fit(X, y)
    assert_allclose(sorted(estimator.formula_.constants.value), sorted(scales.values()), rtol=0.01)
    assert_allclose(estimator.predict(X[::-1]), y[::-1], atol=0.05)
    assert ("idle" in estimator.formula_.inputs) == (not {"inputs", "form"} & set(options))


def test_a_shape_is_kept_or_refused():
    X, y = generated(60)
    law = FormulaRegressor(shape={"u": "decreasing"}, hidden=[2], effort=0.02).fit(X, y).formula_
    assert (np.diff(law.predict(X[:1].iloc[[0] * 9].assign(u=np.linspace(1.1, 1.9, 9)))) <= 0).all()
    with pytest.raises(PellucidError, match="takes no shape"):
        FormulaRegressor(method="polynomial", shape={"u": "increasing"}).fit(X, y)
