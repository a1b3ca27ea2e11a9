"""The paths that only large tables take, run on small ones beside their plain twins."""

import os
import threading
import time

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from torch.testing import assert_close

import pellucid
from pellucid.data.dataset import dataset
from pellucid.explanation import holdout
from pellucid.expressions.parser import parse
from pellucid.formulas.form import Form
from pellucid.formulas.pipeline import conclude
from pellucid.formulas.request import Request
from pellucid.formulas.support import formula_of
from pellucid.formulas.task import Finding, Task
from pellucid.kernels import hessian
from pellucid.kernels.base import FittedRows
from pellucid.kernels.retraining import Retraining, predictions
from pellucid.network.fitting import schedule, trainer
from pellucid.numerics import blocks, jobs
from pellucid.numerics.cholesky import cholesky, inverse_diagonal


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (400, 2))
    x = x[np.argsort(x[:, 0])]
    return x, np.sin(2 * x[:, 0]) + x[:, 1] + 0.1 * rng.normal(size=400)


@pytest.fixture(scope="module")
def net(table):
    return pellucid.fit(*table, hidden=[3], weight_decay=0.1)


@given(st.integers(1, 400), st.sampled_from([torch.float32, torch.float64]))
def test_dense_algebra_matches_the_plain_calls(size, dtype):
    columns = torch.randn(size, 300, dtype=dtype, generator=torch.Generator().manual_seed(size)).T
    matrix = blocks.gram(columns)
    assert_close(matrix, columns.T @ columns, rtol=0, atol=3e3 * torch.finfo(dtype).eps)
    expected = torch.linalg.inv(matrix + 30 * torch.eye(size)).diagonal()
    assert_close(inverse_diagonal(cholesky(matrix, 30.0)), expected)
    assert cholesky(matrix, -1e6) is None


@pytest.mark.parametrize("method", ["hessian", "linearised"])
def test_shares_of_the_rows_sum_to_the_whole_on_any_number_of_threads(net, table, method, monkeypatch):
    whole = pellucid.smoother(net, *table, method=method).leverage
    monkeypatch.setattr(jobs, "SHARE_WORK", 1)
    monkeypatch.setattr(blocks, "BLOCK_ELEMENTS", 1)
    one, three = (pellucid.smoother(net, *table, method=method, n_jobs=n_jobs).leverage for n_jobs in (1, 3))
    assert_array_equal(one, three)
    assert_allclose(one, whole, rtol=1e-8)


def test_curvature_from_a_sample_of_sorted_rows_leads_to_the_same_minimum(net, table, monkeypatch):
    whole = pellucid.decay_sweep(net, *table, [1.0])
    monkeypatch.setattr(trainer, "CURVATURE_ROWS", 90)
    monkeypatch.setattr(blocks, "BLOCK_ELEMENTS", 1)
    assert_allclose(pellucid.decay_sweep(net, *table, [1.0]), whole, rtol=1e-6)


def test_a_sample_shows_that_there_is_no_minimum_without_the_hessian(net, table):
    (member,) = net.members

    def cost_at(weights):
        network = member.network.with_weights(weights)
        return hessian.TrainingCost(
            network, {0: FittedRows(*table, np.ones(400), lambda x: predictions(network, x))}, member.decay
        )

    settled = cost_at(member.network.weights)
    flattest = torch.linalg.eigh(settled.gauss_newton + torch.diag(member.decay))[1][:, 1]
    moved = cost_at(member.network.weights + 0.1 * flattest)
    assert settled.at_minimum()
    assert moved._sampled_gain() > max(moved.steepest_gain, 10 * hessian.NEAR)


@pytest.mark.parametrize("anchored", [False, True])
@pytest.mark.parametrize("rows", [slice(None), slice(None, None, 40)], ids=["many rows", "few rows"])
def test_retraining_in_a_batch_matches_retraining_alone(table, anchored, rows, rng):
    x, y = table[0][rows], table[1][rows]
    (member,) = pellucid.fit(x, y, hidden=[3], weight_decay=0.1).members
    fit = FittedRows(x, y, np.ones(len(y)), lambda points: predictions(member.network, points))
    retraining = Retraining(member.network, fit, member.decay + 1e-6 * anchored, anchored)
    targets = y + 0.02 * rng.normal(size=(5, len(y)))
    for together, aim in zip(retraining(targets), targets - anchored * fit.residuals, strict=True):
        alone = predictions(retraining.alone(torch.tensor(aim), member.network.weights), x)
        assert np.abs(together(x) - alone).max() < 2e-3 * np.abs(alone - fit.fitted).max()


