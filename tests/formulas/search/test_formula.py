"""The public call and the command, as users meet them."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import sympy
from joblib import parallel_config
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import pellucid
from pellucid.cli import app
from pellucid.data.dataset import dataset
from pellucid.expressions.parser import parse
from pellucid.expressions.printing import text
from pellucid.formulas import ladder
from pellucid.formulas.form import Form
from pellucid.formulas.pipeline import find
from pellucid.formulas.request import Request
from pellucid.formulas.search import compiling, proposer, space, tuning
from pellucid.formulas.task import Task
from pellucid.progress import listening

UNGUIDED = """
import numpy as np
from pellucid.data.dataset import dataset
from pellucid.formulas.pipeline import find
from pellucid.formulas.request import Request
from pellucid.formulas.task import Task
x = np.random.default_rng(0).uniform(1, 3, (60, 3))
y = np.maximum(x[:, 0] * x[:, 1], 4) + x[:, 2]
print(find(Task(None, dataset(x, y), "y", "data"), Request(effort=0.05)).form.numeric)
"""


def table(law, rows=200, **ranges):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: rng.uniform(*bounds, rows) for name, bounds in ranges.items()})
    return X, Form(parse(law), {}).values(X.to_numpy(), list(X))


def unguided(X, y, weights=None, **options):
    """The search with no network, which spares a test the time to fit one."""
    task = Task(None, dataset(X, y, weights), "y", "data")
    return find(task, Request(**options))


def guided(X, y, **options):
    return pellucid.formula(pellucid.fit(X, y, hidden=(8,)), X, y, **options)


@pytest.fixture(scope="module")
def velocities():
    X, y = table("(u + v)/(1 + u*v)", 300, u=(-0.8, 0.8), v=(-0.8, 0.8), idle=(0, 1))
    return pellucid.fit(X, y, hidden=(12,)), X, y


@pytest.mark.parametrize(
    ("law", "ranges"),
    [
        ("0.023*a**0.8*b**0.4", {"a": (1e4, 1e6), "b": (0.7, 160)}),
        ("a/sqrt(1 - b**2/c**2)", {"a": (1, 5), "b": (1, 2), "c": (3, 9)}),
        ("a*b + sin(a)", {"a": (-3, 3), "b": (-2, 2)}),
        ("sqrt(1 + x)", {"x": (-0.95, 3)}),
        ("2.5e-40*exp(-4100/T)", {"T": (300, 600)}),
        ("3e-200*a/b**2", {"a": (1e12, 5e12), "b": (1, 5)}),
        ("4.2*x/(x + 0.7)", {"x": (0.1, 5)}),
        ("a*erf(b)", {"a": (1, 3), "b": (-2, 2)}),
        ("asin(a*sin(b))", {"a": (0.1, 0.95), "b": (0, 3)}),
    ],
)
def test_exact_laws_come_back_as_written(law, ranges):
    found = unguided(*table(law, **ranges))
    assert str(found) == f"y = {text(parse(law))}"
    assert not found.approximate


def test_a_law_with_its_runners_up(velocities):
    found = pellucid.formula(*velocities)
    assert (str(found), found.used_inputs) == ("y = (u + v)/(1 + u*v)", ("u", "v"))
    scores = [candidate.score.r2 for candidate in found.candidates]
    assert len(scores) > 1
    assert scores == sorted(scores)
    assert found.candidates[-1] is found
    sizes = [candidate.form.size for candidate in found.candidates]
    assert sizes == sorted(set(sizes))
    assert all(candidate.used_inputs for candidate in found.candidates)


def test_a_loose_tolerance_is_met_by_a_shorter_formula(velocities):
    model, X, y = velocities
    found = pellucid.formula(model, X, y, tolerance=0.7)
    assert found.form.size < pellucid.formula(model, X, y).form.size
    assert np.abs(found.predict(X) - y).max() <= 0.7


def test_from_the_network_and_ranges_alone(velocities):
    found = pellucid.formula(velocities[0], {"u": (-0.7, 0.7), "v": (-0.7, 0.7), "idle": (0.1, 0.9)}, effort=0.25)
    assert (str(found), found.source) == ("y = (u + v)/(1 + u*v)", "network")


def test_ordinary_functions_only_where_an_input_changes_sign():
    x = np.concatenate([np.linspace(-3, -0.5, 40), np.linspace(0.5, 3, 40)])[:, None]
    found = unguided(x, np.log(np.abs(x[:, 0])))
    assert float(found.sympy().subs("x0", -2)) == pytest.approx(np.log(2))


def test_a_root_is_real_throughout_its_range_and_never_silent_outside(rng):
    X, y = table("sqrt(x + 1)", x=(-0.95, 3))
    found = pellucid.formula(pellucid.fit(X, y, hidden=(8,)), X, effort=0.25)
    assert np.isfinite(found.predict(rng.uniform(-0.95, 3, 10_000))).all()
    with pytest.warns(pellucid.RangeWarning):
        found.predict([-2.0])


def test_relative_noise_and_outliers(rng):
    X, clean = table("3.1*a**2.4/b", 400, a=(0.3, 9), b=(1, 4))
    y = clean * (1 + 0.02 * rng.normal(size=400))
    y[[5, 77, 300]] *= 2.5
    found = guided(X, y, effort=0.25)
    assert text(found.expression) == "c0*a**c1/b"
    assert_allclose(found.constants["value"], [3.1, 2.4], rtol=0.01)
    assert any("relative errors" in check for check in found.checks)
    assert any("5, 77 and 300" in check for check in found.checks)


def test_constant_and_yes_or_no_columns():
    X, _ = table("a", a=(0, 5), fixed=(1, 1), switch=(0, 1))
    X["switch"] = X["switch"].round()
    found = unguided(X, 2.2 * X["switch"] * X["a"] ** 2 + 1e6)
    assert text(found.expression) == "c0*a**2*switch + c1"


def test_six_rows():
    radius = np.array([0.39, 0.72, 1.0, 1.52, 5.2, 9.5])
    period = 365.3 * radius**1.5 * (1 + 1e-3 * np.array([1, -1, 0.5, -0.4, 0.2, -0.9]))
    assert text(unguided(radius[:, None], period, effort=0.25).expression) == "c0*x0**(3/2)"


def test_many_rows_and_their_weights(rng):
    X, y = table("1.7*a/b", 30_000, a=(1, 5), b=(1, 5))
    spread = np.where(np.arange(len(y)) % 2, 1e-3, 3.0)
    found = unguided(X, y + spread * rng.normal(size=len(y)), spread**-2, effort=0.25)
    assert text(found.expression) == "c0*a/b"
    assert found.constants["value"]["c0"] == pytest.approx(1.7, abs=1e-4)


def test_no_relation_is_called_that(rng):
    found = guided(rng.uniform(1, 5, (150, 3)), rng.normal(size=150), effort=0.25)
    assert not found.used_inputs
    assert any("No relation" in check for check in found.checks)


def test_an_approximation_says_so_and_keeps_to_the_options():
    X, y = table("max(a*sin(2*b), 0.5)", a=(1, 2), b=(0, 1.5))
    found = unguided(X, y, functions=["exp"], max_size=20, effort=0.1)
    assert found.approximate
    assert any("approximation" in check for check in found.checks)
    assert found.score.r2 > 0.85
    for candidate in found.candidates:
        assert {type(call) for call in candidate.sympy().atoms(sympy.Function)} <= {sympy.exp}
        assert len(list(sympy.preorder_traversal(candidate.sympy()))) <= 20


def test_ctrl_c_returns_the_best_so_far(monkeypatch):
    def first_only(ground, plan, seed, restart=proposer.restart):
        if plan.blocks != tuning.FIRST_RESTART.blocks:
            raise KeyboardInterrupt
        return restart(ground, plan, seed)

    monkeypatch.setattr(proposer, "restart", first_only)
    found = unguided(*table("max(a*b, 3)", a=(1, 3), b=(1, 3)))
    assert found.score.r2 > 0.9
    assert "interrupted" in found.checks[0]


def test_the_same_answer_in_another_process(capsys):
    exec(UNGUIDED)
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    other = subprocess.run(
        [sys.executable, "-c", UNGUIDED], env=environment, capture_output=True, text=True, check=True
    )
    assert other.stdout == capsys.readouterr().out


def kinked(**options):
    return unguided(*table("max(a*b, 3)", 60, a=(1, 3), b=(1, 3)), effort=0.5, max_size=9, functions=[], **options)


def test_the_same_answer_with_threads_and_on_a_cluster():
    distributed = pytest.importorskip("distributed")
    alone = kinked().numeric
    with parallel_config(backend="threading"):
        assert kinked(n_jobs=2).numeric == alone
    options = {"processes": False, "n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with distributed.Client(host="127.0.0.1", protocol="tcp", **options), parallel_config(backend="dask"):
        assert kinked().numeric == alone


def test_a_search_in_a_worker_starts_no_workers(monkeypatch):
    monkeypatch.setattr(proposer, "Parallel", None)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(kinked, n_jobs=2).result().approximate


def test_ctrl_c_while_the_rows_are_weighed_anew(monkeypatch, rng):
    def interrupted(*_):
        monkeypatch.undo()
        raise KeyboardInterrupt

    def differ(*problems, real=ladder._differ):
        monkeypatch.setattr(space.TreeFitter, "refit", interrupted)
        return real(*problems)

    monkeypatch.setattr(ladder, "_differ", differ)
    X, clean = table("3.1*a**2", a=(0.3, 9))
    found = unguided(X, clean * (1 + 0.01 * rng.normal(size=len(X))))
    assert found.score.r2 > 0.99
    assert "interrupted" in found.checks[0]


def test_the_loops_compile_with_a_progress_line_where_no_cache_can_be_kept(monkeypatch):
    monkeypatch.setattr("numba.core.caching.CacheImpl._locator_classes", [])
    monkeypatch.setattr(compiling, "_loops", [])
    double, halve = map(compiling.compiled("float"), (lambda value: 2 * value, lambda value: value / 2))
    steps = []
    with listening(lambda *step: steps.append(step)):
        compiling.prepare_loops.__wrapped__()
    assert (double(3.0), halve(3.0), steps[-1]) == (6, 1.5, ("Compiling the search", 1, 1))


@pytest.mark.parametrize(
    "options", [{"functions": ["gamma"]}, {"max_size": 0}, {"effort": -1}, {"effort": "high"}, {"n_jobs": 0}]
)
def test_bad_options_are_named(velocities, options):
    with pytest.raises(pellucid.PellucidError, match=next(iter(options))):
        pellucid.formula(*velocities, **options)


def test_the_command(velocities, tmp_path):
    def run(*words):
        return CliRunner().invoke(app, ["formula", *map(str, words)], catch_exceptions=False).stdout

    model, X, y = velocities
    model.save(net := tmp_path / "net.onnx")
    X.assign(y=2.5 * y).to_csv(rows := tmp_path / "rows.csv", index=False)
    printed = run(rows, "--target", "y", "--model", net, "--functions", "none", "--save", saved := tmp_path / "y.json")
    assert printed.startswith("y = 2.5*(u + v)/(1 + u*v)\n")
    assert_allclose(pellucid.load_formula(saved).predict(X), 2.5 * y, atol=1e-12)
    ranges = ["--range", "u=-0.7:0.7", "--range", "v=-0.7:0.7"]
    (output,) = json.loads(run("--model", net, *ranges, "--effort", "0.1", "--json"))["outputs"]
    assert (output["formula"], output["source"]) == ("(u + v)/(1 + u*v)", "network")
    with pytest.raises(pellucid.PellucidError, match="Give a table"):
        run()
