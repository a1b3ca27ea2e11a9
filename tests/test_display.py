import pytest

from pellucid.display import number, with_error, without_unit
from pellucid.numerics.scores import r2_text


@pytest.mark.parametrize(
    ("arguments", "written"),
    [
        ((14330.2, 421), "14330 ± 420"),
        ((0.237492, 5.327361), "0.2 ± 5.3"),
        ((1.50163e-7, 1.4e-10), "(1.5016 ± 0.0014)e-7"),
        ((-0.00004, 0.012), "0.000 ± 0.012"),
        ((2, float("inf")), "2 ± ∞"),
        ((14300, 421, True, 14330.2), "14300 ± 400"),
        ((2, 0.13, True, 2.03), "2.0 ± 0.13"),
        ((2, 0.13, True, 2.001), "2.00 ± 0.13"),
        ((6.22797, 0.0036, True, 6.227969), "6.22797 ± 0.0036"),
    ],
)
def test_a_value_beside_its_error(arguments, written):
    assert with_error(*arguments) == written


def test_no_needless_power_of_ten_and_no_negative_zero():
    assert [number(value) for value in (14330.2, -0.0, 2.5e-7)] == ["14330", "0", "2.5e-7"]
    assert r2_text(-1e-5) == "0.000"


def test_a_name_loses_only_its_own_unit():
    names = ["v (m/s)", "v [m/s]", "v (mean)", "(m/s)"]
    assert [without_unit(name, "m/s") for name in names] == ["v", "v", "v (mean)", "(m/s)"]
