"""Each stage of the search alone."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pellucid.expressions.evaluation import differentiate
from pellucid.expressions.functions import SEARCHED
from pellucid.expressions.parser import parse
from pellucid.expressions.printing import text
from pellucid.formulas.form import Form
from pellucid.formulas.search.blocks import Blocks
from pellucid.formulas.search.fitting import TreeFitter
from pellucid.formulas.search.numbers import with_settled_numbers
from pellucid.formulas.search.programs import values_of
from pellucid.formulas.search.pursuit import orthonormal, pursue
from pellucid.formulas.search.sample import inputs_of
from pellucid.formulas.search.screening import Probe, shares_left
from pellucid.formulas.search.structure import Guide, no_structure, read_structure
from pellucid.formulas.search.trees import key_of
from pellucid.formulas.search.vocabulary import Vocabulary
from pellucid.formulas.tameness import Probes

pytestmark = pytest.mark.usefixtures("quietly")


def least_error(columns, target):
    return np.square(target - columns.T @ np.linalg.lstsq(columns.T, target)[0]).sum()


def test_each_block_has_the_values_of_its_tree(bench):
    sample = bench.sample()
    words = Vocabulary.of(sample, no_structure(bench.inputs).atoms, SEARCHED, 400)
    for index in range(0, len(words.addends), 3):
        expected = words.addends.values[index]
        assert_allclose(values_of(words.addends.tree(index), sample), expected, atol=1e-4 * np.abs(expected).max())
    for index in range(0, len(words.factors), 3):
        expected = np.exp(words.factors.values[index])
        assert_allclose(np.abs(values_of(words.factors.tree(index), sample)), expected, atol=1e-4 * expected.max())


def test_screening_matches_a_fit_of_each_block(rng):
    values, probes, expected = rng.normal(size=(30, 50)), [], []
    for count in (4, 0, 7):
        given, (pull, target) = rng.normal(size=(count, 50)), rng.normal(size=(2, 50))
        probes.append(Probe.of(pull, orthonormal(given), target))
        expected.append([least_error(np.vstack([given, pull, pull * block]), target) for block in values])
    shares = shares_left(Blocks(values, np.zeros(30), None), probes)
    assert_allclose(shares * [[probe.error] for probe in probes], expected, 1e-4)


def test_pursuit_finds_the_best_pair_though_neither_is_good_alone(rng):
    columns, given = rng.normal(size=(25, 40)), np.ones((1, 40))
    columns[7] = columns[3] + 0.01 * rng.normal(size=40)
    target = columns[7] - columns[3] + 1e-3 * rng.normal(size=40)
    best = min(combinations(range(25), 2), key=lambda pair: least_error(np.vstack([given, columns[[*pair]]]), target))
    pairs = [found for found in pursue(columns, np.zeros(25), given, target, 2, 2, 25) if len(found) == 2]
    assert tuple(sorted(pairs[0])) == best == (3, 7)


def test_a_logarithm_sheds_the_power_of_its_argument(bench):
    found = TreeFitter(bench.sample("9.8*log(a/b)", noise=0.05), 60).settle(
        bench.terms("3.1*log(1.01*a**3.16*b**-3.17)")
    )
    assert text(bench.form(found.terms).expression) == "c0*log(a/b)"


def test_settling_rounds_exponents_and_drops_spare_terms(bench):
    fitter = TreeFitter(bench.sample("2.6*a**2*b**0.8/c", noise=0.01), 60)
    found = fitter.settle(bench.terms("1.1*a**1.7*b**1.1/c**0.6 + 0.2*s + 0.5"))
    assert found.key == key_of(bench.terms("2.6*a**2*b**0.8/c"))
    assert_allclose(list(bench.form(found.terms).constants.values()), [2.6, 0.8], rtol=0.01)


@pytest.mark.parametrize(
    ("law", "noise", "expected"),
    [
        ("4*pi/3*a**3", 0, "4*pi*a**3/3"),
        ("4.19*a**3", 0, "c0*a**3"),
        ("2*a**3", 0.01, "2*a**3"),
        ("2*a**3", 3, "c0*a**3"),
    ],
)
def test_a_constant_becomes_exact_only_beyond_chance(bench, law, noise, expected):
    fitter = TreeFitter(bench.sample(law, noise), 60)
    assert (
        text(bench.form(with_settled_numbers(fitter.refit(bench.terms("1.5*a**3")), fitter, True)).expression)
        == expected
    )


@pytest.mark.parametrize(
    ("law", "groups", "prefactor"),
    [
        ("c**2*sin(a - b)", ["a - b"], "c**2"),
        ("s*c*tanh(a*c/b)", ["a*c/b"], "s"),
        ("exp(s)/(1 + a**2 + b**2)", ["a**2 + b**2"], "1"),
    ],
)
def test_slopes_reveal_groups_and_outer_factors(bench, law, groups, prefactor):
    guide = Guide(*differentiate(parse(law), dict(zip(bench.names, bench.x.T, strict=True)), len(bench.x), bench.names))
    structure = read_structure(bench.x, bench.inputs, guide, np.ones(len(bench.x)))
    assert set(groups) <= {text(bench.form(group).expression) for group in structure.groups}
    assert text(bench.form((structure.prefactor,)).expression) == prefactor
    assert {bench.names[base.column] for base in structure.used} == set(law.replace("sin", "").replace("tanh", "")) & {
        *"abcs"
    }


def test_among_many_inputs_only_the_strongest_are_tried_everywhere(rng):
    x = rng.uniform(1, 2, (200, 100))
    slopes = np.tile(np.r_[np.full(84, 0.5), np.ones(16)], (200, 1))
    structure = read_structure(x, inputs_of(x), Guide((x * slopes).sum(1), slopes), np.ones(200))
    assert [base.column for base in structure.likeliest] == list(range(84, 100))
    assert not no_structure(inputs_of(x)).used


def test_a_pole_between_the_rows_is_found(bench):
    probes = Probes(bench.x, bench.names, np.array([-1e9, 1e9]))
    assert probes.wildness(Form(parse("1/(a + 0.5*s)"), {})) < 1
    for formula in ("1/(a - 2.01)", "tan(a)", "sqrt(a - b)", "b/s", "(a - 2.01)**-2"):
        assert probes.wildness(Form(parse(formula), {})) == np.inf


def test_the_region_of_correlated_inputs_is_not_their_box(bench):
    x = bench.x.copy()
    x[:, 1] = x[:, 0] - 0.3 - 0.05 * x[:, 3]
    assert Probes(x, bench.names, np.array([0.0, 1.0])).wildness(Form(parse("sqrt(a - b)"), {})) < 1


@pytest.mark.parametrize(("noise", "expected"), [(0.01, "c0*a**2 + b"), (3.0, "c0*a**2 + c1*b")])
def test_a_round_number_that_the_rows_do_not_settle_keeps_its_error_bar(bench, noise, expected):
    fitter = TreeFitter(bench.sample("40*a**2 + b", noise), 60)
    settled = with_settled_numbers(fitter.refit(bench.terms("40.1*a**2 + b")), fitter, True)
    assert text(bench.form(settled).expression) == expected
