import numpy as np
import pandas as pd
import pytest
from scipy import special

import pellucid
from pellucid.data.dataset import dataset
from pellucid.expressions.parser import parse
from pellucid.formulas.candidates import FormCandidate
from pellucid.formulas.constants import Problem
from pellucid.formulas.form import Form
from pellucid.formulas.ladder import Ladder
from pellucid.formulas.readability import is_readable
from pellucid.formulas.request import Request
from pellucid.formulas.shapes.axes import axes_of
from pellucid.formulas.shapes.candidates import Scales, ShapesCandidate
from pellucid.formulas.shapes.kinds import SHAPES
from pellucid.formulas.shapes.model import Evaluation, Factor, Shapes, ShapeTerm
from pellucid.formulas.task import Task
from pellucid.numerics.error_model import ErrorModel


def random_shapes(seed):
    rng = np.random.default_rng(seed)
    x = np.column_stack([rng.uniform(280, 400, 50), rng.lognormal(0, 1, 50), rng.normal(0, 1e-3, 50)])
    rows = Problem(x, ("T", "c", "e"), rng.normal(size=50), np.ones(50))
    scales = Scales(axes_of(x, range(3)), [], rows.inputs, "y", 7.0, rows)
    factors = []
    for shape in rng.choice(SHAPES, 4):
        axes = rng.choice(len(scales.axes), rng.integers(1, 3), replace=False).tolist()
        factors.append(Factor(shape, tuple(axes), tuple(rng.uniform(0.2, 0.6, len(shape.constants) + len(axes) - 1))))
    terms = tuple(ShapeTerm(used, (rng.uniform(-0.2, 0.2),)) for used in [(), (0,), (1, 2), (0, 3)])
    link = ("sum", "product", "bounded")[seed % 3]
    return Shapes(tuple(factors), terms, link, (-1.0, 2.0) if link == "bounded" else ()), scales


@pytest.mark.parametrize("seed", range(18))
def test_slopes_match_differences_and_the_written_form_matches_the_values(seed):
    shapes, scales = random_shapes(seed)
    lesson, rows = scales.of(scales.rows), scales.rows
    steps = 1e-6 * np.eye(shapes.count)
    ahead, behind = ([Evaluation(shapes.at(shapes.vector + s), lesson).values for s in way] for way in (steps, -steps))
    differences = (np.array(ahead) - behind) / 2e-6 * lesson.root
    np.testing.assert_allclose(Evaluation(shapes, lesson).weighted[:-1], differences, rtol=1e-5, atol=1e-7)
    candidate = ShapesCandidate(shapes, scales, 1.0, noise=1.0)
    np.testing.assert_allclose(candidate.form.values(rows.x, rows.inputs), candidate.values(rows), rtol=1e-8, atol=1e-9)


def strength(X):
    curing = 30 * special.gammainc(1.5, X["age"] / 25)
    return (
        curing + 9 * special.dawsn(X["dose"]) - 0.2 * np.maximum(X["water"] - 180, 0) + 4 * special.j0(X["sand"]) + 20
    )


@pytest.fixture(scope="module")
def study():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform([1, 0, 140, 0], [200, 5, 240, 5], (900, 4)), columns=["age", "dose", "water", "sand"])
    y = (strength(X[:400]) + 0.4 * rng.normal(size=400)).rename("strength")
    net = pellucid.fit(X[:400], y)
    return pellucid.formula(net, X[:400], y, effort=0.1), net, X[400:]


def test_a_table_with_no_short_law_gets_a_readable_formula_as_good_as_the_network(study):
    law, net, new = study
    own, networks = (np.std(each.predict(new) - strength(new)) for each in (law, net))
    assert law.approximate
    assert own < 1.2 * networks
    assert len(law.constants) <= 30
    assert is_readable(law.form, new.to_numpy(), law.inputs, periodic=False)


def test_every_rung_is_tame_and_the_longer_are_closer(study):
    law, _, new = study
    errors = [np.abs(each.predict(new) - strength(new)) for each in law.candidates]
    assert len(errors) >= 5
    assert max(each.max() for each in errors) < np.ptp(strength(new))
    assert errors[-1].mean() < errors[0].mean() / 5


def test_the_terms_come_largest_first_and_say_what_they_do(study):
    law = study[0]
    terms = law.terms
    assert terms["share"].sum() == pytest.approx(1)
    assert terms["share"].is_monotonic_decreasing
    assert terms["shape"][0].startswith("rises with age, and levels off")
    assert len(law.with_legend().splitlines()) > len(terms)


def test_a_network_alone_is_described_faithfully(study):
    _, net, new = study
    assert np.corrcoef(pellucid.formula(net, new[:250], effort=0.1).predict(new), net.predict(new))[0, 1] ** 2 > 0.99


def test_a_small_design_gives_its_response_surface(rng):
    corners = [(a, b) for a in (-1, 1) for b in (-1, 1)]
    coded = np.array([*corners, (1.41, 0), (-1.41, 0), (0, 1.41), (0, -1.41), *[(0, 0)] * 5])
    X = pd.DataFrame(coded * [4, 10] + [60, 220], columns=["minutes", "heat"])
    y = 70 + coded @ [0.9, 0.6] - np.square(coded) @ [1.4, 1.0] + 0.1 * rng.normal(size=13)
    net = pellucid.fit(X, y)
    assert pellucid.formula(net, X, y, effort=0.1).score.r2 > 0.98
    assert pellucid.taylor(net, X, y, order=2).score.r2 > 0.98


def test_shorter_closed_forms_do_not_push_the_shapes_off_the_ladder(rng):
    x = rng.uniform(1, 5, (60, 2))
    y = x[:, 0] * x[:, 1] + 0.1 * rng.normal(size=60)
    ladder = Ladder(Task(None, dataset(x, y), "y", "data"), Request())
    texts = ["c*x0*x1", "c*x0*x1 + d", "c*(x0*x1)**d", "c*x0*(x1 + d)"]
    ladder.offer(Form(parse(text), {name: 1.0 for name in "cd" if name in text}) for text in texts)
    (line,) = ladder.offer([FormCandidate(Form(parse("c*x0 + d*x1"), {"c": 1.0, "d": 1.0}), 60.0, describes=True)])
    ladder.assume(ErrorModel.proportional(y))
    assert line.key in [each.key for each in ladder.candidates]
