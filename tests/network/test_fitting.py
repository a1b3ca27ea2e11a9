import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from torch.testing import assert_close

import pellucid
from pellucid.checks import has
from pellucid.data.dataset import dataset
from pellucid.network.fitting.architecture import Architecture
from pellucid.network.fitting.polynomial import fit_polynomial
from pellucid.network.fitting.scaling import input_scaler
from pellucid.network.fitting.stack import Stack
from pellucid.network.fitting.systems import Dual, Primal
from pellucid.network.fitting.trainer import Rows
from pellucid.numerics.blocks import gram, tensor


def law(x):
    return np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2]


@pytest.fixture(scope="module")
def committee():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1.5, 1.5, (2200, 4))
    y = law(x) + 0.1 * rng.normal(size=len(x))
    return pellucid.fit(x[:200], y[:200]), x, y


def test_the_default_is_accurate_and_its_intervals_hold(committee):
    model, x, y = committee
    assert len(model.members) > 1
    assert np.std(model.predict(x[200:]) - law(x[200:])) < 0.09
    lower, upper = pellucid.smoother(model, x[:200], y[:200]).interval(x[200:])
    assert np.mean((lower <= y[200:]) & (y[200:] <= upper)) == pytest.approx(0.9, abs=0.05)


def test_the_evidence_switches_off_an_input_that_does_not_matter(committee):
    slopes = np.abs(committee[0].slopes(committee[1])).mean(0)
    assert slopes[3] < 0.03 * slopes[:3].min()


def test_any_number_of_workers_gives_the_same_network(committee):
    model, x, y = committee
    assert_array_equal(pellucid.fit(x[:200], y[:200], n_jobs=2).predict(x), model.predict(x))


def test_a_saved_committee_keeps_its_cost_and_calibration(committee, tmp_path):
    model, x, y = committee
    model.save(tmp_path / "net.onnx")
    before, after = (pellucid.smoother(source, x[:200], y[:200]) for source in (model, tmp_path / "net.onnx"))
    assert after.dof == pytest.approx(before.dof, rel=1e-9)
    assert_allclose(after.interval(x[200:220]), before.interval(x[200:220]), rtol=1e-9)


def test_six_clean_rows_are_enough():
    x = np.array([-1.45, -1.38, -0.69, 0.41, 0.94, 1.24])
    assert_allclose(pellucid.fit(x, x**2).predict([-1.0, 0.0, 0.7]), [1, 0, 0.49], atol=0.1)


@pytest.mark.parametrize("options", [{}, {"hidden": [5]}], ids=str)
def test_slips_wreck_neither_the_fit_nor_its_intervals(rng, tmp_path, options):
    x = rng.uniform(-2, 2, (2200, 2))
    truth = np.sin(x[:, 0]) * x[:, 1]
    y = truth + 0.05 * rng.normal(size=len(x))
    y[:6] += [300, -40, 2, -2, 1.5, 3]
    pellucid.fit(x[:200], y[:200], **options).save(tmp_path / "net.onnx")
    model = pellucid.load(tmp_path / "net.onnx")
    smoother = pellucid.smoother(model, x[:200], y[:200])
    lower, upper = smoother.interval(x[200:])
    assert np.std(model.predict(x) - truth) < 0.04 and has(model.checks, "slips")
    assert np.median(upper - lower) == pytest.approx(3.29 * 0.05, rel=0.2)
    assert np.flatnonzero(model.left_out(dataset(x[:200], y[:200]), 0)).tolist() == [*range(6)]
    assert smoother.influence().outlier[:6].all()


def test_a_real_corner_is_no_slip(rng):
    x = rng.uniform(0, 1, (300, 2))
    y = x.sum(1) + 2 * (x < 0.18).all(1) + 0.02 * rng.normal(size=300)
    assert not has(pellucid.fit(x, y, hidden=[6]).checks, "slips")


