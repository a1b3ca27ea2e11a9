import warnings
from functools import cache
from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import pellucid
from pellucid import PellucidError, RangeWarning, fit_form
from pellucid.expressions.parser import parse
from pellucid.formulas.form import Form
from pellucid.formulas.support import formula_of
from pellucid.formulas.task import Finding
from pellucid.numerics.envelope import Envelope

x = np.linspace(0, 10, 30)


def noise(count, size, seed=0):
    return size * np.random.default_rng(seed).normal(size=count)


@pytest.fixture
def saved(tmp_path):
    def reopened(law):
        law.save(tmp_path / "law.json")
        return pellucid.load_formula(tmp_path / "law.json")

    return reopened


@cache
def surface():
    rng = np.random.default_rng(1)
    X = pd.DataFrame({"p": rng.uniform(0, 4, 60), "q": rng.uniform(10, 20, 60), "metal": ["tin", "zinc"] * 30})
    y = 5 + 2 * (X["metal"] == "zinc") - (X["p"] - 1.5) ** 2 - 0.1 * (X["q"] - 16) ** 2 + noise(60, 0.1)
    return fit_form("y = a[metal] + b*p + c*q + d*p^2 + e*q^2", X, y.to_numpy(), errors="classical")


def test_the_interval_for_a_line_is_fiellers():
    y = 1 + 2 * x + noise(30, 2)
    (slope, level), squares = np.polyfit(x, y, 1, full=True)[:2]

    def gap(at):
        error = np.sqrt(squares[0] / 28 * (1 / 30 + (at - 5) ** 2 / np.square(x - 5).sum()))
        return abs(level + slope * at - 17) - stats.t.ppf(0.95, 28) * error

    value = (17 - level) / slope
    found = fit_form("a*x + b", {"x": x}, y, errors="classical").solve("x", 17, level=0.9, kind="mean")
    assert_allclose(found.iloc[0], [value, *(optimize.brentq(gap, value, end) for end in (0, 20))], rtol=1e-5)


def test_every_solution_in_range_is_found_and_none_at_a_jump_or_pole():
    wave = fit_form("a*sin(x)", {"x": x}, np.sin(x))
    with pytest.warns(RangeWarning, match="gives 1 reading"):
        found = wave.solve("x", pd.Series([0.5, 3, np.nan, 0], list("pqrs")))
    assert list(found.index) == list("ppppssss")
    assert_allclose(found["value"] / np.pi, [1 / 6, 5 / 6, 13 / 6, 17 / 6, 0, 1, 2, 3], atol=1e-9)
    for form, y in [("where(x < 5, -a, a)", np.sign(x - 5)), ("a/(x - 5)", 1 / (x - 5))]:
        with pytest.warns(RangeWarning):
            assert fit_form(form, {"x": x}, y).solve("x", 0.01).empty


def test_a_reading_that_the_plateau_could_give_has_an_open_interval():
    law = fit_form("a*x/(b + x)", {"x": x}, x / (0.5 + x) + noise(30, 0.05), {"b": 1})
    assert law.solve("x", 0.93)["upper"][0] == np.inf
    assert law.solve("x", 0.97, at={"x": (0, 500)})["value"][0] > 10


def test_a_column_of_readings_is_solved_as_each_would_be_alone(saved, rng):
    law = saved(surface())
    at = pd.DataFrame({"q": rng.uniform(14, 18, 2000), "metal": rng.choice(["tin", "zinc"], 2000)})
    truth = at.assign(p=rng.uniform(0.5, 1.3, 2000))
    found = law.solve("p", law.predict(truth), at)
    assert_allclose(found["value"].groupby(level=0).first(), truth["p"], rtol=1e-9)
    for row in (0, 1999):
        assert_allclose(found.loc[[row]], law.solve("p", law.predict(truth)[row], at.iloc[row].to_dict()), rtol=1e-4)
    ends = truth.iloc[found.index].assign(p=found["lower"].to_numpy())
    gaps = np.abs(np.array(law.interval(ends)) - law.predict(truth)[found.index]).min(0)
    assert gaps.max() < 1e-4


def test_the_optimum_of_a_quadratic_has_the_intervals_of_the_delta_method(saved):
    law = surface()
    best, (b, d) = saved(law).optimum("max"), law.constants["value"][["b", "d"]]
    slopes = np.array([-1 / (2 * d), b / (2 * d * d)])
    reach = stats.t.ppf(0.975, 54) * np.sqrt(slopes @ law.covariance.loc[["b", "d"], ["b", "d"]] @ slopes)
    assert list(best.index) == ["p", "q", "metal", "y"]
    assert (best["value"]["metal"], best["edge"].any()) == ("zinc", False)
    assert best["value"]["p"] == pytest.approx(-b / (2 * d), rel=1e-6)
    assert best["upper"]["p"] - best["lower"]["p"] == pytest.approx(2 * reach, rel=0.12)
    assert best["lower"]["y"] < 7 < best["upper"]["y"]


def test_inputs_can_be_fixed_or_limited_and_an_edge_is_named():
    best = surface().optimum(at={"metal": "tin", "q": 12, "p": (2, None)})
    assert best["value"].to_dict() == {"p": 2, "y": pytest.approx(5 - 0.25 - 1.6, abs=0.1)}
    assert best["edge"].all()
    with pytest.warns(RangeWarning, match="edge of the rows in 'p'"):
        assert surface().optimum("min", {"q": 16})["value"]["metal"] == "tin"


