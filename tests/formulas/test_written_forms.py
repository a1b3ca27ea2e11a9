"""What `fit_form` does beyond plain least squares: labels, bounds, profiles, conventions and the error model."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import pellucid
from pellucid import PellucidError, fit_form
from pellucid.checks import has
from pellucid.data.dataset import dataset
from pellucid.formulas.constants import Problem
from pellucid.formulas.each_label import each_label
from pellucid.formulas.labels import split
from pellucid.formulas.pipeline import conclude
from pellucid.formulas.request import Request
from pellucid.formulas.task import Finding
from pellucid.formulas.written.label_starts import SideBySide

t = np.linspace(0.5, 24, 30)


def noise(count, size=1.0, seed=0):
    return size * np.random.default_rng(seed).normal(size=count)


def enzymes(labels, seed=0):
    rng = np.random.default_rng(seed)
    which, x = np.repeat(np.arange(labels), 8), np.tile(np.geomspace(0.1, 20, 8), labels)
    tops = rng.normal(100, 20, labels)
    return pd.DataFrame({"x": x, "batch": which}), tops[which] * x / (1 + x) + rng.normal(size=len(x)), tops


@cache
def by_batch():
    X, y, _ = enzymes(3)
    return X, y, fit_form("V[batch]*x/(K + x)", X, y, errors="classical")


def test_constants_by_label_match_scipy():
    X, y, law = by_batch()
    values, covariance = optimize.curve_fit(
        lambda x, *c: np.array(c)[X["batch"]] * x / (c[3] + x), X["x"], y, [100, 100, 100, 1], xtol=1e-14, ftol=1e-14
    )
    assert list(law.constants.index) == ["V[0]", "V[1]", "V[2]", "K"]
    assert_allclose(law.constants["value"], values, rtol=1e-6)
    assert_allclose(law.covariance, covariance, rtol=1e-3)


def test_the_tests_of_labels_are_those_of_nested_fits(tmp_path):
    X, y, law = by_batch()

    def squares(model, start):
        return 2 * optimize.least_squares(lambda c: model(c, X["x"], X["batch"]) - y, start).cost

    own = squares(lambda c, x, b: c[b] * x / (c[3] + x), [99, 99, 99, 1])
    pooled = squares(lambda c, x, b: c[0] * x / (c[1] + x), [99, 1])
    split = squares(lambda c, x, b: c[b] * x / (c[3 + b] + x), [99, 99, 99, 1, 1, 1])
    statistics = [(pooled - own) / 2 / (own / 20), (own - split) / 2 / (split / 18)]
    tests = law.test_labels()
    assert_allclose(tests["statistic"], statistics, rtol=1e-4)
    assert tests["p_value"]["K"] == pytest.approx(stats.f.sf(statistics[1], 2, 18), rel=1e-3)
    assert tests["differs"].tolist() == (stats.f.sf(statistics, 2, [20, 18]) < 0.05).tolist()
    law.save(tmp_path / "law.json")
    pd.testing.assert_frame_equal(pellucid.load_formula(tmp_path / "law.json").test_labels(), tests)


def test_many_labels_find_their_own_peaks(rng):
    which, x = np.repeat(np.arange(45), 25), np.tile(np.linspace(0, 100, 25), 45)
    places = rng.uniform(10, 90, 45)
    y = 50 * np.exp(-(((x - places[which]) / 7) ** 2)) + rng.normal(size=len(x))
    law = fit_form("a[s]*exp(-((x - m[s])/w)^2)", {"x": x, "s": [f"s{each}" for each in which]}, y)
    assert law.form.is_sparse
    assert_allclose([law.form.constants[f"m[s{each}]"] for each in range(45)], places, atol=0.6)


def test_labels_fitted_side_by_side_agree_with_fitting_each_alone(rng):
    X, y, law = by_batch()
    form = split(law.form, ["K"], law.form.labelled["V"])
    problem, labels = Problem(law.task.x, law.inputs, y, np.ones(len(y))), form.labelled["V"]
    together = SideBySide(form, problem, labels).best(rng, 0)
    for label in each_label(form, problem, labels):
        alone = optimize.curve_fit(lambda x, v, k: v * x / (k + x), X["x"][label.rows], y[label.rows], [90, 1])[0]
        assert_allclose([together.constants[key] for key in label.keys], alone, rtol=1e-5)


def test_a_label_with_one_row_borrows_and_a_new_one_gets_the_spread():
    X, y, tops = enzymes(8)
    kept = (X["batch"] > 0) | (X.index == 4)
    law = fit_form("V[batch]*x/(K[batch] + x)", X[kept], y[kept])
    assert law.constants["value"]["K[0]"] == pytest.approx(1, abs=0.15)
    with pytest.warns(pellucid.RangeWarning, match="has not seen"):
        lower, upper = law.interval({"x": [20, 20], "batch": [99, 3]}, kind="mean")
    assert upper[0] - lower[0] > 3 * tops.std() > 5 * (upper[1] - lower[1])


def test_a_label_that_stands_apart_is_not_drawn_to_the_others():
    which, x = np.repeat(np.arange(8), 10), np.tile(np.linspace(0.3, 4, 10), 8)
    rates = np.array([1, 1.1, 0.9, 1.2, 0.8, 1, 1.05, 7])
    law = fit_form("1 - exp(-k[s]*x)", {"x": x, "s": which}, 1 - np.exp(-rates[which] * x) + noise(80, 0.03))
    assert law.form.constants["k[7]"] > 5


def test_groups_that_are_the_labels_do_not_wipe_out_the_error_bars():
    which, x = np.repeat(np.arange(5), 60), np.tile(np.linspace(0, 1, 60), 5)
    plain, grouped = (
        fit_form("a[s]*x", {"x": x, "s": which}, which * x + noise(300), groups=groups) for groups in (None, which)
    )
    assert_allclose(grouped.constants["stderr"], plain.constants["stderr"], rtol=0.3)


def test_a_bound_holds_for_every_label_and_one_label_can_have_its_own():
    X, y, _ = by_batch()
    law = fit_form("V[batch]*x/(K + x)", X, y, bounds={"V": (None, 105), "V[1]": (0, 90)}, start={"K": 1, "V": 50})
    assert law.constants["upper"][:3].max() <= 105
    assert law.constants["value"][["V[1]", "V[2]"]].tolist() == [90, 105]
    assert has(law.checks, "at a bound")


def test_the_interval_at_a_bound_is_where_the_squares_rise_enough():
    y = t - 0.4 + noise(30)
    law = fit_form("a*t + b", {"t": t}, y, errors="classical", bounds={"b": (0, None)})

    def least(b):
        return np.linalg.lstsq(t[:, None], y - b)[1][0]

    rise = stats.t.ppf(0.975, 28) ** 2 * least(0) / 28
    upper = optimize.brentq(lambda b: least(b) - least(0) - rise, 0, 9)
    assert_allclose(law.constants.loc["b", ["value", "lower", "upper"]], [0, 0, upper], rtol=0.02)


def test_a_lopsided_interval_is_the_profile_and_is_saved(tmp_path):
    y = t / (40 + t) + noise(30, 0.03)
    law = fit_form("V*t/(K + t)", {"t": t}, y, errors="classical")

    def least(k):
        return np.linalg.lstsq((t / (k + t))[:, None], y)[1][0]

    value, _, lower, upper = law.constants.loc["K"]
    level = least(value) * (1 + stats.t.ppf(0.975, 28) ** 2 / 28)
    ends = [optimize.brentq(lambda k: least(k) - level, value, end) for end in (1, 1e4)]
    assert_allclose([lower, upper], ends, rtol=0.02)
    assert upper - value > 1.5 * (value - lower)
    law.save(tmp_path / "law.json")
    pd.testing.assert_frame_equal(pellucid.load_formula(tmp_path / "law.json").constants, law.constants)


def test_an_interval_may_be_open_and_does_not_step_over_a_pole(tmp_path):
    law = fit_form("V*t/(K + t)", {"t": t}, t / (300 + t) + noise(30, 0.004, 1), {"K": 300}, bounds={"V": (0, None)})
    law.save(tmp_path / "law.json")
    json.loads((tmp_path / "law.json").read_text(), parse_constant=pytest.fail)
    constant = pellucid.load_formula(tmp_path / "law.json").constants.loc["K"]
    assert 30 < constant["lower"] < 300 and constant["upper"] == np.inf


def test_a_sharp_jump_lies_between_two_rows_and_the_band_spans_it():
    year = np.arange(2000.0, 2030)
    law = fit_form(
        "where(t < c, a, b + m*(t - c))", {"t": year}, np.where(year < 2010.3, 1, year - 2005) + noise(30, 0.1)
    )
    assert law.constants.loc["c", ["value", "lower", "upper"]].tolist() == [2010.5, 2010, 2011]
    assert law.constants["lower"]["b"] < 5.3 < law.constants["upper"]["b"]
    assert (law.dof, "cannot settle" in " ".join(law.checks)) == (4, False)
    assert "t < 2010.5" in str(law) and len(str(law)) < 80
    lower, upper = law.interval({"t": [2010.2, 2005]}, kind="mean")
    assert upper[0] - lower[0] > 4 > 20 * (upper[1] - lower[1])


def test_a_searched_formula_gets_the_interval_of_its_jump_too():
    y = np.where(t < 9, 1, 3) + noise(30, 0.1)
    own = fit_form("where(t < c, a, b)", {"t": t}, y, {"c": 3})
    searched = conclude(own.task, Request(), Finding(own.form, (own.form,), rivals=(), slips=(), approximate=True))
    assert_allclose(searched.constants.loc["c", ["lower", "upper"]], [t[t < 9][-1], t[t > 9][0]])


def test_a_weak_jump_is_covered_as_often_as_stated():
    hits = []
    for seed in range(12):
        x = np.random.default_rng(seed + 99).uniform(0, 10, 50)
        jump = fit_form("where(x < c, a, b)", {"x": x}, (x > 4) + noise(50, 0.4, seed), {"c": 5}).constants.loc["c"]
        hits.append(jump["lower"] <= 4 <= jump["upper"] < jump["lower"] + 3)
    assert sum(hits) >= 10


def test_a_plateau_that_no_row_reaches_is_said_to_be_so():
    law = fit_form("min(k*t, top)", {"t": t}, 2 * t + 0.01 * t**2)
    assert has(law.checks, "unreached branch")
    assert 45 < law.constants["lower"]["top"] < law.constants["value"]["top"] < 55
    assert law.constants["upper"]["top"] == np.inf


@pytest.mark.parametrize(("origin", "span"), [(1990, 30), (1.7e9, 3600)])
def test_a_redundant_origin_far_from_zero_leaves_its_neighbours_alone(origin, span):
    time = origin + np.linspace(0, span, 40)
    y = 20 + 50 * np.exp(-3 * (time - origin) / span) + noise(40, 0.3)
    loose, tight = (fit_form(f"a*exp(k*(t - {t0})) + c", {"t": time}, y).constants for t0 in ("t0", origin))
    assert_allclose(loose.loc[["k", "c"]], tight.loc[["k", "c"]], rtol=2e-3)
    assert loose.loc["t0", ["value", "stderr"]].tolist() == [origin, np.inf]


def test_the_factor_of_an_exponential_may_be_many_decades_from_one():
    year = np.linspace(1980, 2030, 40)
    assert fit_form("L/(1 + A*exp(-k*t))", {"t": year}, 9 / (1 + np.exp(-0.2 * (year - 2005)))).score.rmse < 1e-6


def test_an_exponential_that_float64_cannot_hold_says_what_to_write():
    law = fit_form("a*exp(k*t)", {"t": 1.7e9 + t}, np.exp(-t / 9), {"k": -4e-7})
    assert any("Write (t - 1700000000.5)" in check for check in law.checks)


def test_blended_peaks_come_back_with_positive_widths_and_in_order():
    x = np.linspace(400, 600, 90)
    y = 10 * np.exp(-(((x - 490) / 16) ** 2)) + 7 * np.exp(-(((x - 515) / 13) ** 2))
    law = fit_form("a*exp(-((x - m)/s)^2) + b*exp(-((x - n)/w)^2)", {"x": x}, y)
    assert_allclose(law.constants["value"], [10, 490, 16, 7, 515, 13], rtol=1e-6)
    assert has(law.checks, "second solution")


@pytest.mark.parametrize("seed", range(3))
def test_a_wave_has_a_positive_size_and_frequency_and_a_phase_within_a_turn(seed):
    time = np.arange(300) / 1000
    law = fit_form("A*sin(2*pi*f*t + p)", {"t": time}, -2 * np.sin(2 * np.pi * 150 * time + 0.4), seed=seed)
    assert_allclose(law.constants["value"], [2, 150, 0.4 - np.pi], rtol=1e-6)


def test_a_start_says_which_sign_and_turn_are_meant():
    law = fit_form("A*sin(w*t + p)", {"t": t}, np.sin(0.5 * t + 1), {"A": -1, "w": -0.5, "p": 5})
    assert_allclose(law.constants["value"], [-1, -0.5, 2 * np.pi - 1], rtol=1e-6)


def test_swapped_rates_are_named_unless_bounds_rule_them_out():
    form, y = "A*ka/(ka - ke)*(exp(-ke*t) - exp(-ka*t))", 10 * (np.exp(-0.1 * t) - np.exp(-t)) + noise(30, 0.01)
    law = fit_form(form, {"t": t}, y, {"ka": 1.2, "ke": 0.2})
    (said,) = (check for check in law.checks if has((check,), "second solution"))
    assert f"ka = {law.form.constants['ke']:.4g} and ke = {law.form.constants['ka']:.4g}" in said
    assert not has(
        fit_form(form, {"t": t}, y, {"ka": 1.2, "ke": 0.2}, bounds={"ke": (0, 0.5)}).checks, "second solution"
    )


def test_proportional_noise_reveals_a_term_that_only_small_values_show():
    y = (100 * np.exp(-t) + 0.5 * np.exp(-0.1 * t)) * (1 + noise(30, 0.03))
    law = fit_form("a*exp(-k*t) + b*exp(-j*t)", {"t": t}, y)
    assert has(law.checks, "proportional noise")
    assert_allclose(law.constants["value"], [0.5, 0.1, 100, 1], rtol=0.08)


def test_a_slip_is_left_out_and_named_but_not_by_plain_least_squares():
    y = 2 * t + noise(30, 0.3) + 40 * (np.arange(30) == 5)
    auto, plain = (fit_form("a*t + b", {"t": t}, y, errors=errors) for errors in ("auto", "classical"))
    assert has(auto.checks, "slips")
    assert_allclose(auto.constants["value"], np.polyfit(np.delete(t, 5), np.delete(y, 5), 1))
    assert_allclose(plain.constants["value"], np.polyfit(t, y, 1))


@pytest.mark.parametrize("y", [np.exp(t / 5), 2 * t + noise(30)], ids=["a wrong form", "even noise"])
def test_without_clear_evidence_the_fit_is_plain_least_squares(y):
    assert_allclose(fit_form("a*t + b", {"t": t}, y).constants["value"], np.polyfit(t, y, 1))


def test_rows_beyond_a_limit_count_as_such(rng):
    x = rng.uniform(0, 1, 300)
    y = x + noise(300, 0.15)
    rows = replace(dataset({"x": x}, np.maximum(y, 0.4)), censoring=-(y < 0.4).astype(np.int8)[:, None])
    auto, plain = (pellucid.formula(None, rows, form="a*x + b"), fit_form("a*x + b", rows, errors="classical"))
    assert auto.constants["lower"]["b"] < 0 < auto.constants["upper"]["b"]
    assert_allclose(plain.constants["value"], np.polyfit(x[y >= 0.4], y[y >= 0.4], 1))
    assert "beyond a limit" in " ".join(plain.checks)


def test_formula_and_the_estimator_fit_the_same_form_with_no_network():
    X, y, _ = by_batch()
    options = {"form": "V[batch]*x/(K + x)", "start": {"K": 2, "V": 90}, "bounds": {"K": (1.2, None)}}
    own, law = fit_form(X=X, y=y, **options), pellucid.formula(None, X, y, **options)
    estimator = pellucid.FormulaRegressor(**options).fit(X, y)
    assert law.task.model is None and law.form.constants == own.form.constants
    assert_allclose(estimator.predict(X), own.predict(X))
    assert own.form.constants["K"] == 1.2


def test_explain_gives_a_form_the_whole_analysis(tmp_path):
    X, y, _ = enzymes(14)
    X = X.assign(run=np.arange(1, len(X) + 1))  # which would be passed over as a row number
    form = "rate = V[batch]*x/(K + x) + drift*run"
    found = pellucid.explain(X, y, form=form, start={"K": 1})
    assert found.formula.form.constants == pytest.approx(fit_form(form, X, y, {"K": 1}).form.constants)
    assert found["rate"].trials["formula"].score.r2 > 0.99
    found.to_html(tmp_path / "report.html")
    assert ">13<" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("form", "options", "message"),
    [
        ("V[lot]*x", {}, "no column 'lot'"),
        ("V[batch]*x + V", {}, "in one way"),
        ("x[batch]*2", {}, "is a column"),
        ("a*name", {}, r"write k\[name\]"),
        ("a[x] + b[x]*batch + c[x]*batch**2 + d[x]*batch**3", {}, "32 constants but there are only 24 rows"),
        ("a*x", {"bounds": {"a": (2, 1)}}, "no room"),
        ("a*x", {"bounds": {"a": ()}}, r"Give \(low, high\)"),
        ("a*x", {"bounds": {"a": (0, np.nan)}}, r"Give \(low, high\)"),
        ("a*x", {"bounds": {"b": (0, 1)}}, "bounds names 'b'"),
        ("a*x", {"bounds": (0, 1)}, "dict of pairs"),
        ("a*x", {"bounds": {"a": (0, 1)}, "start": {"a": 2}}, "outside its bounds"),
        ("a*x", {"by": "batch"}, r"k\[batch\]"),
        (None, {"bounds": {"a": (0, 1)}}, "Give that form too"),
    ],
)
def test_bad_input_gets_one_sentence(form, options, message):
    X, y, _ = enzymes(3)
    with pytest.raises(PellucidError, match=message):
        pellucid.formula(None, X.assign(name=["p", "q"] * 12), y, form=form, **options)
