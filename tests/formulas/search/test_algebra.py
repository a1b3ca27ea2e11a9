"""Normal forms, rewrites and the compiled loops, each against plain evaluation of an expression tree."""

import numpy as np
import pytest
import sympy
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from pellucid.expressions.functions import SEARCHED
from pellucid.expressions.printing import text
from pellucid.expressions.symbolic import to_sympy
from pellucid.formulas.search.grammar import size_of
from pellucid.formulas.search.programs import TreeProgram, values_of
from pellucid.formulas.search.rewrites import restatements, shortest, unnested
from pellucid.formulas.search.sample import Sample, inputs_of
from pellucid.formulas.search.trees import applied, cost_of, key_of

formulas = st.recursive(
    st.sampled_from(["a", "b", "c", "s", "2", "0.7", "2.5", "a**1.3", "sqrt(b)"]),
    lambda parts: st.one_of(
        st.builds("({} {} {})".format, parts, st.sampled_from("+-**"), parts),
        st.builds("{}/(1 + ({})**2)".format, parts, parts),
        st.builds("{}({})".format, st.sampled_from(["sin", "cos", "tanh", "atan", "abs", "-"]), parts),
        st.builds("sqrt(({})**2)".format, parts),
        st.builds("exp(0.1*{})".format, parts),
    ),
    max_leaves=8,
)


@given(formulas)
def test_every_way_of_writing_a_formula_has_its_values(bench, formula):
    expected, terms, sample = bench.values(formula), bench.terms(formula), bench.sample()
    assume(np.abs(expected).max() < 1e4)
    for written in (terms, shortest(terms), unnested(terms), *restatements(terms)):
        assert_allclose(values_of(written, sample), expected, rtol=1e-8, atol=1e-8)
        assert_allclose(bench.form(written).values(bench.x, bench.names), expected, rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("function", SEARCHED)
def test_slopes_match_finite_differences(bench, function):
    shift = 1.1 if function in ("log", "acosh") else 0.1
    formula = f"1.7*a**0.6*{function}(0.11*b**1.2 + {shift})**1.3 - 0.4*s**2/(c + 0.3*s)"
    program, sample = TreeProgram(bench.terms(formula)), bench.sample()
    values, _, slopes = program.linearise(sample, program.fitted, centred=False)
    assert_allclose(values[-1], bench.values(formula), rtol=1e-12, atol=1e-14)
    for step, slope in zip(np.flatnonzero(program.fitted), slopes, strict=True):
        program.constants[step] += 1e-7
        change = (program.run(sample)[0][-1] - values[-1]) * sample.weights / 1e-7
        program.constants[step] -= 1e-7
        assert_allclose(slope, change, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("function", ["exp", "log", "sin", "cos", "tan", "tanh"])
@pytest.mark.usefixtures("quietly")
def test_the_loops_own_functions_match_numpys(rng, function):
    sizes = np.r_[10 ** rng.uniform(-300, 300, 500), 10 ** rng.uniform(-3, 2, 2000), 1 + rng.normal(0, 1e-9, 50)]
    x = np.r_[sizes, -sizes, np.pi / 2 * np.arange(-9, 9), np.nan, np.inf][:, None]
    x = x[~(np.abs(x[:, 0]) > {"log": np.inf, "tanh": np.inf, "exp": 100}.get(function, 1e6))]
    sample = Sample.of(x, np.zeros(len(x)), np.ones(len(x)), inputs_of(x))
    found, expected = values_of(applied(function, sample.inputs[0].alone), sample), getattr(np, function)(x[:, 0])
    assert_allclose(
        found, expected, rtol=2e-14 if function != "tan" else 1e-8, atol=1e-23 * (function in "sin cos tan")
    )


@pytest.mark.parametrize(
    ("one", "other"),
    [("a*b/a", "b"), ("exp(a)*exp(b)", "exp(b + a)"), ("cos(b - a)", "cos(a - b)"), ("(a*b)**2", "b**2*a**2")],
)
def test_equal_formulas_share_a_key(bench, one, other):
    assert key_of(bench.terms(one)) == key_of(bench.terms(other))


@pytest.mark.parametrize("formula", ["2.5/(1/a + 0.4)", "6.25/(1 + 2.5/a)"])
def test_a_double_fraction_is_undone(bench, formula):
    assert text(bench.form(unnested(bench.terms(formula))).numeric) == "6.25*a/(a + 2.5)"


def test_common_factors_are_taken_out(bench):
    assert cost_of(shortest(bench.terms("a*b*s + a*b*c"))) == pytest.approx(cost_of(bench.terms("a*b*(s + c)")))


@pytest.mark.parametrize("formula", ["a - b", "a/b**2", "2.5*sin(a*s) + 0.3", "c/sqrt(1 + 0.4*a)"])
def test_size_is_counted_as_sympy_does(bench, formula):
    terms = bench.terms(formula)
    assert size_of(terms) == len(list(sympy.preorder_traversal(to_sympy(bench.form(terms).numeric))))


@pytest.mark.parametrize(
    ("formula", "tidy"),
    [
        ("-c*(b - a)", "c*(a - b)"),
        ("a*(-b**2*c**-2 + 1)**(-1/2)", "a/sqrt(1 - b**2/c**2)"),
        ("1/4*a/pi/b", "a/(4*pi*b)"),
        ("3.5 + 0.25*a", "0.25*a + 3.5"),
        ("exp(s*log(a))", "a**s"),
    ],
)
def test_formulas_are_written_as_a_person_would(bench, formula, tidy):
    assert text(bench.form(bench.terms(formula)).numeric) == tidy