def test_proportional_noise_over_many_decades_gives_positive_bounds(rng):
    t = rng.uniform(0, 60, 2100)
    y = 1e7 * np.exp(-0.25 * t + 0.2 * rng.normal(size=len(t)))
    model = pellucid.fit(t[:100], y[:100])
    lower, upper = pellucid.smoother(model, t[:100], y[:100]).interval(t[100:])
    assert lower.min() > 0 and np.mean((lower < y[100:]) & (y[100:] < upper)) == pytest.approx(0.9, abs=0.06)
    assert model.predict([55.0]) == pytest.approx(10.9, rel=0.15)


def test_even_noise_keeps_a_positive_target_on_its_own_scale(rng):
    x = rng.uniform(1, 5, (100, 2))
    assert pellucid.fit(x, x.prod(1) + 0.2 * rng.normal(size=100)).links[0].name == "identity"


def test_censored_rows_do_not_bend_the_fit(rng):
    x = rng.uniform(0, 1, 250)
    y = [value if value > 0.4 else "<0.4" for value in x + 0.15 * rng.normal(size=250)]
    model = pellucid.fit(x, y)
    assert model.predict([0.3, 0.5]) == pytest.approx([0.3, 0.5], abs=0.05)
    assert pellucid.smoother(model, x, y).noise([0.3, 0.8]) == pytest.approx(0.15, rel=0.2)


def test_few_rows_of_a_line_are_fitted_as_well_as_by_a_line(rng):
    x = np.exp(rng.normal(size=(1040, 4)))
    truth = x @ [1, -2, 0.5, 0]
    y = truth + rng.normal(size=len(x))
    terms = np.c_[x, np.ones(len(x))]
    line = terms @ np.linalg.lstsq(terms[:40], y[:40])[0]
    assert np.std((pellucid.fit(x[:40], y[:40]).predict(x) - y)[40:]) < 1.05 * np.std((line - y)[40:])


def test_a_clean_quadratic_needs_no_hidden_units(rng):
    x = rng.uniform(1, 5, (200, 3))
    model = pellucid.fit(x, x[:, 0] * x[:, 1] - x[:, 2])
    assert len(model.members) == 1
    assert_allclose(model.slopes(x), np.c_[x[:, 1], x[:, 0], -np.ones(200)], atol=1e-6)


def test_a_polynomial_is_at_the_minimum_of_its_cost_and_its_errors_are_on_hidden_rows(rng):
    x, weights, folds = rng.normal(size=(30, 2)), rng.uniform(0.5, 2, 30), np.arange(30) % 5
    y, scaler = x[:, 0] * x[:, 1] + 0.3 * rng.normal(size=30), input_scaler(x, np.ones(30), False)
    found = fit_polynomial(scaler, Rows(tensor(x), tensor(y), tensor(weights**0.5)), folds)
    terms = found.graph.linearise(scaler(tensor(x)))[1].matrix().numpy()

    def solved(rows):
        weighted = terms[rows].T * weights[rows]
        return np.linalg.solve(weighted @ terms[rows] + np.diag(found.decay.numpy()), weighted @ y[rows])

    assert_allclose(found.graph.weights, solved(folds >= 0))
    assert_allclose(found.errors[folds == 2], (weights**0.5 * (y - terms @ solved(folds != 2)))[folds == 2])


@given(st.integers(0, 1000), st.lists(st.integers(1, 5), min_size=1, max_size=3))
def test_a_stack_is_its_graph(seed, hidden):
    rng = np.random.default_rng(seed)
    x = tensor(rng.normal(size=(9, 2)))
    graph = Architecture(tuple(hidden), "tanh", False).start(x, rng)
    (fast, slopes), (slow, expected) = Stack.of(graph).linearise(x), graph.linearise(x)
    assert_close((fast, Stack.of(graph)(x), slopes.matrix()), (slow, graph(x), expected.matrix()))
    assert_close(slopes.weight_gram(), expected.weight_gram())


def test_pure_noise_is_not_fitted(rng):
    x, y = rng.normal(size=(150, 3)), rng.normal(size=150)
    assert pellucid.fit(x, y).predict(x).std() < 0.1


