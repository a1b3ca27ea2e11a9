import numpy as np
import pandas as pd
import pytest

import pellucid
from pellucid.formulas.constants import Problem
from pellucid.formulas.uncertainty import Design, design_of


def family(labels, rows, seed=0):
    """The top differs by label, and the rate is shared."""
    rng = np.random.default_rng(seed)
    tops = pd.Series(rng.uniform(5, 15, labels), [f"batch {number}" for number in range(labels)])
    X = pd.DataFrame({"t": rng.uniform(0.2, 6, labels * rows), "batch": np.repeat(tops.index, rows)})
    y = tops[X["batch"]].to_numpy() * np.exp(-0.43 * X["t"]) + 0.02 * rng.normal(size=len(X))
    return X, y.rename("left"), tops


@pytest.fixture(scope="module")
def decay():
    X, y, tops = family(5, 20)
    return pellucid.formula(None, X, y), X, tops


def test_one_form_is_found_with_only_the_constant_that_differs_by_label(decay):
    law, _, tops = decay
    (name,) = law.form.labelled
    assert len(law.constants) == 6
    np.testing.assert_allclose(law.constants["value"][[f"{name}[{label}]" for label in tops.index]], tops, rtol=0.01)


def test_a_new_label_gets_an_interval_that_spans_the_others(decay):
    law, _, tops = decay
    with pytest.warns(pellucid.RangeWarning):
        lower, upper = law.interval(pd.DataFrame({"t": [1.0], "batch": ["unseen"]}))
    assert lower[0] < tops.min() * np.exp(-0.43) < tops.max() * np.exp(-0.43) < upper[0]


def test_it_reopens_with_its_table(decay, tmp_path):
    law, X, _ = decay
    law.save(tmp_path / "law.json")
    again = pellucid.load_formula(tmp_path / "law.json")
    assert str(again) == str(law)
    np.testing.assert_allclose(again.interval(X), law.interval(X))


def test_the_baseline_label_does_not_change_the_predictions(decay):
    law, X, _ = decay
    renamed = X.replace({"batch 0": "zz"})
    other = pellucid.formula(None, renamed[::-1], family(5, 20)[1][::-1])
    np.testing.assert_allclose(other.predict(renamed), law.predict(X), atol=1e-3)


def test_many_numbered_labels_have_the_error_bars_of_a_dense_decomposition():
    X, y, _ = family(90, 8)
    X["batch"] = X["batch"].str[6:].astype(int)
    law = pellucid.formula(None, X, y, by="batch")
    assert law.form.is_sparse
    assert len(law.constants) == 91
    problem = Problem(law.task.x, law.inputs, law.task.targets, np.ones(len(y)))
    dense = Design.of(problem.linearise(law.form, list(law.form.constants))[1].toarray() * problem.size)
    np.testing.assert_allclose(design_of(law.form, problem).unit_errors, dense.unit_errors, rtol=1e-6)


def test_an_unknown_label_column_is_refused():
    X, y, _ = family(3, 8)
    with pytest.raises(pellucid.PellucidError, match="'lot'"):
        pellucid.formula(None, X, y, by="lot")


def test_exact_rows_get_a_table_and_no_indicators():
    X, _, tops = family(4, 12)
    law = pellucid.formula(None, X, tops[X["batch"]].to_numpy() * X["t"] ** 2)
    np.testing.assert_allclose(law.constants["value"], tops)
    assert "±" not in str(law)
