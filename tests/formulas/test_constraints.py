import numpy as np
import pandas as pd
import pytest

import pellucid
from pellucid.checks import has
from pellucid.expressions.parser import parse
from pellucid.formulas.constraints.requirements import Requirements
from pellucid.formulas.form import Form
from pellucid.formulas.intake import tasks

X = pd.DataFrame({"x": np.linspace(1, 8, 30)})
GRID = pd.DataFrame({"x": np.linspace(1, 8, 5000)})


def measured(values, noise=0.05):
    return (values + noise * np.random.default_rng(0).normal(size=len(values))).rename("y")


@pytest.mark.parametrize(
    ("text", "shape", "holds"),
    [
        ("x/(1 + x)", {"x": ["increasing", "concave"], "y": (0, 1)}, True),
        ("x/(1 + x)", {"x": {0: 0, np.inf: 1}}, True),
        ("x/(1 + x)", {"x": "convex"}, False),
        ("x - 0.01*tanh(5000*(x - 4.00007))", {"x": "increasing"}, False),  # a dip that samples would miss
        ("x*(20 - x)", {"x": "increasing"}, True),
        ("x*(20 - x)", {"x": ["increasing", (0, 12)]}, False),
        ("abs(x - 3)", {"x": "convex", "y": "positive"}, True),
        ("min(x, 3)", {"x": "convex"}, False),
    ],
)
def test_a_shape_is_proven_only_where_it_holds(text, shape, holds):
    (task,) = tasks(None, X, measured(X.x), "auto", 0)
    assert Requirements.of(shape, task).are_met(Form(parse(text, ["x"]), {})) is holds


def test_the_formula_has_the_shape_throughout():
    y = measured(5 * np.tanh(X.x / 2) - 0.02 * X.x)
    law = pellucid.formula(None, X, y, shape={"x": ["increasing", "concave", {0: 0}]}, effort=0.3)
    values = law.predict(GRID)
    assert np.diff(values).min() > -1e-12
    assert np.diff(values, 2).max() < 1e-12
    assert law.form.values(np.zeros((1, 1)), law.inputs) == pytest.approx(0, abs=1e-9)
    assert law.score.rmse < 0.08


def test_rows_that_contradict_the_shape_are_reported():
    law = pellucid.formula(None, X, measured(X.x * (9 - X.x)), shape={"x": "increasing"}, effort=0.3)
    assert np.diff(law.predict(GRID)).min() > -1e-12
    assert has(law.checks, "shape contradicted")


@pytest.mark.parametrize(
    "shape", ["increasing", {"z": "convex"}, {"x": "rising"}, {"y": (3, 1)}, {"x": ["increasing", "decreasing"]}]
)
def test_a_faulty_shape_is_refused(shape):
    with pytest.raises(pellucid.PellucidError, match="shape"):
        pellucid.formula(None, X, measured(X.x), shape=shape)


def test_a_start_and_a_limit_are_both_met():
    y = measured(5 + 30 * np.exp(-0.4 * X.x))
    law = pellucid.formula(None, X, y, shape={"x": ["decreasing", {0: 35, np.inf: 5}]}, effort=0.1)
    np.testing.assert_allclose(law.form.values(np.array([[0], [1e12]]), law.inputs), [35, 5])
    assert law.score.rmse < 0.08


def test_a_shape_is_proven_for_each_label():
    rows = pd.concat([X.assign(lot="a"), X.assign(lot="b")], ignore_index=True)
    y = measured(rows["lot"].map({"a": 2, "b": 5}) * rows.x / (1 + rows.x))
    assert pellucid.formula(None, rows, y, form="V[lot]*x/(K + x)", shape={"x": "increasing"}).score.r2 > 0.99
    with pytest.raises(pellucid.PellucidError, match="not shown to be"):
        pellucid.formula(None, rows, y * np.repeat([1, -1], 30), form="V[lot]*x/(K + x)", shape={"x": "increasing"})
