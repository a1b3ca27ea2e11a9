import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog

import pellucid
from pellucid.data.dataset import dataset
from pellucid.data.series import find_series
from pellucid.expressions.parser import parse
from pellucid.formulas.constants import Problem
from pellucid.formulas.form import Form
from pellucid.formulas.identities import identities
from pellucid.formulas.limits import limits_for
from pellucid.formulas.support import formula_of
from pellucid.formulas.task import Finding, Task
from pellucid.formulas.tolerance.choice import meet
from pellucid.formulas.tolerance.minimax import minimax


@pytest.fixture(scope="module")
def simulator():
    grid = pd.DataFrame([(a, b) for a in np.linspace(0.1, 1, 20) for b in np.linspace(1, 2, 15)], columns=["a", "b"])
    return Task(None, dataset(grid, np.exp(grid["a"]) / (1 + grid["b"])), "y", "data")


def held_to(task, tolerance):
    allowed = limits_for(tolerance, "y", task.targets)
    return formula_of(task, meet(task, Finding(Form(parse("0"), {})), allowed, bool, True)), allowed


@pytest.mark.parametrize("tolerance", [0.02, "0.3%", "0.1% of range", {"y": 1e-3}])
def test_the_worst_error_meets_the_tolerance_in_print_too(simulator, tolerance):
    law, allowed = held_to(simulator, tolerance)
    for form in (law.form, Form(law.printed, {})):
        assert (np.abs(form.values(simulator.x, law.inputs) - simulator.targets) <= allowed).all()
    assert "approximation error" in " ".join(law.checks)


def test_a_looser_tolerance_gives_a_shorter_formula_and_an_impossible_one_says_so(simulator):
    assert len(held_to(simulator, 0.05)[0].constants) < len(held_to(simulator, 1e-3)[0].constants)
    law, _ = held_to(simulator, 1e-18)
    assert "no formula found meets it" in law.checks[0]
    assert law.score.worst < 1e-4


@pytest.mark.parametrize("tolerance", [0, -1, "small", "1e%", float("nan"), True])
def test_a_bad_tolerance_is_refused(simulator, tolerance):
    with pytest.raises(pellucid.PellucidError, match="1% of range"):
        limits_for(tolerance, "y", simulator.targets)


def test_minimax_matches_one_whole_linear_program(simulator):
    x, y = simulator.x, simulator.targets
    form = minimax(Form(parse("p + q*a + r*b"), dict.fromkeys("pqr", 0.0)), Problem(x, "ab", y, y * 0 + 1), y * 0 + 1)
    design = np.c_[np.ones(len(y)), x]
    whole = linprog(
        [0, 0, 0, 1], np.c_[np.r_[design, -design], -np.ones(2 * len(y))], np.r_[y, -y], bounds=(None, None)
    )
    assert np.abs(form.values(x, "ab") - y).max() == pytest.approx(whole.fun, rel=1e-3)


def test_identities_among_outputs_are_found_and_not_invented(rng):
    shares = rng.dirichlet(np.ones(3), 50)
    y = np.c_[shares, 1e4 * rng.normal(size=50), 2.5 * shares[:, 0]].round(9)
    found = list(identities(["CO", "H2", "N2", "duty", "C"], y, y + np.array([0.01, 0, 0, 0, 0])))
    assert found[0] == "The outputs obey CO + H2 + N2 = 1. Their formulas break that by up to 0.01."
    assert any("-2.5*CO + C = 0" in sentence for sentence in found)
    assert not list(identities(list("abc"), shares + 1e-3 * rng.normal(size=(50, 3)), shares))


def test_series_are_rows_equal_in_all_inputs_but_one(rng):
    mixes = np.repeat(rng.normal(size=(20, 2)), 4, axis=0)
    series = find_series(dataset({"a": mixes[:, 0], "age": rng.normal(size=80), "b": mixes[:, 1]}, rng.normal(size=80)))
    assert (series.along, series.count) == ("age", 20)
    assert find_series(dataset(rng.normal(size=(80, 3)), rng.normal(size=80))) is None


def test_an_uneven_error_is_placed(rng):
    x = rng.uniform(0, 4, 300)
    law = pellucid.fit_form("a*x0", x, x + rng.normal(size=300) * np.where(x > 3, 1, 0.1))
    assert any("uneven" in check and f"to {x.max():.4g}" in check for check in law.checks)


def test_the_band_spans_forms_that_the_rows_cannot_tell_apart(rng):
    x = rng.uniform(1, 2, 30)
    task = Task(None, dataset(x, np.sqrt(x) + 0.05 * rng.normal(size=30)), "y", "data")
    line, root = (Form(parse(text), {"a": 1.0, "b": 0.5}) for text in ("a + b*x0", "a*x0**b"))
    alone, searched = (formula_of(task, Finding(line, rivals=others)) for others in (None, (root,)))
    lower, upper = searched.interval([1.0, 2.0], kind="mean")
    assert (upper - lower > 1.05 * np.diff(alone.interval([1.0, 2.0], kind="mean"), axis=0)).all()
    assert any("about as well" in check for check in searched.checks)


@pytest.fixture(scope="module")
def laws():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"T (°C)": rng.uniform(1, 2, 80), "=cmd()": rng.choice(["steel", "brass"], 80)})
    first = X["T (°C)"] ** 2 + (X["=cmd()"] == "steel") + 0.05 * rng.normal(size=80)
    y = pd.DataFrame({"p": first, "q": 9 - first})
    return pellucid.taylor(pellucid.fit(X, y, hidden=[3]), X, y), X


def test_a_saved_formula_loads_back_whole(laws, tmp_path):
    before, X = laws
    before.save(tmp_path / "laws.json")
    pellucid.load_formula(tmp_path / "laws.json").save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text() == (tmp_path / "laws.json").read_text()
    after = pickle.loads(pickle.dumps(pellucid.load_formula(tmp_path / "laws.json")))
    assert (str(after), after.checks, after.sympy()) == (str(before), before.checks, before.sympy())
    assert_array_equal(after.predict(X), before.predict(X))
    assert_allclose(after.interval(X), before.interval(X), rtol=1e-14)
    assert after.constants.equals(before.constants)
    assert list(map(str, after["p"].candidates)) == list(map(str, before["p"].candidates))
    with pytest.raises(pellucid.PellucidError, match="does not hold its rows"):
        after["p"].kernel()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:200], "not a saved formula"),
        (lambda text: "[" * 10**5, "not a saved formula"),
        (lambda text: text.replace('"form": "', '"form": "open(1) + '), "not a saved formula"),
        (lambda text: json.dumps(json.loads(text) | {"format": 3}), "Upgrade"),
    ],
)
def test_a_damaged_or_later_file_is_refused(laws, tmp_path, damage, message):
    laws[0]["p"].save(tmp_path / "law.json")
    (tmp_path / "law.json").write_text(damage((tmp_path / "law.json").read_text()))
    with pytest.raises(pellucid.PellucidError, match=message):
        pellucid.load_formula(tmp_path / "law.json")
