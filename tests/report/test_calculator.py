"""The report's calculator in Chromium, against `predict`, `interval` and `outside`."""

import warnings
from dataclasses import replace
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest

import pellucid
from pellucid.expressions.evaluation import evaluate
from pellucid.expressions.functions import CONDITIONS, FUNCTIONS
from pellucid.expressions.parser import parse
from pellucid.formulas.support import formula_of
from pellucid.numerics.error_model import ErrorModel
from pellucid.report.calculator import Calculator


@pytest.fixture(scope="module")
def agrees(browser):
    """Checks the script's arithmetic for one formula at many rows, and gives its far flags."""
    tab = browser.new_page()
    for name in ("vendor/d3.min.js", "scripts/calculator.js"):
        tab.add_script_tag(content=files("pellucid.report").joinpath(name).read_text("utf-8"))
    assert set(tab.evaluate("Object.keys(FUNCTIONS)")) == set(FUNCTIONS)

    def check(law, rows):
        calculator = Calculator({0: law}, law.task.x[0])
        typed = [
            [each.labels.index(str(row[each.name])) if each.labels else row[each.name] for each in calculator.fields]
            for row in rows.to_dict("records")
        ]
        script = "([record, typed]) => typed.map((row) => calculate(record, 0, row))"
        found = pd.DataFrame(tab.evaluate(script, [calculator.record(), typed]))
        with warnings.catch_warnings(action="ignore"):
            values = law.predict(rows)
            np.testing.assert_allclose(found.value, values, rtol=1e-11)
            for kind in ("measurement", "mean"):
                expected = np.array(law.interval(rows, kind=kind)) - values
                np.testing.assert_allclose(
                    np.transpose(found[kind].tolist()) - values, expected, rtol=1e-5, atol=1e-14 * abs(values).max()
                )
        assert found.far.tolist() == law.outside(rows).tolist()
        return found.far

    yield check
    tab.close()


def scattered(frame, rng):
    """Combinations that the rows do not have, some of them out of range."""
    mixed = frame.apply(lambda column: rng.permutation(column.to_numpy()))[:60]
    return mixed.apply(lambda column: column * rng.uniform(0.8, 1.2, 60) if column.dtype == float else column)


def test_each_candidate_agrees_with_python(agrees, several, wear, rng):
    assert several.formula.evidence.band.rivals
    far = [agrees(law, scattered(wear.iloc[:, :-1], rng)) for law in several.formula.candidates]
    assert 0.2 < far[2].mean() < 0.9


def test_every_function_has_its_value_and_slope(agrees, rng):
    X = pd.DataFrame({"u": rng.uniform(0.2, 0.8, 40), "v": rng.uniform(0.2, 0.8, 40)})
    unary = [name for name, each in FUNCTIONS.items() if each.arity == 1 and name not in {"neg", *CONDITIONS}]
    forms = [f"{name}(a*u{' + 1' * (name == 'acosh')})" for name in unary]
    forms += ["-pi/(a + u)", "(a*u)**(a*v)", "min(a*u, v) + max(a*u, v, 0.5)", "erf(9*a*u)"]
    forms.append("where((u < 0.5) & (v <= 0.6) | (v < 0.3), a*u, a*sqrt(u + v - 0.7))")
    for form in forms:
        exact = evaluate(parse(form, ["u", "v", "a"]), {**X, "a": 1.0}, 40)
        agrees(pellucid.fit_form(form, X, exact + rng.normal(0, 1e-3, 40), start={"a": 1}), X[:10])


@pytest.mark.parametrize(
    "errors",
    [ErrorModel(), ErrorModel(1, 0.01, positive=True), ErrorModel(1, 0.01, True), ErrorModel(0.5, 0.01, True)],
    ids=["even", "proportional", "log-normal", "square root"],
)
def test_each_kind_of_noise_gives_the_same_interval(agrees, errors, rng):
    X = pd.DataFrame({"u": rng.uniform(1, 3, 300), "v": rng.uniform(0, 1, 300)})
    law = pellucid.fit_form("a*u**b + c*v", X, X.u**2 * np.exp(rng.normal(0, 0.1 + 0.5 * X.v)))
    law = formula_of(law.task, replace(law.evidence.fit.finding, errors=errors))
    assert law.evidence.band.noise.varies
    agrees(law, scattered(X, rng))


def test_many_labels_in_two_columns_each_with_its_own_range(agrees, rng):
    run = np.arange(900) % 45
    X = pd.DataFrame({"u": rng.uniform(1, 2, 900) + run % 2, "run": run, "side": rng.choice(["left", "right"], 900)})
    y = (1 + run / 9) * X.u + run + (X.side == "left") * X.u**2 + rng.normal(0, 0.1, 900)
    law = pellucid.fit_form("a[run]*u + b[run] + c[side]*u**2", X, y)
    assert law.form.is_sparse and 0.2 < agrees(law, scattered(X, rng)).mean() < 0.9


def test_typing_a_design_point(opened, rich_page, several, wear):
    tab, point = opened(rich_page), wear.iloc[[5], :-1].assign(metal="<b>brass</b>")

    def typed(point):
        for label in tab.locator(".calculator label:not([hidden])").all():
            value = point[label.locator("[title]").get_attribute("title")].item()
            label.evaluate("label => label.closest('details')?.setAttribute('open', '')")
            if isinstance(value, str):
                label.locator("select").select_option(label=value)
            else:
                label.locator("input").fill(str(value))
        return [float(each.get_attribute("value")) for each in tab.locator(".result data").all()]

    assert tab.locator(".result .concern").is_hidden()
    for place in (2, 1):
        tab.locator(f"[type=radio][value='{place}']").check()
        law = several.formula.candidates[place]
        expected = np.ravel([law.predict(point), *law.interval(point), *law.interval(point, kind="mean")])
        np.testing.assert_allclose(typed(point), expected, rtol=1e-6)
    digits, _, power = tab.locator(".result .value").inner_text().partition("×10")
    assert power == "⁻⁵" and float(digits) * 1e-5 == pytest.approx(expected[0], rel=0.02)

    tab.get_by_role("button", name="Back to the recommended").click()
    for speed, load, words in [(1.1, 6000, "none has a combination"), (9, 6000, "speed is out of range")]:
        typed(point.assign(**{"speed (m/s)": speed, "load (N)": load}))
        assert words in tab.locator(".result .concern").inner_text()
    for text, words in [("-1", "no value here"), ("", "Type a number")]:
        tab.get_by_label("load (N)", exact=False).and_(tab.locator("input")).fill(text)
        tab.keyboard.press("Enter")
        assert words in tab.locator(".result .concern").inner_text()
        assert tab.locator(".result .measurement").is_hidden()
    assert tab.locator(".calculator b").count() == 1