@pytest.mark.parametrize("activation", ["tanh", "sigmoid", "relu"])
@pytest.mark.parametrize("hidden", [[10], [80]], ids=["primal", "dual"])
def test_each_activation_fits_in_both_forms(rng, activation, hidden):
    x = rng.uniform(-2, 2, 100)
    model = pellucid.fit(x, np.sin(2 * x) + 0.02 * rng.normal(size=100), hidden, activation)
    grid = np.linspace(-1.9, 1.9, 50)
    assert len(model.members) == 1
    assert np.std(model.predict(grid) - np.sin(2 * grid)) < 0.05


def test_one_network_ends_at_a_minimum_of_the_stated_cost(rng):
    x = rng.normal(size=(60, 3)) * [1, 100, 0.01] + 7
    y = 50 * law((x - 7) / [1, 100, 0.01])
    (member,) = pellucid.fit(x, y, hidden=[4, 3], weight_decay=0.05, shortcut=True).members
    weights = member.network.weights.requires_grad_()
    residuals = (member.network.with_weights(weights)(tensor(x))[:, 0] - tensor(y)) / y.std()
    assert sorted(member.decay.tolist())[:2] == [0, 0.05]
    (slope,) = torch.autograd.grad(residuals.square().sum() + member.decay @ weights.square(), weights)
    assert slope.norm() < 1e-5


def test_names_several_outputs_and_extreme_units(rng):
    X = pd.DataFrame(
        {"tiny": rng.uniform(1, 2, 50) * 1e-200, "fixed": 3.0, "long tail": np.exp(rng.normal(size=50) * 2)}
    )
    y = pd.DataFrame({"huge": X["tiny"] * 1e200 * 1e200, "log": np.log(X["long tail"])})
    model = pellucid.fit(X, y)
    assert model.outputs == ("huge", "log")
    assert_allclose(model.predict(X[X.columns[::-1]]) / [1e200, 1], y / [1e200, 1], atol=0.02)
    assert np.isfinite(model.predict({"tiny": 0, "fixed": 9, "long tail": -1})).all()


@given(st.integers(0, 1000), st.floats(0, 10))
def test_the_dual_system_is_the_primal_one(seed, damping):
    rng = np.random.default_rng(seed)
    x = tensor(rng.normal(size=(7, 2)))
    jacobian = Architecture((4, 3), "tanh", True).start(x, rng).linearise(x)[1]
    metric = torch.cat([tensor(rng.uniform(1, 5, a.shape[1])).repeat(d.shape[1]) for d, a in jacobian.layers])
    primal, dual = Primal(jacobian.weight_gram(), 0.1 * metric, metric), Dual(jacobian, 0.1 * metric, metric)
    downhill = tensor(rng.normal(size=len(metric)))
    assert_close(dual.solver(damping)(downhill), primal.solver(damping)(downhill))
    assert_close(dual.determined().sum(), primal.determined().sum())
    assert dual.occam() == pytest.approx(primal.occam())


@given(st.integers(1, 400))
def test_the_blocked_gram_is_the_plain_one(size):
    columns = tensor(np.random.default_rng(size).normal(size=(5, size)))
    assert_close(gram(columns), columns.T @ columns)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": np.ones(9)}, "is 1 in every row"),
        ({"y": np.arange(8)}, "one for each row"),
        ({"X": [[1], [2]], "y": [1, 2]}, "at least 4"),
        ({"X": [np.inf] + [1] * 8}, "infinite in row 0"),
        ({"hidden": [0]}, "layer widths"),
        ({"hidden": [2000, 2000]}, "limit"),
        ({"activation": "gelu"}, "tanh, sigmoid, relu"),
        ({"weight_decay": -1}, "from 0 up"),
        ({"seed": None}, "whole number"),
    ],
)
def test_bad_input_is_refused_with_a_remedy(change, message):
    with pytest.raises(pellucid.PellucidError, match=message):
        pellucid.fit(**{"X": np.arange(9), "y": np.arange(9)} | change)
