import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pellucid
from pellucid import PellucidError
from pellucid.checks import has
from pellucid.cli import main
from pellucid.data.units import read_unit
from pellucid.expressions.evaluation import evaluate
from pellucid.expressions.parser import parse
from pellucid.formulas.form import Form
from pellucid.formulas.intake import tasks
from pellucid.formulas.units.groups import groups_of
from pellucid.formulas.units.inference import with_constants_units


def table(function, noise=0.0, rows=30, target="y", **ranges):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: rng.uniform(*ends, rows) for name, ends in ranges.items()})
    return X, pd.Series(function(*X.to_numpy().T) * (1 + noise * rng.normal(size=rows)), name=target)


def pendulum(noise):
    ranges = {"L (cm)": (20, 200), "g (m/s²)": (1.6, 25), "m (kg)": (1, 5)}
    return table(lambda L, g, m: 2 * np.pi * np.sqrt(L / 100 / g), noise, target="T (s)", **ranges)


def test_mixed_prefixes_leave_a_pure_number(tmp_path):
    law = pellucid.formula(None, *pendulum(0.02))
    ((value, unit),) = law.constants[["value", "unit"]].to_numpy()
    assert value == pytest.approx(2 * np.pi, rel=0.02) and unit == "" and "m (kg)" not in law.used_inputs
    assert any("must be constant" in check and "pure numbers" in check for check in law.checks)
    law.save(tmp_path / "law.json")
    saved = pellucid.load_formula(tmp_path / "law.json")
    assert saved.units == law.units and saved.constants.unit.tolist() == [""]


@pytest.mark.parametrize(
    ("text", "units", "ranges"),
    [
        ("1000*Q/(m*c)", "kJ kg J/kgK °C", {"Q": (1, 9), "m": (1, 3), "c": (400, 4000)}),
        ("k*(a - b)/(d/100)", "W/mK cm °C °C W/m2", {"k": (1, 3), "d": (5, 9), "a": (30, 90), "b": (-5, 20)}),
        ("p*(a + 273.15)/b", "bar °C K bar", {"p": (1, 3), "a": (-20, 90), "b": (250, 400)}),
        ("F*cos(pi*a/180)", "N deg N", {"F": (1, 3), "a": (0, 170)}),
        ("m*(1 - w/100)", "kg % kg", {"m": (1, 3), "w": (5, 60)}),
    ],
)
def test_scales_and_zeros_are_converted(text, units, ranges):
    X, y = table(lambda *x: evaluate(parse(text), dict(zip(ranges, x, strict=True)), len(x[0])), **ranges)
    law = pellucid.formula(None, X, y, units=dict(zip([*ranges, "y"], units.split(), strict=True)))
    assert str(law) == f"y = {text}"


def test_one_fitted_exponent_serves_a_whole_group():
    ranges = {"rho": (500, 1500), "v": (0.2, 5), "D": (5, 50), "mu": (0.5, 5)}
    X, y = table(lambda rho, v, D, mu: 0.3 * rho * v**2 * (rho * v * D / mu) ** -0.21, **ranges)
    law = pellucid.formula(None, X, y, units={"rho": "kg/m3", "v": "m/s", "D": "mm", "mu": "mPa s", "y": "Pa"})
    assert_allclose(np.abs(law.constants.value), [0.3, 0.21])
    assert law.constants.unit.tolist() == ["", ""] and "rho*v*D/mu" in str(law)


def test_a_law_that_needs_a_constant_with_a_unit_is_still_found():
    X, y = table(lambda L, h, m: 9.81 * m * h, 0.01, L=(1, 3), h=(1, 9), m=(1, 5))
    law = pellucid.formula(
        None, X.assign(t=X.L[::-1].to_numpy()), y, units={"L": "m", "h": "m", "m": "kg", "t": "s", "y": "J"}
    )
    assert law.used_inputs == ("h", "m") and law.constants.value.iloc[0] == pytest.approx(9.81, rel=0.01)
    assert law.constants.unit.tolist() == ["m/s^2"] and any("needs a constant with a unit" in c for c in law.checks)


def test_a_standard_form_takes_the_absolute_temperature():
    X, y = table(lambda T: 1e7 * np.exp(-6000 / (T + 273.15)), target="k (1/s)", **{"T (°C)": (20, 120)})
    law = pellucid.formula(None, X, y)
    assert law.name == "Arrhenius" and law.constants.unit.to_dict() == {"A": "1/s", "Ta": "K"}


