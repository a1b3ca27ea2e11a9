import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pellucid
from pellucid import PellucidError
from pellucid.expressions.parser import is_template, parse, parse_equation
from pellucid.formulas.constants import Problem
from pellucid.formulas.form import Form
from pellucid.formulas.templates.filling import Filled

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(1, 5, (70, 3)), columns=["x", "z", "w"])


def values(text):
    return Form(parse(text), {}).values(X.to_numpy(), list(X))


def found(form, law, noise=0.0, **options):
    y = values(law) * (1 + noise * np.random.default_rng(1).normal(size=len(X)))
    return pellucid.formula(None, X, y, form=form, **{"effort": 0.25} | options)


@pytest.mark.parametrize(
    ("form", "law", "constants"),
    [
        ("w*24/x*(1 + f(x))", "w*24/x*(1 + 0.15*x**0.687)", 2),
        ("w*exp(-f(x, z))", "w*exp(-x/(x + z))", 0),
        ("w*(f(x) - f(z))", "w*(x*log(x) - z*log(z))", 0),
        ("f(x) + g(z) + k*w", "1.3*sin(x) + 0.3*z**2 + 1.7*w", 3),
        ("a*w*f(x)", "1.7*w/sqrt(x)", 1),
        ("x*z*(1 + f(w))", "x*z", 0),
    ],
)
def test_exact_functions_are_found_with_no_spare_constant(form, law, constants):
    result = found(form, law)
    assert_allclose(result.predict(X), values(law), rtol=1e-8, atol=1e-9)
    assert len(result.constants) == constants and np.isfinite(result.constants.stderr).all()


def test_a_correction_is_found_in_noise_and_described():
    law = found("w*z*f(x)", "w*z*12*x/(2.5 + x)", 0.005, units={"x": "mM", "w": "g", "z": "", "y": "g"})
    assert law.constants.lower["Km"] < 2.5 < law.constants.upper["Km"] and law.constants.unit["Km"] == "mM"
    assert "Your form was kept, with f(x) = Vmax*x/(x + Km), the standard form Michaelis-Menten." in law.checks
    assert all(str(each).count("w*z") == 1 for each in law.candidates)


def test_a_template_is_kept_even_where_it_is_wrong():
    law = found("w*f(x)", "1 + z/50", effort=0.05, tolerance=1e-3)
    assert_allclose(law.predict(X.assign(w=2.0)) * X.w / 2, law.predict(X))
    assert "z" not in law.used_inputs


def test_the_rows_for_a_function_are_its_values_where_the_template_is_solved():
    template = Form(parse_equation("w/(1 + f(x*z))**2", template=True)[1], {})
    problem = Problem(X.to_numpy(), list(X), values("w/(1 + sqrt(x*z))**2"), np.ones(len(X)))
    rows = Filled.with_levels(template, tuple(X)).rows_for("f", problem)
    assert_allclose(rows.x[:, 0], X.x * X.z)
    assert_allclose(rows.targets, np.sqrt(X.x * X.z))


def test_only_a_called_name_is_unknown():
    assert is_template("a*g(x)") and not is_template("f*g*(h + log(x))")
    with pytest.raises(PellucidError, match="not a function"):
        parse("f(x)")


@pytest.mark.parametrize(
    ("form", "said"),
    [("f(x) + f(x, z)", "1 argument elsewhere"), ("f()", "belongs here"), ("log(-x)*f(z)", "undefined at some rows")],
)
def test_a_faulty_template_is_refused(form, said):
    with pytest.raises(PellucidError, match=said):
        found(form, "x")


def test_fit_form_points_to_formula():
    with pytest.raises(PellucidError, match="pass it to formula"):
        pellucid.fit_form("a*f(x)", X, X.z.to_numpy())
