import numpy as np
import pandas as pd
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import curve_fit
from scipy.signal import lfilter

import pellucid
from pellucid import fit_form
from pellucid.expressions.parser import parse
from pellucid.formulas.constants import Problem, solve_linear
from pellucid.formulas.form import Form

X = pd.DataFrame({"x": np.linspace(0.1, 5, 60)})
x = X["x"].to_numpy()


def covers(constant, truth):
    return constant["lower"] <= truth <= constant["upper"]


def test_values_and_errors_match_scipy(rng):
    y = 4 * x / (0.5 + x) + 0.05 * rng.normal(size=60)
    law = fit_form("rate = V*x/(K + x)", X, y, errors="classical")
    values, covariance = curve_fit(lambda x, v, k: v * x / (k + x), x, y, [4, 0.5], xtol=1e-14, ftol=1e-14)
    assert_allclose(law.constants["value"], values, rtol=1e-6)
    assert_allclose(law.covariance, covariance, rtol=1e-4)
    assert str(law).startswith("rate = ")


@pytest.mark.parametrize(
    ("form", "truth", "span"),
    [
        ("a*exp(-b*t) + c", {"a": 3e5, "b": 2e-4, "c": -40}, (0, 2e4)),
        ("a*exp(-((t - m)/w)^2) + k*t", {"a": 2, "m": 640, "w": 9, "k": 1e-3}, (500, 700)),
        ("a*sin(w*t + p)", {"a": 1.5, "w": 23, "p": 0.4}, (0, 3)),
        ("A*exp(-E/t)", {"A": 1e9, "E": 7200}, (300, 500)),
        ("top*t^n/(k^n + t^n)", {"top": 90, "n": 2.6, "k": 3e-7}, (1e-8, 2e-6)),
        ("a*sqrt(t - t0)", {"a": 2, "t0": 1999}, (2000, 2030)),
    ],
)
def test_no_start_is_needed_at_any_scale(form, truth, span):
    t = np.linspace(*span, 120)
    y = sympy.lambdify("t", sympy.sympify(form, {name: sympy.Float(v) for name, v in truth.items()}))(t)
    assert fit_form(form, {"t": t}, y).score.rmse < 1e-8 * y.std()


def test_a_hopeless_start_is_replaced():
    law = fit_form("a*(1 - exp(-b*x))", X, 7 * (1 - np.exp(-0.6 * x)), start={"a": 1, "b": 900})
    assert_allclose(law.constants["value"], [7, 0.6])
    assert "led nowhere" in law.checks[0]


def test_a_form_can_be_fitted_to_a_network_with_errors_through_its_kernels(rng):
    y = 4 * x / (0.5 + x) + 0.05 * rng.normal(size=60)
    law = fit_form("V*x/(K + x)", X, y, model=pellucid.fit(X, y, hidden=[3]))
    direct = fit_form("V*x/(K + x)", X, y)
    assert law.source == "network"
    assert_allclose(law.constants["value"], [4, 0.5], rtol=0.05)
    assert_allclose(law.constants["stderr"], direct.constants["stderr"], rtol=0.3)
    assert np.corrcoef(law.kernel()["K"], direct.kernel()["K"])[0, 1] > 0.9


def test_the_kernel_of_a_constant_is_its_slope_in_each_target():
    y = 4 * x / (0.5 + x)
    law, nudged = (fit_form("V*x/(K + x)", X, y + 1e-6 * step * (np.arange(60) == 9)) for step in (0, 1))
    assert_allclose(law.kernel().iloc[9], (nudged.constants["value"] - law.constants["value"]) / 1e-6, rtol=1e-3)


@pytest.mark.parametrize("kind", ["uneven", "serial", "groups", "series"])
def test_error_bars_hold_when_rows_are_not_alike(rng, kind):
    labels, hits = np.arange(240) // 12, []
    table = pd.DataFrame({"t": np.linspace(0, 1, 240), "age": 0.0})
    if kind in ("groups", "series"):
        table = pd.DataFrame({"t": labels / 20, "age": np.arange(240) % 12.0})
    for _ in range(150):
        white = rng.normal(size=340)
        noise = {"uneven": white[:240] * (table["t"] - 0.5) ** 2, "serial": lfilter([1], [1, -0.7], white)[100:]}.get(
            kind, white[:240] + 2 * white[240 + labels]
        )
        form = "a*t + b" if kind in ("uneven", "serial") else "a*t + b + c*age"
        law = fit_form(form, table, 3 * table["t"] + noise, groups=labels if kind == "groups" else None)
        hits.append(covers(law.constants.loc["a"], 3))
    assert np.mean(hits) == pytest.approx(0.94, abs=0.055)
    assert "sandwich" in law.error_method


def test_known_errors_give_absolute_bars_and_chi_square(rng):
    sigma = 0.05 + 0.05 * x
    y = 2 * x + sigma * rng.normal(size=60)
    law = fit_form("a*x", X, y, sigma=sigma)
    assert law.constants["stderr"]["a"] == pytest.approx(np.sum((x / sigma) ** 2) ** -0.5)
    assert f"is {np.sum(((y - law.predict(X)) / sigma) ** 2) / 59:.3g} on 59" in " ".join(law.checks)
    understated = fit_form("a*x", X, y, sigma=sigma / 10)
    assert understated.constants["stderr"]["a"] > 0.7 * law.constants["stderr"]["a"]
    assert "too small" in " ".join(understated.checks)