@pytest.mark.parametrize("seed", range(6))
def test_groups_are_complete_and_do_not_depend_on_the_choice_of_units(seed):
    rng = np.random.default_rng(seed)
    kinds = [("m", "mm"), ("s", "min"), ("kg", "lb"), ("m/s", "km/h"), ("Pa", "psi"), ("W", "hp"), ("Pa s", "cP")]
    chosen = [*kinds[:3], *(kinds[index] for index in rng.integers(len(kinds), size=2 + 2 * seed))]
    x, names = rng.uniform(1, 3, (12, len(chosen))), [*(f"x{i}" for i in range(len(chosen) - 1)), "y"]
    other = [pair[rng.integers(2)] for pair in chosen]
    raw = x / [read_unit(text).scale for text in other]
    (task,) = tasks(None, raw[:, :-1], raw[:, -1], "data", 0, units=dict(zip(names, other, strict=True)))
    groups = groups_of(task)
    assert len(groups.groups) == len(chosen) - 1 - 3 == np.linalg.matrix_rank(np.array(groups.groups, float))

    def written(exponents):
        return evaluate(groups.written(exponents), dict(zip(names, raw.T, strict=True)), 12)

    for exponents in groups.groups:
        assert_allclose(written(exponents), np.prod(x[:, :-1] ** np.array(exponents, float), 1))
    in_si = x[:, -1] / np.prod(x[:, :-1] ** np.array(groups.prefactor, float), 1)
    assert_allclose(raw[:, -1] / written(groups.prefactor), in_si)


ROWS = table(lambda L, w, t, T: L * t + w, L=(1, 3), w=(10, 90), t=(1, 5), T=(10, 90))
UNITS = {"L": "m", "w": "cm", "t": "s", "T": "°C", "y": "N"}


@pytest.mark.parametrize(
    ("form", "units"),
    [
        ("a*L/(K + L)", {"a": "N", "K": "m"}),
        ("a*exp(-k*t) + b", {"a": "N", "k": "1/s", "b": "N"}),
        ("a*L**2/sqrt(t) + b*log(w)", {"a": "N*s^0.5/m^2", "b": "N"}),
        ("a*(1 + b*t)", {"a": "N", "b": "1/s"}),
        ("a*exp(-E/(T + 273.15))", {"a": "N", "E": "K"}),
        ("where(t < c, a, b*t)", {"c": "s", "a": "N", "b": "N/s"}),
        ("a*L**n/(K**n + L**n)", {"a": "N", "n": "", "K": "m"}),
    ],
)
def test_each_constant_gets_its_unit(form, units):
    found = with_constants_units(Form(parse(form), dict.fromkeys(units, 1.3)), UNITS, "y")
    assert {name: found.parameter(name).unit for name in units} == units


def test_a_constant_beside_a_column_of_unknown_unit_has_none():
    found = pellucid.fit_form("a*L + b*t", *ROWS, units={"L": "m", "y": "N"}).constants.unit
    assert found["a"] == "N/m" and pd.isna(found["b"])


@pytest.mark.parametrize("form", ["a*(L + t)", "a*L + a*t", "a*max(L, t)", "where(L < t**2, a, b)", "a*(L + t)*f(w)"])
def test_unlike_quantities_cannot_be_added(form):
    with pytest.raises(PellucidError, match="unlike quantities"):
        pellucid.formula(None, *ROWS, form=form, units=UNITS)


def test_an_own_form_is_converted_only_where_nothing_else_could_do_it():
    law = pellucid.fit_form("a*(L - w)", *ROWS, units=UNITS)
    assert str(law).endswith("*(L - w/100)") and has(law.checks, "converted units")
    for form in ("a*(L - w/100)", "a*(L - b*w)", "a*(L + 9.81*t**2)"):
        assert not has(pellucid.fit_form(form, *ROWS, units=UNITS).checks, "converted units")
    law = pellucid.fit_form("a*(T - w)*sin(t)", *ROWS, units={"T": "°C", "w": "K", "t": "deg"})
    assert str(law).endswith("*(T + 273.15 - w)*sin(pi*t/180)")
    for form in ("a*exp(-L)", "a*L/T"):
        assert has(pellucid.fit_form(form, *ROWS, units=UNITS).checks, "mismatched units")


def test_every_interface_takes_units(tmp_path, monkeypatch, capsys):
    X, y = pendulum(0.0)
    X, y, units = X.set_axis(["L", "g", "m"], axis=1), y.rename("T"), {"L": "cm", "g": "m/s^2", "T": "s"}
    printed = "2*pi*sqrt(L/100/g)"
    assert str(pellucid.FormulaRegressor(units=units).fit(X[["L", "g"]], y).formula_) == f"T = {printed}"
    assert pellucid.FormulaRegressor("a*L", units=units).fit(X, y).formula_.constants.unit["a"] == "s/cm"
    with pytest.raises(PellucidError, match="unlike quantities"):
        pellucid.explain(X, y, form="a*(L + g)", units=units)
    X[["L", "g"]].assign(T=y).to_csv(tmp_path / "t.csv", index=False)
    words = [
        "formula",
        str(tmp_path / "t.csv"),
        "--target",
        "T",
        "--json",
        *(f"--unit={n}={u}" for n, u in units.items()),
    ]
    monkeypatch.setattr(sys, "argv", ["pellucid", *words])
    with pytest.raises(SystemExit):
        main()
    assert json.loads(capsys.readouterr().out)["outputs"][0]["formula"] == printed


def test_pint_is_loaded_only_for_a_unit():
    script = "import sys, pellucid as p; p.fit_form('a*x', {'x': range(4)}, range(4)); print('pint' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False\n"