def test_a_long_table_is_searched_on_a_sample_and_fitted_whole(rng, monkeypatch):
    monkeypatch.setattr(holdout, "MOST_SHOWN", 80)
    x = rng.uniform(1, 2, (200, 2))
    account = pellucid.explain(x, 3 * x[:, 0] * x[:, 1] + 0.05 * rng.normal(size=200))["y"]
    assert account.formula.score.rows == 200
    assert "the same rows" in account.trials["network"].basis
    assert_array_equal(account.trials["network"].measured, account.trials["formula"].measured)
    assert account.trials["formula"].score.rmse < 0.07


def test_threads_do_not_disturb_a_module_that_no_graph_holds(table, monkeypatch):
    class Custom(torch.nn.Sequential):
        def forward(self, x):
            time.sleep(0.002)  # so that another thread comes in
            return super().forward(x).cumsum(1)

    monkeypatch.setattr(jobs, "SHARE_WORK", 1)
    model = pellucid.load(Custom(torch.nn.Linear(2, 2), torch.nn.Tanh(), torch.nn.Linear(2, 1)))
    options = {"method": "linearised", "rows": "training", "weight_decay": 0.1}
    assert_array_equal(*(pellucid.smoother(model, *table, **options, n_jobs=n_jobs).leverage for n_jobs in (1, 4)))


def test_what_cannot_be_pickled_stays_in_this_process():
    lock = threading.Lock()
    assert jobs.each_output("Asking", lambda _: (os.getpid(), lock.locked()), "ab", 2) == [(os.getpid(), False)] * 2


def test_a_signal_too_faint_for_the_first_sample_is_still_found(rng, monkeypatch):
    monkeypatch.setattr(schedule, "_stages", lambda rows, weights: [60, rows])
    x = rng.uniform(-1, 1, (6000, 1))
    truth = 0.2 * np.sin(3 * x[:, 0])
    model = pellucid.fit(x, truth + rng.normal(size=6000), hidden=[3, 2])
    assert np.std(model.predict(x) - truth) < 0.4 * truth.std()


def test_repeats_on_a_long_table_are_hidden_from_the_network_that_is_scored(rng, monkeypatch):
    monkeypatch.setattr(holdout, "MOST_SHOWN", 100)
    settings = rng.uniform(-1, 1, (30, 2))
    x, y = np.repeat(settings, 8, 0), np.repeat(settings[:, 0] + 0.5 * rng.normal(size=30), 8)
    order = rng.permutation(240)
    trial = pellucid.explain(x[order], y[order] + 0.01 * rng.normal(size=240), effort=0.1)["y"].trials["network"]
    assert "held-out" in trial.basis
    assert trial.score.rmse > 0.2


def test_a_formula_undefined_at_a_row_that_its_search_missed_gives_way_to_a_constant():
    whole = Task(None, dataset(np.arange(-1.0, 9), np.arange(10.0)), "y", "data")
    form = Form(parse("log(x0)"), {})
    assert_allclose(conclude(whole, Request(), Finding(form, (form,))).form.values(whole.x, ["x0"]), 4.5)


def test_runners_up_on_a_long_table_are_fitted_to_a_sample(table, monkeypatch):
    monkeypatch.setattr("pellucid.formulas.support.RUNNER_UP_ROWS", 100)
    forms = tuple(Form(parse(text), {"a": 2.0}) for text in ("a*x1", "a*x1 + sin(2*x0)"))
    task = Task(None, dataset(*table), "y", "data")
    law = formula_of(task, Finding(forms[1], forms, slips=()))
    simpler, chosen = law.candidates
    assert chosen is law
    assert 100 <= simpler.score.rows <= 104
    assert simpler.ranges == law.ranges