@pytest.mark.filterwarnings("ignore::pellucid.RangeWarning")
def test_decisions_stay_among_combinations_like_the_rows(saved, rng, tmp_path):
    p = rng.uniform(0, 1, 150)
    X = pd.DataFrame({"p": p, "q": p + rng.uniform(-0.1, 0.1, 150)})
    law = saved(fit_form("a*p + b*q", X, X["p"] - X["q"] + noise(150, 0.01)))
    assert 0.09 < law.optimum()["value"]["y"] < 0.12
    runs = law.suggest(8)
    assert (runs["p"] - runs["q"]).abs().max() < 0.12
    assert law.outside({"p": [0.5, 0.9], "q": [0.5, 0.1]}).tolist() == [False, True]
    stored = (tmp_path / "law.json").read_text()
    assert sum(repr(value) in stored for value in p.tolist()) <= 2  # the ends of the range


def test_shares_still_sum_to_one(saved, rng):
    X = pd.DataFrame(rng.dirichlet([1, 1, 1], 40), columns=list("pqr"))
    law = saved(fit_form("a*p*q + b*q*r + c*p*r", X, X.eval("p*q + q*r + p*r") + noise(40, 0.001)))
    assert_allclose(law.optimum()["value"][:3], 1 / 3, atol=0.01)
    assert_allclose(law.optimum(at={"p": 0.5})["value"][:2].sum(), 0.5, atol=1e-6)
    assert_allclose(law.suggest(3).sum(axis=1), 1)


@pytest.mark.filterwarnings("ignore::pellucid.RangeWarning")
def test_each_label_keeps_to_its_own_range(saved):
    X = pd.DataFrame({"T": np.r_[x, x + 20], "liquid": ["ether"] * 30 + ["water"] * 30})
    law = saved(fit_form("a[liquid]*T", X, X["T"].to_numpy() * np.repeat([2, 1], 30) + noise(60, 0.1)))
    assert law.optimum()["value"][:2].tolist() == [30, "water"]
    assert [law.suggest(1, {"liquid": name})["T"][1] for name in ("ether", "water")] == [10, 30]


@pytest.mark.parametrize("seed", range(4))
def test_an_envelope_holds_its_rows_and_not_the_middle_of_a_ring(seed):
    rng = np.random.default_rng(seed)
    cloud = rng.lognormal(size=(80, 2 + seed)) @ rng.normal(size=(2 + seed,) * 2)
    envelope = Envelope.of(cloud)
    assert envelope.contains(cloud).all()
    assert envelope.contains(envelope.points(cloud.min(0), cloud.max(0), 200, rng)).all()
    angles = rng.uniform(0, 7, 200)
    ring = np.c_[np.cos(angles), np.sin(angles)] * rng.uniform(0.9, 1, (200, 1))
    assert Envelope.of(ring).contains(np.array([[0, 0], [0.5, 0], [0.95, 0]])).tolist() == [False, False, True]
    assert Envelope.of(rng.uniform(size=(100, 2))).contains(rng.uniform(0.15, 0.85, (500, 2))).all()


def test_suggested_runs_are_nearly_the_best_of_all_designs():
    law = fit_form("A*exp(-k*x)", {"x": x[::3]}, 5 * np.exp(-x[::3]) + noise(10, 0.02), {"k": 1}, "classical")

    def information(runs):
        slopes = law.form.linearise(np.r_[x[::3], runs][:, None], law.inputs)[1]
        return np.linalg.det(slopes.T @ slopes)

    best = max(map(information, combinations_with_replacement(np.linspace(0, 2, 11), 4)))
    assert information(law.suggest(4)["x"]) > 0.95 * best
    assert law.suggest(3, {"x": (12, 15)})["x"].between(12, 15).all()


def test_a_run_goes_where_rival_forms_part():
    ends = np.repeat([0.0, 10.0], 8)
    line = fit_form("a*x + b", {"x": ends}, ends + noise(16, 0.1))
    bent = Form(parse("a*x**2 + b"), {"a": 0.1, "b": 0.0})
    searched = formula_of(line.task, Finding(line.form, rivals=(bent,)))
    assert line.suggest(1)["x"][1] in (0, 10)
    assert 3 < searched.suggest(1)["x"][1] < 7


def test_a_file_of_the_first_format_decides_within_its_ranges():
    law = pellucid.load_formula(Path(__file__).parents[1] / "released/58314a9/searched.json")
    with warnings.catch_warnings(action="ignore"):
        assert law.optimum()["value"][:3].tolist() == [law.ranges["flow rate"][1], law.ranges["T"][1], "brass"]
    at = {"T": 350, "kind": "steel"}
    assert law.solve("flow rate", law.predict({"flow rate": 2} | at)[0], at)["value"][0] == pytest.approx(2)
    assert list(law.suggest(2)) == ["flow rate", "T", "kind"]


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda law: law.solve("p", 5), "also depends on 'q' and 'metal'"),
        (lambda law: law.solve("metal", 5), "cannot be solved for 'metal'"),
        (lambda law: law.solve("p", "high", {"q": 15, "metal": "tin"}), "not a number"),
        (lambda law: law.solve("p", [1, 2, 3], {"q": [15, 16], "metal": "tin"}), "2 values of 'q'"),
        (lambda law: law.solve("p", 1, {"q": "hot", "metal": "tin"}), "Give a number"),
        (lambda law: law.optimum("best"), "max, min"),
        (lambda law: law.optimum(at={"r": 1}), "no column 'r'"),
        (lambda law: law.optimum(at={"q": 99}), "only from"),
        (lambda law: law.optimum(at={"q": (18, 12)}), r"\(low, high\)"),
        (lambda law: law.optimum(at={"metal": "gold"}), "'tin' and 'zinc'"),
        (lambda law: law.optimum(at=[1]), "not a dict"),
        (lambda law: law.suggest(0), "number of runs"),
    ],
)
def test_a_question_that_cannot_be_answered_is_refused(ask, message):
    with pytest.raises(PellucidError, match=message):
        ask(surface())
