from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pellucid
from pellucid.checks import has
from pellucid.expressions.tree import Symbol
from pellucid.formulas.constants import Problem, linear_constants
from pellucid.formulas.standard.catalogue import catalogue
from pellucid.formulas.standard.screening import best_standard_forms

# By name: the input's range, and the constants in order of appearance.
CURVES = {
    "Michaelis-Menten": ((0.02, 1.1), [212, 0.064]),
    "Substrate inhibition": ((0.1, 100), [10, 2, 20]),
    "Hill": ((0.1, 30), [7, 2.3, 3]),
    "Second-order decay": ((0, 50), [4, 0.13]),
    "Bateman": ((0, 24), [10, 0.09, 1.4]),
    "Arrhenius": ((290, 380), [1e07, 6000]),
    "Modified Arrhenius": ((300, 2500), [1000, 1.7, 2500]),
    "Eyring": ((200, 900), [1000, 900]),
    "Avrami": ((0, 100), [40, 2.7]),
    "Elovich": ((0.5, 300), [3, 7]),
    "Langmuir-Hinshelwood": ((0, 10), [3, 0.7]),
    "Butler-Volmer": ((-0.15, 0.15), [0.001, 0.04, 0.07]),
    "Exponential growth": ((0, 30), [5, 0.1]),
    "Exponential growth with offset": ((0, 10), [20, 2, 0.33]),
    "Exponential rise": ((0, 20), [210, 0.23]),
    "Logistic growth": ((0, 100), [500, 0.12, 45]),
    "Gompertz": ((0, 100), [500, 0.07, 35]),
    "Richards": ((0, 100), [500, 4, 0.2, 50]),
    "Chapman-Richards": ((0, 100), [30, 0.05, 2.4]),
    "Weibull growth": ((0, 100), [80, 40, 2.7]),
    "Ricker": ((0, 1000), [3, 0.004]),
    "Power law": ((1, 10000), [3, 0.74]),
    "Emax": ((0, 200), [10, 40, 25]),
    "Hill inhibition": ((1e-09, 1e-05), [100, 1e-07, 1.4]),
    "Four-parameter logistic": ((0.01, 100), [2.4, 0.3, 1.5, 1.3]),
    "Five-parameter logistic": ((0.01, 1000), [2.4, 0.3, 1.5, 1.8, 0.35]),
    "Boltzmann sigmoid": ((-80, 20), [0.2, 1.3, -35, 6]),
    "Logistic decline": ((-100, 0), [3, -60, 7]),
    "Probit": ((0, 10), [90, 5.5, 1.3]),
    "Linear-quadratic survival": ((0, 10), [0.2, 0.035]),
    "Logarithmic": ((0.1, 100), [7, 1.3]),
    "Total binding": ((0, 100), [50, 4, 0.3]),
    "Two-site binding": ((0.01, 1000), [30, 0.2, 50, 40]),
    "Toth": ((0.01, 1000), [5, 0.8, 0.55]),
    "Redlich-Peterson": ((0.1, 500), [8, 1.3, 0.8]),
    "BET": ((0.02, 0.7), [3, 60]),
    "GAB": ((0.05, 0.9), [7, 15, 0.8]),
    "van Genuchten": ((1, 15000), [0.07, 0.43, 0.036, 1.56]),
    "Exponential decay": ((0, 30), [80, 0.13]),
    "Exponential approach": ((0, 60), [21, 90, 0.06]),
    "Biexponential decay": ((0.1, 48), [40, 1.3, 9, 0.07]),
    "Stretched exponential": ((0.01, 100), [3, 6, 0.6]),
    "Hyperbolic decline": ((0, 100), [900, 9, 1.6]),
    "Damped oscillation": ((0, 10), [3, 0.25, 3.7, 0.6]),
    "Gaussian peak": ((400, 600), [3, 520, 14]),
    "Gaussian peak on a baseline": ((400, 600), [5, -3, 480, 14]),
    "Lorentzian peak": ((-5, 5), [3, 0.7, 0.6]),
    "Lorentzian peak on a baseline": ((1000, 1100), [1, 3, 1040, 6]),
    "Pseudo-Voigt peak": ((30, 34), [400, 32.2, 0.3, 600]),
    "Log-normal peak": ((0.1, 100), [4, 3, 0.7]),
    "Gamma variate": ((1, 300), [15, 0.25, 0.004]),
    "Resonance": ((1, 40), [2, 17, 0.09]),
    "Power law with offset": ((0.1, 500), [12, 3, 0.6]),
    "Hall-Petch": ((1, 200), [70, 600]),
    "Swift": ((0, 0.4), [550, 0.012, 0.23]),
    "Ramberg-Osgood": ((10, 600), [200000, 1100, 7.3]),
    "Coffin-Manson-Basquin": ((10, 1e07), [0.005, -0.09, 0.4, -0.58]),
    "Carreau": ((0.01, 1000), [300, 1.7, 0.4]),
    "Casson": ((0.5, 300), [4, 0.08]),
    "Shockley diode": ((0, 0.2), [1e-06, 0.045]),
    "Antoine": ((1, 100), [8.07, 1730, 233.4]),
    "Andrade": ((273, 373), [0.002, 1800]),
    "Vogel-Fulcher-Tammann": ((800, 1600), [-2.5, 4300, 520]),
    "Critical power law": ((280, 630), [3100, 647, 0.38]),
    "Sutherland": ((100, 1500), [1.458e-06, 110.4]),
    "Curie-Weiss": ((100, 300), [2, 70]),
    "Einstein heat capacity": ((30, 600), [25, 240]),
    "Planck": ((0.3, 3), [40, 2.5]),
}