def test_constants_that_cannot_be_told_apart_are_named(rng):
    law = fit_form("a*b*x + c", X, 2 * x + rng.normal(size=60))
    assert np.isinf(law.constants["stderr"]).tolist() == [True, True, False]
    assert "cannot settle 'a' and 'b'" in " ".join(law.checks)


@given(st.lists(st.floats(-1e3, 1e3), min_size=3, max_size=3), st.integers(-12, 12), st.floats(1e-9, 1))
def test_the_printed_formula_keeps_the_reported_error(coefficients, decade, noise):
    t = (100 + x) * 10.0**decade
    clean = np.polyval(coefficients, x)
    y = clean + noise * (clean.std() + 1) * np.random.default_rng(0).normal(size=60)
    law = fit_form("a*t**2 + b*t + c", {"t": t}, y)
    printed = sympy.lambdify("t", sympy.sympify(str(law).split(" = ")[1]))(t)
    assert np.sqrt(np.mean((printed - y) ** 2)) <= 1.03 * law.score.rmse


def test_odd_names_stay_ordinary_variables(rng):
    table = pd.DataFrame(rng.uniform(1, 5, (30, 3)), columns=["flow rate", "flow_rate", "T (°C)"]).assign(note="ok")
    y = table["flow rate"] + 2 * table["flow_rate"] + 3 * table["T (°C)"]
    law = fit_form('a*"flow rate" + b*flow_rate + c*"T (°C)"', table, y)
    assert law.predict({"T (°C)": 3, "flow rate": 1.2, "flow_rate": 1.9}) == pytest.approx(14)
    assert str(law) == 'y = "flow rate" + 2*flow_rate + 3*"T (°C)"'


def test_long_names_get_symbols_and_a_legend():
    names = ["Cement (component 1)(kg in a m^3 mixture)", "Cement (component 2)(kg in a m^3 mixture)"]
    law = fit_form(f'a*"{names[0]}" + b*"{names[1]}"', dict(zip(names, (x, x**2), strict=True)), 2 * x + 3 * x**2)
    first, second = law.legend
    assert list(law.legend.values()) == names
    assert str(law) == f"y = 2*{first} + 3*{second}"


def test_a_form_through_every_row_has_no_interval():
    with pytest.raises(pellucid.PellucidError, match="more measurements"):
        fit_form("a + b*x + c*x^2 + d*x^3", X[:4], [1, 3, 2, 5]).interval([0.2])


def test_out_of_range_is_never_silent():
    t = np.linspace(-0.95, 3, 50)
    law = fit_form("sqrt(t + a)", {"t": t}, np.sqrt(t + 1))
    for outside in (-2, -1.01):
        with pytest.warns(pellucid.RangeWarning):
            assert np.isnan(law.predict({"t": outside}))


@pytest.mark.parametrize(
    ("form", "options", "message"),
    [
        ("a*z + b", {}, "names none of the columns"),
        ("a*X", {}, "not the column 'x'"),
        ("a*x", {"start": {"b": 1}}, "start names 'b'"),
        ("a*x", {"start": [1]}, "dict of finite numbers"),
        ("a*log(-x)", {}, "undefined"),
        ("a*x", {"sigma": 0}, "above 0"),
        ("a*x", {"errors": "exact"}, "classical"),
        ("__import__('os')", {}, "__import__"),
    ],
)
def test_bad_forms_are_refused(form, options, message):
    with pytest.raises(pellucid.PellucidError, match=message):
        fit_form(form, X, x, **options)


def test_a_form_may_name_a_label_of_a_text_column(rng):
    X = pd.DataFrame({"x": rng.uniform(1, 2, 30), "fluid": ["oil", "water", "water"] * 10})
    y = 3 * X["x"] + 2 * (X["fluid"] == "oil")
    law = pellucid.fit_form("fluid_k*x + c*fluid_oil", X, y)
    assert law.constants["value"].to_dict() == pytest.approx({"fluid_k": 3, "c": 2})
    assert law.predict(X[:1]) == pytest.approx([y[0]])


@pytest.mark.parametrize("wrong", [{"seed": -1}, {"seed": "a"}, {"start": np.ones(2)}])
def test_arguments_of_the_wrong_type_are_refused(wrong):
    with pytest.raises(pellucid.PellucidError, match=next(iter(wrong))):
        pellucid.fit_form("k*x0**n", [1, 2, 3, 4], [1, 4, 9, 16], **wrong)


def test_no_file_is_saved_that_would_be_too_large_to_open(tmp_path, monkeypatch):
    monkeypatch.setattr("pellucid.formulas.storage.MOST_BYTES", 100)
    with pytest.raises(pellucid.PellucidError, match="would not open"):
        pellucid.fit_form("k*x0", [1, 2, 3, 4], [1, 4, 9, 16]).save(tmp_path / "law.json")


def test_a_small_tables_sandwich_is_announced_and_never_below_the_textbook_error(rng):
    x = np.linspace(1, 10, 24)
    y = 20 + x + 0.02 * (11 - x) ** 2 * rng.choice([-1, 1], 24)
    own, classical = (pellucid.fit_form("a + b*x0", x, y, errors=errors) for errors in ("auto", "classical"))
    assert any("sandwich" in check for check in own.checks)
    assert (own.constants["stderr"] >= classical.constants["stderr"] * (1 - 1e-9)).all()


def test_a_weighted_slope_that_overflows_is_passed_over():
    problem = Problem(np.array([[1.0], [709.0]]), ["x"], np.array([1e-9, 2e-9]), np.ones(2))
    form = Form(parse("a*exp(x)"), {"a": 1.0})
    assert solve_linear(form, problem, ["a"])[0].constants == {"a": 1.0}
