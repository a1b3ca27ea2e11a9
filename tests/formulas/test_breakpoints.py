import numpy as np
import pytest

from pellucid.expressions.parser import parse
from pellucid.expressions.tree import Symbol
from pellucid.formulas.breakpoints import jumps, move_breakpoints, unreached_branches
from pellucid.formulas.constants import Problem, refit
from pellucid.formulas.form import Form, Labels, Parameter
from pellucid.formulas.labels import split

LAWS = [
    ("where(x < c, k*x**3, top)", {"c": 6, "k": 0.02, "top": 3}, {"c": 20}),
    ("where(x < c, a, a + b*(x - c))", {"c": 4, "a": 1, "b": 2}, {"c": -3}),
    ("min(k*x**3, top)", {"k": 0.02, "top": 3}, {"top": 500}),
    ("min(a*x, b + m*x)", {"a": 3, "b": 5, "m": 0.2}, {"b": 90}),
    ("b*max(0, x - c)**1.5", {"b": 0.5, "c": 7}, {"c": 11}),
    ("a*exp(-k*max(0, x - c))", {"a": 8, "k": 0.5, "c": 3}, {"c": 9.9, "k": 0.1}),
    ("where(x*z < c, a, b*z)", {"c": 9, "a": 1, "b": 2}, {"c": 0}),
    ("where(x < c, a, where(x < d, b*x, e))", {"c": 3, "a": 1, "d": 7, "b": 1, "e": 2}, {"c": 5, "d": 1}),
    ("a + b*max(0, c - x) + e*max(0, x - d)", {"a": 1, "b": 1, "c": 3, "e": 2, "d": 7}, {"c": -1, "d": 12}),
    ("max(low, min(high, g*(x - 5)*z))", {"low": -3, "high": 4, "g": 1}, {"low": -99, "high": 99}),
    ("min(a*x, b*z, top)", {"a": 1, "b": 3, "top": 5}, {"b": 40, "top": 70}),
]


def rows_of(form, rng, count=200, noise=0.05):
    x = np.column_stack([rng.uniform(0, 10, count), rng.uniform(1, 3, count)])
    return Problem(x, ("x", "z"), form.values(x, ("x", "z")) + noise * rng.normal(size=count), np.ones(count))


@pytest.mark.parametrize(("text", "truth", "start"), LAWS)
def test_a_breakpoint_is_found_from_where_no_row_reaches_a_branch(rng, text, truth, start):
    law = Form(parse(text), truth)
    problem = rows_of(law, rng)
    found = move_breakpoints(Form(law.expression, truth | start), problem)
    assert problem.error(found) <= 1.001 * problem.error(refit(law, problem))
    assert not unreached_branches(found, problem)


@pytest.mark.parametrize("seed", range(5))
def test_the_scan_agrees_with_trying_every_gap(seed):
    law = Form(parse("where(x < c, a, b)"), {"c": 6, "a": 0, "b": 1})
    problem = rows_of(law, np.random.default_rng(seed), 300, 0.5)
    order = np.argsort(problem.x[:, 0])
    x, y = problem.x[order, 0], problem.targets[order]
    best = min(range(1, 300), key=lambda at: at * y[:at].var() + (300 - at) * y[at:].var())
    found = move_breakpoints(law.with_values(["c"], [1.0]), problem)
    assert found.constants["c"] == pytest.approx((x[best - 1] + x[best]) / 2)
    assert jumps(found, problem) == ["c"]


def test_a_breakpoint_stays_within_its_bounds(rng):
    law = Form(parse("where(x < c, a, b)"), {"c": 6, "a": 0, "b": 1})
    bounded = Form(law.expression, law.constants | {"c": 2}, {"c": Parameter(1, 5)})
    assert 4.5 < move_breakpoints(bounded, rows_of(law, rng)).constants["c"] <= 5


def test_a_branch_that_the_rows_refute_is_not_forced_on_them(rng):
    law = Form(parse("max(0, a + b*x)"), {"a": 5, "b": 1})
    problem = rows_of(law, rng)
    found = move_breakpoints(law, problem)
    assert found.constants == pytest.approx(law.constants, abs=0.05)
    assert unreached_branches(found, problem) == [parse("0")]


def test_each_label_gets_its_own_breakpoint(rng):
    labels = Labels("z", ("p", "q", "r"), Symbol("z"))
    start = split(Form(parse("where(x < c, a, b)"), {"c": 5, "a": 0, "b": 1}), ["c"], labels)
    x = np.column_stack([rng.uniform(0, 10, 300), np.arange(300) % 3])
    y = start.with_values(start.keys("c"), [2, 5, 8]).values(x, ("x", "z")) + 0.05 * rng.normal(size=300)
    found = move_breakpoints(start, Problem(x, ("x", "z"), y, np.ones(300)))
    assert [found.constants[key] for key in found.keys("c")] == pytest.approx([2, 5, 8], abs=0.3)


def test_linear_constants_obey_their_bounds_as_in_scipy(rng):
    from scipy.optimize import lsq_linear

    for _ in range(20):
        x, y = rng.normal(size=(12, 3)) + 1, rng.normal(size=12)
        bounds = dict.fromkeys("abc", Parameter(-0.1, 0.2))
        form = Form(parse("a*p + b*q + c*r"), dict.fromkeys("abc", 0.0), bounds)
        found = refit(form, Problem(x, ("p", "q", "r"), y, np.ones(12)))
        assert list(found.constants.values()) == pytest.approx(lsq_linear(x, y, (-0.1, 0.2), tol=1e-14).x, abs=1e-6)
