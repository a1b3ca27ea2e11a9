import numpy as np
import pandas as pd
import pint
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pellucid import PellucidError, read_table
from pellucid.checks import has
from pellucid.data.column_units import with_units
from pellucid.data.dataset import dataset
from pellucid.data.selection import select
from pellucid.data.units import Unit, read_unit

PINT = pint.UnitRegistry()
SYMBOLS = ["m", "cm", "kg", "g", "s", "min", "K", "mol", "N", "kPa", "bar", "mL", "W", "psi", "µm", "rpm"]


def agrees_with_pint(text, plain):
    unit, known = read_unit(text), PINT.Quantity(1.0, plain).to_base_units()
    return unit.dimension == dict(known.dimensionality) and unit.scale == pytest.approx(known.magnitude, rel=1e-9)


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("m/s²", "m/s**2"),
        ("kg m-3", "kg/m**3"),
        ("m s⁻¹", "m/s"),
        ("W/m2K", "W/m**2/K"),
        ("W/mK", "W/m/K"),
        ("kJ/(mol·K)", "kJ/mol/K"),
        ("kg/m*s", "kg*s/m"),
        ("Nm", "N*m"),
        ("mPas", "mPa*s"),
        ("MPa m^(1/2)", "MPa*m**0.5"),
        ("mg/100 mL", "cg/L"),
        ("wt%", "percent"),
        ("°", "degree"),
        ("deg F", "delta_degF"),
        ("1/min", "1/min"),
        ("-", ""),
    ],
)
def test_units_are_read_as_people_write_them(text, plain):
    assert agrees_with_pint(text, plain)


@given(st.dictionaries(st.sampled_from(SYMBOLS), st.sampled_from([-3, -2, -1, -0.5, 0.5, 1, 2, 3]), max_size=4))
def test_a_printed_unit_reads_back_here_and_in_pint(powers):
    text = str(Unit(powers))
    assert read_unit(text).powers == powers and agrees_with_pint(text, text)


def test_only_a_lone_scale_of_temperature_has_a_zero():
    assert [read_unit(text).zero for text in ("°C", "℃", "degF", "K", "J/°C")] == [273.15, 273.15, 459.67, 0, 0]


@pytest.mark.parametrize(
    "text", ["blorp", "9**9**9", "m^999", "len('m')", "(m", "m)", "m/", "0 m", "m^(1/0)", "m" * 99]
)
def test_other_text_is_refused(text):
    with pytest.raises(PellucidError, match="is not a unit"):
        read_unit(text)


def read(*names, **given):
    return with_units(dataset(pd.DataFrame(np.eye(9)[:, : len(names)], columns=names), np.arange(9)), given)


def test_headers_give_units_and_the_checks_say_so():
    data = read("T (°C)", "p [bar]", "k (W/(m K))", "Time(s)", "Re [-]", "I (A)")
    assert list(data.units.values()) == ["°C", "bar", "W/(m K)", "s", "-", "A"]
    assert has(data.checks, "units") and "'I (A)' in A (ampere)" in data.checks[-1]


@pytest.mark.parametrize(
    "names",
    [["x (mean)"], ["year (2020)"], ["T (in)", "T (out)"], ["x (min)", "x (max)"], ["Cp(K)", "K"], ["mix (part 1)"]],
)
def test_a_header_that_is_no_unit_is_passed_over(names):
    assert not read(*names).units and not read(*names).checks


@pytest.mark.parametrize("name", ["T (C)", "state (PA)", "c (J/kg*K)", "case (a)"])
def test_an_ambiguous_header_is_named_and_not_used(name):
    assert not read(name).units and has(read(name).checks, "unread units")


def test_stated_units_overrule_the_headers():
    assert read("T (C)", "L (m)", T="°C", L=None, y=PINT.second).units == {"T (C)": "°C", "y": "second"}
    for wrong, said in [({"Lx": "m"}, "no column"), ({"L": "blorp"}, "'blorp' is unknown")]:
        with pytest.raises(PellucidError, match=said):
            read("L", **wrong)


def test_a_row_of_units_travels_with_the_frame(tmp_path):
    (tmp_path / "t.csv").write_text("L,T\ncm,s\n" + "".join(f"{n * n},{n / 5}\n" for n in range(1, 9)))
    frame = read_table(tmp_path / "t.csv").frame
    for data in (dataset(frame.iloc[:, :1], frame.iloc[:, 1]), select(frame, frame.columns[1])):
        assert list(with_units(data, None).units.values()) == ["cm", "s"]