def curve(name, rows):
    (low, high), values = CURVES[name]
    x = (np.geomspace if high > 45 * low > 0 else np.linspace)(low, high, rows)
    return x, catalogue()[name].form(Symbol("x"), values, ()).values(x[:, None], ["x"])


def problem_of(x, y):
    weights = (np.abs(y) + 0.02 * np.abs(y).max()) ** -2
    return Problem(x[:, None], ["x"], y, weights / weights.mean())


def test_every_form_has_an_example():
    assert set(CURVES) == set(catalogue()) and len(CURVES) >= 60


@pytest.mark.parametrize("name", CURVES)
def test_each_form_is_fitted_from_its_own_starts(name):
    problem, entry = problem_of(*curve(name, 30)), catalogue()[name]
    (form,) = best_standard_forms(problem, "x", among=[entry])
    assert_allclose(sorted(form.constants.values()), sorted(CURVES[name][1]), rtol=1e-6)
    assert entry.starts.keys() <= entry.meanings.keys() == form.constants.keys()
    if entry.expression.function not in ("exp", "pow"):
        assert set(linear_constants(form)) >= set(entry.meanings) - set(entry.starts)


@pytest.mark.parametrize("name", list(CURVES)[::9])
def test_screening_all_at_once_finds_what_fitting_each_does(name, rng):
    x, y = curve(name, 25)
    problem = problem_of(x, y * (1 + 0.001 * rng.normal(size=25)))
    (alone,) = best_standard_forms(problem, "x", among=[catalogue()[name]])
    first = best_standard_forms(problem, "x")[0]
    assert first.name == name and problem.error(first) == pytest.approx(problem.error(alone), rel=1e-4)


def test_rows_of_no_weight_and_too_few_values_are_respected():
    x, y = curve("Hill", 20)
    problem = problem_of(x, y)
    slipped = replace(problem, targets=np.r_[50.0, y[1:]], weights=np.r_[0, problem.weights[1:]])
    assert best_standard_forms(slipped, "x")[0].name == "Hill"
    assert best_standard_forms(problem_of(np.repeat([1.0, 2.0], 5), np.repeat([1.0, 3.0], 5)), "x") == []


def test_a_noisy_curve_beside_an_idle_input_is_named(rng, tmp_path):
    x, y = curve("Four-parameter logistic", 24)
    X = pd.DataFrame({"n": rng.random(24), "dose": x})
    law = pellucid.formula(None, X, y + 0.02 * rng.normal(size=24), effort=0.1)
    assert law.name == "Four-parameter logistic" and law.used_inputs == ("dose",)
    assert list(law.constants.index) == ["yinf", "y0", "EC50", "n_2"]
    assert law.constants.lower["EC50"] < 1.5 < law.constants.upper["EC50"]
    assert has(law.checks, "standard form") and "n_2 is the Hill coefficient" in " ".join(law.checks)
    law.save(tmp_path / "law.json")
    assert pellucid.load_formula(tmp_path / "law.json").name == law.name


@pytest.mark.parametrize(
    ("function", "name", "printed"),
    [
        (lambda x: 7.3 * x / (x + 0.41), "Michaelis-Menten", "y = 7.3*x/(x + 0.41)"),
        (lambda x: 2 * np.pi * np.exp(-0.7 * x), "Exponential decay", "y = 2*pi*exp(-0.7*x)"),
        (lambda x: 3.7 * x**1.5, None, "y = 3.7*x**(3/2)"),
        (lambda x: 3.7 * np.exp(-0.3 * x**2), None, "y = 3.7*exp(-0.3*x**2)"),
        (lambda x: 3.7 * np.tanh(0.6 * x), None, "y = 3.7*tanh(0.6*x)"),
    ],
)
def test_an_exact_law_is_named_only_if_it_is_that_form(function, name, printed):
    x = np.linspace(0.1, 4, 60)
    law = pellucid.formula(None, {"x": x}, function(x))
    assert (law.name, str(law)) == (name, printed)


def test_a_weak_trend_stays_a_straight_line(rng):
    x = np.linspace(1, 9, 30)
    law = pellucid.formula(None, {"x": x}, 20 + 1.3 * x + rng.normal(size=30), effort=0.1)
    assert law.name is None and np.ptp(np.diff(law.predict({"x": x}))) < 1e-9


def test_forms_keep_to_the_functions_allowed(rng):
    x, y = curve("Exponential decay", 30)
    law = pellucid.formula(None, {"x": x}, y + 0.1 * rng.normal(size=30), functions=[], effort=0.1)
    assert not any("exp" in str(each) for each in law.candidates)
